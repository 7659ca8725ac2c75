// Labels come from the stream, so everything reaches the page as a text node, never as markup.
export function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[children].flat());
  return node;
}

export const byId = (id) => document.getElementById(id);
export const count = (n) => Math.round(n).toLocaleString("en-US");
export const percent = (share) => `${(100 * share).toFixed(0)}%`;
export const moment = (seconds) => new Date(1000 * seconds).toLocaleString("sv-SE");

export function score(value) {
  if (value === null || value === undefined) return "–";
  return value === "Infinity" ? "∞" : value.toFixed(3);
}

export function duration(seconds) {
  for (const [size, unit] of [[86400, "d"], [3600, "h"], [60, "min"]]) {
    if (seconds >= 2 * size) return `${count(seconds / size)} ${unit}`;
  }
  return `${seconds < 10 ? +seconds.toFixed(1) : count(seconds)} s`;
}

// Redraws only on a change, so that scrolling, selection and tooltips survive the updates.
export function fill(id, data, draw) {
  const node = byId(id);
  const key = JSON.stringify(data);
  if (node.drawnFor !== key) node.replaceChildren(...draw(data));
  node.drawnFor = key;
}
