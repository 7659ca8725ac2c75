import { clock } from "./clock.js";
import { List } from "./list.js";
import { byId, count, element, fill, fixed, percent, score, short, signed, span, weight } from "./text.js";

const lossOf = (row) => row.split + row.mixed;

// What got worse comes first. Without a baseline that is unknown, so the largest loss does.
const changeOf = (row) => (row.is_worse ? 100 : 0) + lossOf(row) - (row.baseline ?? 0);

function changeCell(row) {
  if (row.baseline === null) return span(row.is_worse ? "bad" : "muted", row.is_worse ? "✕" : "–");
  return span(row.is_worse ? "bad" : "muted", `${row.is_worse ? "✕ " : ""}${signed(lossOf(row) - row.baseline, 2)}`);
}

function blameList(id, [noun, nouns], [other, others]) {
  const detail = (row) => [
    `Its rows are in ${count(row.partner_count)} ${row.partner_count === 1 ? other : others}${row.partner_count > row.partners.length ? "; the largest are" : ""}:`,
    ...row.partners.map(([name, share]) => [span("share", percent(share)), name]),
    `Of its loss, ${score(row.split)} is from classes split among clusters, and ${score(row.mixed)} from clusters that mix classes.`,
    row.baseline !== null && `In the baseline its loss was ${score(row.baseline)}.`,
    row.is_small && "It has too few rows to judge.",
  ];
  return new List(id, {
    noun,
    nouns,
    columns: [
      { title: "rows", cell: (row) => weight(row.weight), key: (row) => row.weight },
      { title: `main ${other}`, isText: true, key: (row) => -row.overlap, startsLow: () => true, cell: (row) => [short(row.partners[0]?.[0] ?? "", 24), " ", span("muted", `(${percent(row.overlap)})`)] },
      { title: "loss", cell: (row) => fixed(lossOf(row), 2), key: lossOf },
      { title: "change", cell: changeCell, key: changeOf },
    ],
    sortBy: 4,
    isAside: (row) => row.is_small && !row.is_worse,
    detail,
  });
}

export const classes = blameList("classes", ["class", "classes"], ["cluster", "clusters"]);
export const clusters = blameList("clusters", ["cluster", "clusters"], ["class", "classes"]);

for (const chosen of ["classes", "clusters"]) {
  byId(`show-${chosen}`).onclick = () => {
    for (const id of ["classes", "clusters"]) {
      byId(id).hidden = id !== chosen;
      byId(`show-${id}`).ariaPressed = id === chosen;
    }
  };
}

function periodText({ is_past: isPast, start, end }) {
  if (!isPast) return ["The current window. Zoom the chart to see an earlier period."];
  if (start === null) return ["No rows were scored in this range."];
  const [from, to] = [start, end].map((x) => clock.node({ row: x, time: x }));
  return ["From ", from, " to ", to, clock.byTime ? ` ${clock.zone}.` : "."];
}

export function showPeriod({ top, period }) {
  if (!period) return;
  const { labelled } = top.settings;
  byId("blame-card").hidden = !labelled && !top.settings.has_features;
  for (const id of ["blame-sides", "loss-note"]) byId(id).hidden = !labelled;
  byId("classes").hidden ||= !labelled;
  for (const node of document.querySelectorAll(".period")) fill(node, [period, clock.zone], () => periodText(period));
  const nothing = period.has_baseline ? "Nothing is clearly worse than in the baseline."
    : `There is no baseline to compare with${labelled ? ", so the list is by loss alone" : ""}.`;
  fill(byId("causes"), [period, clock.zone], () => (period.causes.length
    ? period.causes.map((cause) => element("li", clock.sentence(cause))) : [element("li", nothing, { className: "muted" })]));
  fill(byId("loss-note"), `Loss is 0 if a class and a cluster have exactly the same rows, and grows as those are split up or mixed with others (in ${top.unit} per row). Change is against the baseline.`);
}
