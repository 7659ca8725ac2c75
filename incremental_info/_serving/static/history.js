import { Chart } from "./chart.js";
import { clock } from "./clock.js";
import { KINDS, openEvent } from "./events.js";
import { endOf, startOf } from "./incidents.js";
import { place } from "./place.js";
import { report } from "./source.js";
import { byId, choose, count, exactDuration, fill, roughDuration, span } from "./text.js";

const SECONDS = [900, 6 * 3600, 86400, 7 * 86400];
const ROWS = [10000, 100000, 1000000];
const MOST_DRAWN = 4;
const COUNTS = {
  total: { short: "Rows in the window", meaning: "How many rows the scores are based on." },
  clusters: { short: "Number of clusters", meaning: "How many clusters have rows in the window." },
  new_clusters: { short: "New clusters", meaning: "How many clusters were first seen within the window." },
  unassigned: { short: "Share without a cluster", meaning: "The share of rows whose prediction is missing or noise." },
};
const measureOf = (top, name) => top.measures[name] ?? COUNTS[name];

function zoom(from, to) {
  const round = (x) => (x === null ? null : +x.toFixed(clock.byTime ? 1 : 0));
  place.set({ from: round(from), to: round(to), last: null });
}

const charts = { score: new Chart("score-chart", 230, zoom), drift: new Chart("drift-chart", 150, zoom) };
let [shownRange, earliestPlace, latestPlace] = [[0, 1], 0, 1];

// Null stands for the stream's own start or end.
function chosenRange(top) {
  const last = place.number("last");
  if (last) return [(top.by_time ? top.event_time : top.received) - last, null];
  return [place.number("from"), place.number("to")];
}

function scoreCurves(top) {
  const name = top.curves.includes(place.get("measure")) ? place.get("measure") : top.main_curve;
  const rivals = name === top.challenger_measure ? top.challenger_curves : [];
  const { short } = measureOf(top, name);
  return [[name, rivals.length ? `${short} of ${top.settings.prediction}` : short], ...rivals.map((each) => [each, short + each.slice(name.length)])];
}

// The columns that were opened, and then those that have moved; or else the furthest.
function driftCurves(drift) {
  const rows = (drift?.rows ?? []).toSorted((a, b) => (b.excess ?? -1) - (a.excess ?? -1));
  const moved = rows.filter((row) => row.concern).slice(0, MOST_DRAWN).sort((a, b) => a.name.localeCompare(b.name));
  const drawn = [...new Set([...rows.filter((row) => place.all("column").includes(row.curve)), ...moved])];
  return (drawn.length ? drawn : rows.slice(0, 1)).map((row) => [row.curve, row.name]);
}

export function askForRange(query, top) {
  const [start, end] = chosenRange(top);
  if (start !== null) query.set("start", start);
  if (end !== null) query.set("end", end);
}

// A report cannot add periods up, so it holds some ranges ready: this gives the one that fits best.
export function nearestRange({ top, ranges }) {
  const [start, end] = chosenRange(top);
  if (start === null && end === null) return {};
  const [from, to] = [start ?? Math.min(...ranges.map(({ period }) => period.start)), end ?? (top.by_time ? top.event_time : top.received)];
  const fit = ({ period }) => (Math.min(to, period.end) - Math.max(from, period.start)) / (Math.max(to, period.end) - Math.min(from, period.start));
  return ranges.toSorted((a, b) => fit(b) - fit(a))[0];
}

export function askForCurves(query, { top, drift }) {
  for (const [name] of [...scoreCurves(top), ...driftCurves(drift)]) query.append("curve", name);
}

function showControls(top) {
  choose(byId("measure"), top.curves.map((name) => [name, measureOf(top, name).short]), scoreCurves(top)[0][0]);
  const last = place.number("last");
  // A report lacks the finer buckets of the recent past.
  const offered = (top.by_time ? SECONDS : ROWS).filter((each) => !report || each >= 5 * top.widest_bucket);
  const spans = [...new Set([...offered, ...(last ? [last] : [])])];
  const isZoomed = !last && (place.number("from") ?? place.number("to")) !== null;
  choose(byId("range"), [
    ["", "whole stream"],
    ...spans.map((each) => [String(each), `last ${top.by_time ? exactDuration(each) : `${count(each)} rows`}`]),
    ...(isZoomed ? [["zoomed", "zoomed in"]] : []),
  ], isZoomed ? "zoomed" : String(last ?? ""));
}

