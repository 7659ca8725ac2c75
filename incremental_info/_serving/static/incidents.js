import { clock } from "./clock.js";
import { goToIncident } from "./events.js";
import { report } from "./source.js";
import { byId, count, element, fill, plural, roughDuration, span } from "./text.js";

// The live page lists the latest few until asked. A report lists them all.
const FIRST_INCIDENTS = 3;
let showsAll = Boolean(report);

export const startOf = (incident) => ({ row: incident.began, time: incident.began_time });
export const endOf = (incident) => (incident.ended === null ? null : { row: incident.ended, time: incident.ended_time });

function item(incident) {
  const [start, end] = [startOf(incident), endOf(incident)];
  const length = end && (clock.byTime && start.time !== null ? roughDuration(end.time - start.time) : plural(end.row - start.row + 1, "row"));
  const period = end ? [clock.node(start), " to ", clock.node(end), " ", element("time", `(${length})`)] : ["since ", clock.node(start)];
  return element("li", [
    element("p", [element("b", end ? "Resolved" : "Still open", { className: end ? "" : "bad" }), " ", element("button", period, { className: "link", onclick: () => goToIncident(incident) })]),
    element("p", clock.sentence(incident)),
  ]);
}

export function showIncidents(incidents, events = []) {
  const card = Object.assign(byId("incidents-card"), { hidden: !incidents.length && !report });
  if (report && card.previousElementSibling) card.parentNode.prepend(card);
  const open = incidents.filter((each) => each.ended === null);
  fill(byId("incidents-title"), incidents.length ? `${plural(incidents.length, "incident")}, ${open.length ? count(open.length) : "none"} still open` : "No incidents");
  const shown = [...open, ...incidents.filter((each) => each.ended !== null)].slice(0, showsAll ? Infinity : FIRST_INCIDENTS);
  fill(byId("incidents"), [shown, clock.zone], () => shown.map(item));
  const [fired, warned] = ["firing", "warning"].map((kind) => events.filter((each) => each.kind === kind).reduce((sum, each) => sum + 1 + (each.earlier ?? 0), 0));
  const others = fired + warned ? `Rules fired ${plural(fired, "time")}, and the monitor gave ${plural(warned, "warning")}: see Events. ` : "";
  const showAll = () => {
    showsAll = true;
    showIncidents(incidents, events);
  };
  fill(byId("incidents-note"), [others, incidents, shown.length], () => [
    span("muted", others), shown.length < incidents.length ? element("button", "Show all incidents", { className: "link", onclick: showAll }) : "",
  ]);
}
