import { List } from "./list.js";
import { byId, count, element, fill, fixed, roughDuration, score, signed, span, weight } from "./text.js";

const FEWEST_ROWS = 30;
let top;
let ofGroups;
let ofChallengers;

const isSmall = (row) => row.rows < FEWEST_ROWS;
const gain = (row) => (row.difference ?? 0) * (ofChallengers.better === "lower" ? -1 : 1);

function age({ last_row: row, last_time: time }) {
  if (time !== null && top.event_time !== null) return `${roughDuration(Math.max(0, top.event_time - time))} ago`;
  return row === null ? "–" : `${count(top.received - row)} rows ago`;
}

const groups = new List("groups", {
  noun: "segment",
  nouns: "segments",
  columns: [
    { title: "rows", cell: (row) => count(row.rows), key: (row) => row.rows },
    { title: "last row", cell: (row) => span("muted", row.age), key: (row) => -row.last_row, startsLow: () => true },
    { title: "score", cell: (row) => span(isSmall(row) ? "muted" : "", score(row.score)), key: (row) => -(row.score ?? 0), startsLow: () => true },
    { title: "loss", cell: (row) => span(row.is_broken ? "bad" : "", `${row.is_broken ? "✕ " : ""}${row.loss === null ? "–" : fixed(row.loss, 2)}`), key: (row) => (row.is_broken ? 100 : 0) + (row.loss ?? 0) },
  ],
  sortBy: 4,
  isAside: (row) => isSmall(row) && !row.is_broken,
  detail: (row) => [
    `The score is the ${ofGroups.short} of its own rows${row.weight === row.rows ? "" : `, which weigh ${weight(row.weight)}`}. With a single class, that says nothing.`,
    isSmall(row) && "It has too few rows to judge.",
  ],
});

function comparisonOf(row) {
  if (row.difference === null) return span("muted", "too few rows");
  const isClear = row.difference_low * row.difference_high > 0;
  const [words, level] = !isClear ? ["no clear difference", "muted"] : gain(row) > 0 ? ["better", "good"] : ["worse", "bad"];
  return [span(level, words), " ", span("muted", `(${signed(row.difference, 3)})`)];
}

const rows = { title: "rows", cell: (row) => weight(row.weight), key: (row) => row.weight };
const agreement = { title: "agreement", cell: (row) => score(row.nmi), key: (row) => row.nmi ?? 0 };
const againstChampion = (row) => `Its agreement with the champion’s predictions: NMI ${score(row.nmi)}, ARI ${score(row.ari)}.`;
const SCORED = {
  columns: [rows, { title: "score", cell: (row) => score(row.score), key: gain }, { title: "against champion", isText: true, cell: comparisonOf, key: gain }],
  sortBy: 3,
  detail: (row) => [
    row.difference_low !== null && `The difference has a 95% interval from ${signed(row.difference_low, 3)} to ${signed(row.difference_high, 3)}.`,
    againstChampion(row),
  ],
};
const UNSCORED = { columns: [rows, agreement], sortBy: 2, detail: (row) => [againstChampion(row)] };
let challengers;

export function showSegments(data, changed) {
  ({ top } = data);
  const { by, challengers: names, labelled, has_features: hasFeatures } = top.settings;
  byId("groups-card").hidden = !by;
  byId("challengers-card").hidden = !names.length;
  ofGroups = data.groups?.measure ?? top.headline;
  fill(byId("groups-title"), `Segments by ${by} (${ofGroups.short})`);
  fill(byId("groups-note"), `Loss is how much worse a segment is clustered than the same ${labelled ? "classes" : "clusters"} are elsewhere: 0 means just as well (in ${top.unit} per row).`);
  if (changed.groups) groups.show({ ...data.groups, rows: data.groups.rows.map((row) => ({ ...row, age: age(row) })) });
  challengers ??= new List("challengers", { noun: "model", nouns: "models", ...(labelled || hasFeatures ? SCORED : UNSCORED) });
  if (!names.length || !data.challengers) return;
  ofChallengers = data.challengers.measure;
  const scored = labelled || hasFeatures ? `, with ${ofChallengers.short} ${score(data.challengers.champion)}` : "";
  const facts = `${scored} on ${weight(top.total)} rows.`;
  fill(byId("champion"), [top.settings.prediction, facts], () => ["The champion is ", element("b", top.settings.prediction), facts]);
  if (changed.challengers) challengers.show(data.challengers);
}