function showLegend(events, incidents) {
  const kinds = Object.keys(KINDS).filter((kind) => events.some((event) => event.kind === kind));
  fill(byId("chart-legend"), [kinds, incidents.length > 0], () => [
    ...(incidents.length ? [span("key", [span("swatch", ""), " Incident"])] : []),
    ...kinds.map((kind) => span("key", [span(KINDS[kind].level, KINDS[kind].sign), ` ${KINDS[kind].title}`])),
  ]);
}

export function showHistory({ top, drift, events = [], incidents = [], curves: history }) {
  showControls(top);
  if (!history) return;
  const xs = top.by_time ? history.time : history.row;
  const width = xs.length > 1 ? xs[1] - xs[0] : 0;
  // A bucket's last reading was taken at its end, and would seem to come before its cause if drawn sooner.
  const ends = top.by_time ? xs.map((x) => Math.min(x + width, top.event_time)) : xs;
  const [start, end] = chosenRange(top);
  const from = (place.number("last") ? Math.max(start, xs[0] ?? start) : start) ?? (top.by_time ? xs[0] ?? 0 : 0);
  if (start === null || !top.by_time) earliestPlace = top.by_time ? xs[0] ?? 0 : 0;
  const latest = latestPlace = top.by_time ? top.event_time : top.received;
  const range = (shownRange = [top.by_time ? from : Math.max(0, from), Math.max(end ?? latest, from + 1)]);
  const tooltipOf = (event) => `${KINDS[event.kind].title}, ${clock.when(event)}. ${clock.sentence(event).map((part) => part.textContent ?? part).join("")}`;
  const marks = (isWanted) => events.filter(isWanted).map((event) => (
    { x: clock.x(event), ...KINDS[event.kind], tooltip: tooltipOf(event), open: () => openEvent(event), isChosen: event.row === place.number("event") }));
  const spans = (isWanted) => incidents.filter(isWanted).map((each) => [startOf(each), endOf(each)].map((moment) => moment && clock.x(moment)));
  const [scores, columns] = [scoreCurves(top), driftCurves(drift)];
  const isOnScoreChart = (event) => !event.curve || "ended" in event || event.row === place.number("event");
  const isOfDrawnColumn = ({ curve }) => columns.some(([name]) => name === curve);
  charts.score.show({ history, ends, curves: scores, range, top: scores[0][0] === "feature_ami" ? 0.1 : 1, spans: spans(() => true), marks: marks(isOnScoreChart) });
  showLegend(events.filter(isOnScoreChart), incidents);
  byId("drift-chart").hidden = !columns.length;
  if (columns.length) {
    charts.drift.show({ history, ends, curves: columns, range, top: 0.05, spans: spans(isOfDrawnColumn), marks: marks(isOfDrawnColumn) });
  }
  const isBlank = history.curves[scores[0][0]]?.last.every((value) => value === null);
  fill(byId("history-note"), isBlank
    ? "This curve has no values in this range."
    : `${measureOf(top, scores[0][0]).meaning} ${top.by_time && width >= 2 ? `Each point covers ${roughDuration(width)}. ` : ""}The band runs from the lowest reading to the highest, and a gap means no rows or no labels. Drag to zoom.`);
}

function move(shift, scale) {
  const [from, to] = shownRange;
  const [middle, half] = [(from + to) / 2 + shift * (to - from), Math.max(2, (scale * (to - from)) / 2)];
  const start = Math.max(Math.min(middle + half, latestPlace) - 2 * half, Math.min(earliestPlace, clock.byTime ? from : 0));
  zoom(start, Math.min(start + 2 * half, latestPlace));
}

byId("earlier").onclick = () => move(-0.5, 1);
byId("later").onclick = () => move(0.5, 1);
byId("zoom-in").onclick = () => move(0, 0.5);
byId("zoom-out").onclick = () => move(0, 2);
byId("measure").onchange = (event) => place.set({ measure: event.target.value });
byId("range").onchange = ({ target: { value } }) => {
  if (value !== "zoomed") place.set({ last: value || null, from: null, to: null, event: null });
};
