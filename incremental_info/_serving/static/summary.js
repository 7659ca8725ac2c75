import { clock } from "./clock.js";
import { quotation } from "./profiles.js";
import { report } from "./source.js";
import { byId, count, definitions, element, exactDuration, fill, interval, roughDuration, score, span, weight } from "./text.js";
import { levelOf, SIGNS, textOf } from "./verdict.js";

const MOST_CONCERNS = 4;
const COUNTERS = {
  rows: "rows that could be scored, late ones included",
  received: "well-formed rows read, unmatched ones included",
  skipped: "rows that could not be used",
  late: "rows that were too old for the window when they came",
  odd_times: "rows that were counted, though their time seems wrong",
  held: "rows that wait until later ones show whether their time is right",
  lost: "rows known to have been missed",
  pending: "predictions and labels that are waiting to be matched",
  unmatched: "predictions and labels that were never matched",
  duplicates: "replaced by a later one with the same id",
};
const REASONS = { malformed: "malformed", empty_label: "with an empty label", bad_time: "with a bad time", bad_weight: "with a bad weight", bad_vector: "with a bad vector", unknown: "for no recorded reason" };

const hasOldScores = (top) => top.warnings.some(({ kind }) => ["labels_stopped", "all_skipped", "source_silent", "source_down"].includes(kind));

function showVerdict(level, text, beganTime = null) {
  byId("summary").dataset.level = level;
  // What happened and when stands out from the evidence, which follows in further sentences.
  const end = text.match(/^(Needs a look\. )?.*?(\. |$)/s)[0].length;
  const [lead, evidence] = [text.slice(0, end), text.slice(end)].map((part) => clock.sentence({ text: part, began_time: beganTime }));
  fill(byId("verdict"), [level, text, clock.zone], () => [span(`sign ${level}`, SIGNS[level]), ...lead, span("evidence", evidence)]);
}

function describeWindow(window) {
  if (!window) return "scores over all rows";
  const length = window.timed ? exactDuration(window.length / 1e6) : `${window.length.toLocaleString("en-US")} rows`;
  return window.kind === "sliding" ? `scores over the last ${length}` : `scores with a half-life of ${length}`;
}

function showHeadline(top) {
  const { headline, total } = top;
  const facts = [
    hasOldScores(top) && "out of date",
    interval(headline),
    headline.latest_rows ? `from the last ${count(headline.latest_rows)} rows${top.is_weighted ? ", unweighted" : ""}` : top.is_weighted ? `from a weight of ${weight(total)}` : `from ${weight(total)} rows`,
    top.mixes_numberings && "too low for now, as the clusters were renumbered within the window",
    ...top.other_scores.map((each) => `${each.short} ${score(each.score)}`),
  ].filter(Boolean).join(" · ");
  const value = [score(headline.score), headline.unit].filter(Boolean).join(" ");
  fill(byId("headline"), [value, headline.title, facts], () => [
    element("b", value, { className: hasOldScores(top) ? "old" : "" }), ` ${headline.short} `, span("muted", facts),
  ]);
  fill(byId("headline-meaning"), `${headline.title}. ${headline.meaning}`);
}

function showCounters(top) {
  const unusual = ["skipped", "late", "odd_times", "held", "lost", "pending", "unmatched", "duplicates"].filter((name) => top[name]);
  const pace = top.rate < 10 ? top.rate.toFixed(1) : count(top.rate);
  const facts = [
    `${count(top.rows - top.late)} rows scored`,
    ...unusual.map((name) => `${count(top[name])} ${name.replace("_", " ")}`),
    top.status === "live" && !report && `${pace} a second`,
    top.age !== null && !report && `last row read ${roughDuration(top.age)} ago`,
  ].filter(Boolean).join(" · ");
  const latest = top.event_time === null ? [] : [" · latest event time ", element("time", clock.text(top.event_time)), ` ${clock.zone}`];
  fill(byId("counts"), [facts, top.event_time, clock.zone], () => [facts, ...latest]);
  const reasons = Object.entries(top.skipped_by).map(([code, n]) => `${count(n)} ${REASONS[code] ?? code}`).join(", ");
  const meaning = (name) => COUNTERS[name] + (name === "skipped" && reasons ? `: ${reasons}` : "");
  fill(byId("counters"), Object.keys(COUNTERS).map((name) => [name.replace("_", " "), count(top[name]), meaning(name)]), definitions);
  fill(byId("problems"), top.problems, (problems) => problems.map((text) => element("li", `${text[0].toUpperCase()}${text.slice(1)}.`)));
}

function showStatus(status, level) {
  document.body.dataset.status = status;
  byId("status").className = `badge ${level}`;
  fill(byId("status"), status);
}

export function showSummary(top) {
  const level = levelOf(top);
  document.title = `${SIGNS[level]} ${top.stream} · incremental_info`;
  fill(byId("stream"), top.stream);
  fill(byId("window"), describeWindow(top.settings.window));
  showStatus(report ? "report" : top.status, level === "good" && top.status === "live" && !report ? "good" : "muted");
  const { concerns } = top.verdict;
  showVerdict(level, report ? top.verdict.text.replace(/^All (is|was) well.*?\./, "All was well at the end of this report.") : textOf(top), concerns[0]?.began_time);
  showHeadline(top);
  const others = concerns.slice(1);
  if (others.length > MOST_CONCERNS + 1) others.splice(MOST_CONCERNS, Infinity, { text: `And ${count(others.length - MOST_CONCERNS)} more: see Drift, Segments and Events.` });
  fill(byId("concerns"), [others, clock.zone], () => others.map((each) => element("li", clock.sentence(each))));
  fill(byId("topic-examples"), concerns.flatMap((each) => each.examples ?? []), (texts) => (
    texts.length ? [element("p", "Rows of the new topic:", { className: "note" }), ...texts.map(quotation)] : []));
  showCounters(top);
}

export function showDisconnected(reason) {
  document.title = `${SIGNS.bad} disconnected · incremental_info`;
  showStatus("disconnected", "bad");
  showVerdict("bad", `${reason}. The values below are out of date. Trying again.`);
}

export function showMeasures(measures) {
  const meaning = ({ meaning: text, unit, better }) => [unit && `${unit}.`, text, better && `${better === "higher" ? "Higher" : "Lower"} is better.`].filter(Boolean).join(" ");
  fill(byId("measures"), measures.map((each) => [`${each.title} (${each.name})`, score(each.score), meaning(each)]), definitions);
}
