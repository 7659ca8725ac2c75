import { clock } from "./clock.js";
import { place } from "./place.js";
import { byId, count, element, fill, plural, score, span } from "./text.js";

export const KINDS = {
  opened: { title: "Incident opened", level: "bad", sign: "●" },
  resolved: { title: "Resolved", level: "good", sign: "✓" },
  reset: { title: "Baseline reset", level: "muted", sign: "↺" },
  alarm: { title: "Change", level: "warn", sign: "▲" },
  undecided: { title: "Change, being diagnosed", level: "muted", sign: "…" },
  harmless: { title: "Harmless change", level: "good", sign: "○" },
  version: { title: "New version", level: "muted", sign: "◆" },
  firing: { title: "Rule fired", level: "bad", sign: "✕" },
  cleared: { title: "Rule cleared", level: "good", sign: "✓" },
  warning: { title: "Warning", level: "warn", sign: "!" },
};
const STATES = { firing: ["bad", "✕ firing"], pending: ["warn", "! about to fire"], ok: ["good", "✓ ok"] };
// The rows of the events whose causes are shown.
const opened = new Set();
let latestTop;

function ruleValue({ name, value }) {
  if (value === null) return "unknown";
  return ["clusters", "new_clusters", "silence", "total", "pending", "groups"].includes(name) ? count(value) : score(value);
}

// Shows an incident's own period.
export function goToIncident(incident) {
  const [from, to] = clock.byTime ? [incident.began_time, incident.ended_time] : [incident.began, incident.ended];
  place.set({ from, to, last: null, event: incident.row ?? null, column: incident.curve });
  byId(incident.curve ? "drift-chart" : "history-card").scrollIntoView({ block: "nearest" });
}

// Brings an event into view in the list, with its causes open.
export function openEvent(event) {
  const node = [...byId("events").children].find((each) => each.event.row === event.row && each.event.kind === event.kind);
  for (const each of byId("events").children) each.classList.toggle("chosen", each === node);
  node?.querySelector("details")?.setAttribute("open", "");
  node?.scrollIntoView({ block: "center" });
  node?.querySelector("button").focus({ preventScroll: true });
}

// Any other event gets a few windows on either side, and enough buckets to make a curve.
function goTo(event) {
  if ("ended" in event) return goToIncident(event);
  const { window } = latestTop.settings;
  const own = window?.timed === clock.byTime ? window.length / (clock.byTime ? 1e6 : 1) : null;
  const half = Math.max(4 * (own ?? (clock.byTime ? 900 : 1000)), 10 * latestTop.widest_bucket);
  const [from, to] = [clock.x(event) - half, clock.x(event) + half].map((x) => Math.max(clock.byTime ? -Infinity : 0, Math.round(x)));
  place.set({ from, to, last: null, event: event.row, column: event.curve ?? null });
  byId(event.curve ? "drift-chart" : "history-card").scrollIntoView({ block: "nearest" });
}

function item(event) {
  const { title, level, sign } = KINDS[event.kind];
  const time = element("time", clock.text(event.time));
  const moment = clock.byTime ? [time, `, row ${count(event.row)}`] : [`row ${count(event.row)}, read `, time];
  const link = element("button", moment, { className: "link", onclick: () => {
    opened.add(event.row);
    link.closest("li").querySelector("details")?.setAttribute("open", "");
    goTo(event);
  } });
  const causes = event.causes?.length ? event.causes : ["Nothing was clearly worse than in the baseline."];
  return element("li", [
    element("p", [element("b", `${sign} ${title}`, { className: level }), " ", link]),
    element("p", [...clock.sentence(event), event.earlier ? span("muted", ` And ${count(event.earlier)} earlier ones like it.`) : ""]),
    event.causes ? element("details", [element("summary", "Causes"), ...causes.map((text) => element("p", text))], { open: opened.has(event.row), ontoggle: ({ target }) => (target.open ? opened.add(event.row) : opened.delete(event.row)) }) : "",
  ], { event });
}

export function showEvents(events) {
  const list = byId("events");
  const describe = () => fill(byId("events-note"), events.length ? `${plural(events.length, "event")}, newest first.${list.scrollHeight > list.clientHeight ? " Scroll the list for older ones." : ""}` : "");
  requestAnimationFrame(describe);
  // An event that is unchanged keeps its element, and so its focus.
  const old = new Map([...list.children].map((node) => [node.key, node]));
  const nodes = events.map((event, n) => {
    const key = JSON.stringify([event, clock.zone, clock.byTime, events.length - n]);
    return old.get(key) ?? Object.assign(item(event), { key });
  });
  if (!events.length) nodes.push(old.get("none") ?? element("li", "None so far.", { className: "muted", key: "none" }));
  for (const node of old.values()) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, n) => list.children[n] === node || list.insertBefore(node, list.children[n] ?? null));
}

export function showRules(top) {
  const { rules } = (latestTop = top);
  byId("rules-card").hidden = !rules.length;
  const order = Object.keys(STATES);
  fill(byId("rules"), rules.toSorted((a, b) => order.indexOf(a.state) - order.indexOf(b.state)), (sorted) => sorted.map((rule) => {
    const [level, words] = rule.value === null && rule.state === "ok" ? ["muted", "… no value yet"] : STATES[rule.state];
    return element("li", [element("b", words, { className: level }), ` ${rule.text} `, span("muted", `${rule.firing_for?.length ? `for ${rule.firing_for.slice(0, 5).join(", ")}; at worst` : "now"} ${ruleValue(rule)}`)]);
  }));
}
