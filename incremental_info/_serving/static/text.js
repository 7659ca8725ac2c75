// Labels come from the stream, so everything reaches the page as a text node, never as markup.
export function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[children].flat());
  return node;
}

export const byId = (id) => document.getElementById(id);
export const span = (className, text) => element("span", text, { className });
export const count = (n) => Math.round(n).toLocaleString("en-US");
export const weight = (n) => (n >= 10 ? count(n) : String(+n.toPrecision(2)));
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.095 ? 1 : 0)}%`;
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

// A value that rounds to zero has no sign.
export const fixed = (value, digits) => (+value.toFixed(digits) || 0).toFixed(digits);
export const signed = (value, digits) => (+fixed(value, digits) > 0 ? "+" : "") + fixed(value, digits).replace("-", "−");

export function score(value) {
  if (value === null || value === undefined) return "–";
  return value === "Infinity" ? "∞" : fixed(value, 3);
}

// Few rows flatter a score, so much that it can lie outside its own interval.
export function interval({ score: value, corrected, low, high, doubt }) {
  if (low === undefined) return doubt;
  const isBiased = Math.abs(value - corrected) > (high - low) / 4;
  return `${isBiased ? `${score(corrected)} after correcting for the small sample, ` : ""}95% interval ${score(low)} to ${score(high)}`;
}

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

// In full, as a setting must read: 150 s is "2 min 30 s".
export function exactDuration(seconds) {
  const parts = UNITS.map(([size, unit], place) => {
    const amount = (seconds % (UNITS[place - 1]?.[0] ?? Infinity)) / size;
    return [size > 1 ? Math.floor(amount) : +amount.toFixed(6), unit];
  });
  return parts.filter(([amount]) => amount).map((part) => part.join(" ")).join(" ");
}

export function roughDuration(seconds) {
  const [size, unit] = UNITS.find(([each]) => seconds >= 2 * each) ?? UNITS.at(-1);
  return `${count(seconds / size)} ${unit}`;
}

// Names tend to differ at their ends, so a long one loses its middle.
export function short(name, longest) {
  const half = Math.floor((longest - 1) / 2);
  return name.length > longest ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
}

// Where names begin to differ, at the start of a number.
function sharedStart(names) {
  const [first] = names;
  let shared = 0;
  while (shared < first.length && names.every((name) => name[shared] === first[shared])) shared++;
  return first.slice(0, shared).replace(/\d+$/, "").length;
}

// For an axis. Names that would read alike are shown from where they differ.
export function shortNames(names, longest) {
  const shown = new Map(names.map((name) => [name, short(name, longest)]));
  for (let round = 0; round < 8; round++) {
    for (const alike of Map.groupBy(names, (name) => shown.get(name)).values()) {
      const start = alike.length > 1 ? sharedStart(alike) : null;
      const from = (name) => `${start ? "…" : ""}${name.slice(start, start + longest - 2)}${name.length > start + longest - 2 ? "…" : ""}`;
      if (start !== null) alike.forEach((name) => shown.set(name, from(name)));
    }
  }
  return names.map((name) => shown.get(name));
}

// Redraws only on a change, so that focus, scrolling and selection survive the updates.
export function fill(node, data, draw = (text) => [text]) {
  const key = JSON.stringify(data);
  if (node.drawnFor !== key) node.replaceChildren(...draw(data));
  node.drawnFor = key;
}

export function definitions(entries) {
  return entries.map(([name, value, meaning]) =>
    element("div", [element("dt", name), element("dd", [element("b", value), " ", span("muted", meaning)])]));
}

// Choices are [value, text] pairs.
export function choose(select, choices, value) {
  fill(select, choices, () => choices.map(([each, text]) => new Option(text, each)));
  if (select.value !== value) select.value = value;
}
