import { getJson } from "./source.js";
import { byId, count, element, fill, plural, roughDuration, score, span } from "./text.js";
import { isOutOfDate, levelOf, SIGNS, textOf } from "./verdict.js";

const PAUSE = 1000;
const STATES = { attention: "to look at", ok: "well", paused: "without new rows", learning: "with too little data", unmeasured: "with no measure of quality" };
const cards = new Map();

function drawing(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function smallCurve(values) {
  const top = 1.1 * Math.max(1e-9, ...values);
  const points = values.flatMap((value, place) => (value === null ? [] : `${place},${(1 - Math.max(0, value) / top).toFixed(3)}`));
  const picture = drawing("svg", { viewBox: `0 0 ${Math.max(1, values.length - 1)} 1`, preserveAspectRatio: "none", class: "curve", "aria-hidden": true });
  picture.append(drawing("polyline", { points: points.join(" ") }));
  return picture;
}

function cardOf(stream) {
  const { name, measure, score: value, curve, rows, age } = stream;
  if (!cards.has(name)) {
    const link = element("a", name, { href: `streams/${encodeURIComponent(name)}/` });
    const [sign, body] = [span("sign", ""), element("div")];
    cards.set(name, { sign, body, node: element("section", [element("h2", [sign, link]), body], { className: "stream" }) });
  }
  const [{ node, sign, body }, level] = [cards.get(name), levelOf(stream)];
  node.dataset.level = level;
  Object.assign(sign, { className: `sign ${level}`, textContent: SIGNS[level] });
  const facts = `${measure} · ${plural(rows, "row")}${age === null ? "" : ` · last ${roughDuration(age)} ago`}`;
  fill(body, [textOf(stream), value, curve, facts], () => [
    element("p", [element("span", [element("b", score(value)), " ", span("muted", facts)]), smallCurve(curve)], { className: "figures" }),
    element("p", textOf(stream)),
  ]);
  return node;
}

function show(streams) {
  const states = Object.groupBy(streams, (stream) => (isOutOfDate(stream) ? "paused" : stream.verdict.state));
  const [list, troubled] = [byId("streams"), states.attention?.length];
  streams.map(cardOf).forEach((node, place) => list.children[place] === node || list.insertBefore(node, list.children[place] ?? null));
  for (const node of [...list.children].slice(streams.length)) node.remove();
  const tally = Object.keys(STATES).filter((state) => states[state]).map((state) => `${count(states[state].length)} ${STATES[state]}`);
  fill(byId("tally"), `${plural(streams.length, "stream")}: ${tally.join(", ")}`);
  document.title = `${troubled ? `${SIGNS.bad} ${count(troubled)} to look at · ` : ""}incremental_info`;
}

async function refresh() {
  const streams = await getJson("api/overview").catch((error) => error);
  const hasFailed = streams instanceof Error;
  document.body.dataset.status = hasFailed ? "disconnected" : "live";
  byId("tally").className = hasFailed ? "bad" : "muted";
  hasFailed ? fill(byId("tally"), `${streams.message}. The values below are out of date. Trying again.`) : show(streams);
  setTimeout(refresh, PAUSE);
}

refresh();
