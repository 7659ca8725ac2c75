import { clock } from "./clock.js";
import { List } from "./list.js";
import { place } from "./place.js";
import { byId, count, element, fill, percent, plural, score, span } from "./text.js";

// A column may be this far away and be no concern, as after a renumbering; but it is not steady.
const NOTICEABLE = 0.01;

function stateOf(row) {
  if (row.renumbered && !row.concern) return span("muted", "⇄ renumbered");
  if (!row.has_reference) return span("muted", `collecting the reference${row.collected ? ` (${plural(row.collected, "row")} so far)` : ""}`);
  if (row.excess === null) return span("muted", "no rows in the window");
  if (!row.concern) return span("muted", row.excess < NOTICEABLE ? "steady" : "slightly different");
  return [span("warn", "▲ moved"), " at ", clock.node({ row: row.concern.began, time: row.concern.began_time })];
}

// The parts of a phrase, of which the second is a moment.
function referenceOf(row) {
  if (!row.has_reference) return ["the window that is being collected now"];
  if (!row.reference) return ["the one that was given"];
  if (!row.reference.row) return ["one from an earlier version’s saved state"];
  return ["the window that ended at ", clock.when(row.reference)];
}

const phrase = ([words, moment]) => (moment ? [words, element("time", moment)] : [words]);

const list = new List("drift", {
  noun: "column",
  nouns: "columns",
  columns: [
    { title: "state", isText: true, cell: stateOf, key: (row) => +Boolean(row.concern) },
    { title: "distance", cell: (row) => score(row.excess), key: (row) => (row.concern ? 100 : 0) + +(row.excess ?? -1).toFixed(3) },
  ],
  sortBy: 2,
  detail: (row) => [
    row.concern && clock.sentence(row.concern),
    ...row.moved.map((each) => `Share of ${each.label}: from ${percent(each.reference_share)} to ${percent(each.share)}`),
    row.js !== null && `Jensen-Shannon divergence ${score(row.js)}, population stability index ${score(row.psi)}. ${percent(row.unseen)} of the rows have a value that is not in the reference.`,
    "mutual_info" in row && `Mutual information of the two: from ${score(row.reference_mutual_info)} to ${score(row.mutual_info)}.`,
    ["Its reference is ", ...phrase(referenceOf(row)), "."],
  ],
  onOpen: ({ curve }, isOpen) => place.set({ column: [...place.all("column").filter((each) => each !== curve), ...(isOpen ? [curve] : [])] }),
});

export function showDrift(drift) {
  const references = [...Map.groupBy(drift.rows, (row) => referenceOf(row).join(""))].sort((a, b) => b[1].length - a[1].length || b[1][0].has_reference - a[1][0].has_reference);
  const [usual, columns] = references[0];
  const others = drift.rows.length - columns.length;
  const rest = others ? `, except for ${plural(others, "column")}: open a column to see its own` : "";
  fill(byId("reference"), [usual, rest], () => ["The reference is ", ...phrase(referenceOf(columns[0])), `${rest}.`]);
  const moved = drift.rows.filter((row) => row.concern).length;
  fill(byId("drift-tally"), moved ? `${count(moved)} of ${plural(drift.count, "column")} ${moved === 1 ? "has" : "have"} moved.` : "No column has moved.");
  // With the zone in each row, a change of zone redraws it.
  list.show({ ...drift, rows: drift.rows.map((row) => ({ ...row, zone: clock.zone })) });
}
