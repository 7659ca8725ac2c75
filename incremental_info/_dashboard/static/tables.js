import { byId, count, element, fill, moment, percent, score } from "./text.js";

const muted = (tag, text, more = {}) => element(tag, text, { className: "muted", ...more });

export function showHeatMap(map) {
  const dense = Math.max(map.rows.length, map.columns.length) > 10;
  byId("heat-map").classList.toggle("dense", dense);
  byId("heat-map").classList.toggle("upright", dense || map.columns.some((name) => name.length > 4));
  fill("heat-map", map, ({ rows, columns, cells }) => {
    if (!rows.length) return [muted("caption", "The window is empty.")];
    const heading = (name) => element("th", element("span", name), { title: name });
    const body = rows.map((name, row) => {
      const total = cells[row].reduce((sum, weight) => sum + weight, 0);
      return element("tr", [heading(name), ...cells[row].map((weight, column) => {
        const share = weight / total;
        const cell = element("td", dense || !(share >= 0.005) ? "" : percent(share), {
          title: `${name} → ${columns[column]}: ${+weight.toPrecision(9)}`,
        });
        const depth = weight ? 6 + 74 * Math.sqrt(share) : 0;
        cell.style.background = `color-mix(in srgb, var(--heat) ${depth}%, var(--page))`;
        return cell;
      })]);
    });
    return [element("thead", element("tr", ["", ...columns].map(heading))), element("tbody", body)];
  });
}

function driftCells(column) {
  if (!column.scores) {
    const why = column.has_reference ? "The window is empty." : "Collecting the reference.";
    return [muted("td", why, { colSpan: 4 })];
  }
  const moved = column.moved.slice(0, 1).map(
    (each) => `${each.label}: ${percent(each.reference_share)} to ${percent(each.share)}`,
  );
  const texts = [score(column.excess), score(column.scores.js), score(column.scores.psi), moved];
  return texts.map((text) => element("td", text));
}

export function showDrift(drift) {
  const level = ([, column]) => column.excess ?? -1;
  const header = ["column", "JS over chance", "JS", "PSI", "moved most"];
  fill("drift", Object.entries(drift).sort((a, b) => level(b) - level(a)), (columns) => [
    element("thead", element("tr", header.map((name) => element("th", name)))),
    element("tbody", columns.map(([name, each]) => element("tr", [element("th", name), ...driftCells(each)]))),
  ]);
}

const VERDICTS = { renumbered: "Only renumbered. ", changed: "A real change. " };

function alarmItem(alarm) {
  const points = ({ label, change }) => `${label} (${change > 0 ? "+" : ""}${percent(change)})`;
  const lines = [
    element("p", [element("b", alarm.column), muted("span", ` row ${count(alarm.row)}, ${moment(alarm.time)}`)]),
    element("p", [element("span", VERDICTS[alarm.verdict] ?? "", { className: alarm.verdict ?? "" }), alarm.text]),
  ];
  if (alarm.verdict !== "renumbered") {
    for (const side of ["rose", "fell"].filter((name) => alarm[name].length)) {
      lines.push(element("p", [muted("span", `${side} `), alarm[side].map(points).join("; ")]));
    }
  }
  return element("li", lines);
}

export function showAlarms(alarms) {
  fill("alarms", alarms, () => (alarms.length ? alarms.map(alarmItem).reverse() : [muted("li", "None so far.")]));
}
