import { List } from "./list.js";
import { byId, fill, interval, score, span, weight } from "./text.js";

const FEWEST_ROWS = 30;
let headline;

const isHigherBetter = () => headline.better !== "lower";
const badness = (row) => (row.score ?? 0) * (isHigherBetter() ? -1 : 1);
const rowCount = { title: "rows", cell: (row) => weight(row.weight), key: (row) => row.weight };
const isSmall = (row) => row.weight < FEWEST_ROWS;

function gain(row) {
  if (row.score === null || headline.score === null) return "–";
  const difference = row.score - headline.score;
  return `${difference < 0 ? "−" : "+"}${score(Math.abs(difference))}`;
}

const groups = new List("groups", {
  noun: "segment",
  nouns: "segments",
  columns: [
    rowCount,
    { title: "score", cell: (row) => (isSmall(row) ? span("muted", `${score(row.score)} ?`) : score(row.score)), key: badness, startsLow: isHigherBetter },
    { title: "against all", cell: gain, key: badness, startsLow: isHigherBetter },
  ],
  sortBy: 2,
  isAside: isSmall,
  detail: (row) => [`${headline.title} of its own rows. Fewer rows tend to flatter it.`, isSmall(row) && "It has too few rows to judge."],
});

const challengers = new List("challengers", {
  noun: "model",
  nouns: "models",
  columns: [
    { title: "score", cell: (row) => score(row.score), key: (row) => -badness(row), startsLow: () => !isHigherBetter() },
    { title: "against champion", cell: gain, key: (row) => -badness(row), startsLow: () => !isHigherBetter() },
    { title: "agreement", cell: (row) => score(row.nmi), key: (row) => row.nmi ?? 0 },
  ],
  sortBy: 1,
  detail: (row) => [
    `${headline.title} ${score(row.score)}, ${interval(row)}, from ${weight(row.weight)} rows.`,
    `Against the champion’s predictions: NMI ${score(row.nmi)}, ARI ${score(row.ari)}.`,
  ],
});

export function showSegments(data, changed) {
  const { by, challengers: names } = data.top.settings;
  headline = data.top.headline;
  byId("groups-card").hidden = !by;
  byId("challengers-card").hidden = !names.length;
  fill(byId("groups-title"), `Segments by ${by}`);
  if (changed.groups) groups.show(data.groups);
  if (changed.challengers) challengers.show(data.challengers);
}
