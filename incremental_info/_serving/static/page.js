import { classes, clusters, showPeriod } from "./blame.js";
import { clock } from "./clock.js";
import { showDrift } from "./drift.js";
import { showEvents, showRules } from "./events.js";
import { askForCurves, askForRange, nearestRange, showHistory } from "./history.js";
import { showIncidents } from "./incidents.js";
import { showMap } from "./map.js";
import { place } from "./place.js";
import { showProfiles } from "./profiles.js";
import { offerReset, showResetResult } from "./reset.js";
import { showSegments } from "./segments.js";
import { report, Source } from "./source.js";
import { showDisconnected, showMeasures, showSummary } from "./summary.js";
import { byId, element, fill } from "./text.js";

// Each part of the data, and the element that must be in view for it to be kept current.
const SHOWN_IN = {
  classes: "classes", clusters: "clusters", groups: "groups-card", challengers: "challengers-card",
  profiles: "profiles-card", drift: "drift-card", map: "map-box", measures: "measures",
};
// The curves and a large map are the most to draw, so they come less often, and in turns.
const CURVES_EVERY = 1500;
const MAP_EVERY = 2000;
const SMALL_MAP = 2500;
const SECTIONS = {
  "blame-card": "What is to blame", "profiles-card": "Clusters", "groups-card": "Segments", "challengers-card": "Challengers",
  "drift-card": "Drift", "events-card": "Events", "map-card": "Heat map", "measures-card": "All measures",
};
const data = {};
let whyDisconnected = null;
const inView = new Set();
let [curvesAskedAt, mapAskedAt] = [-Infinity, -Infinity];

function wanted() {
  const isShown = (id) => byId(id).checkVisibility();
  // What is further down is fetched once, so that the page has its shape.
  const parts = Object.keys(SHOWN_IN).filter((part) => isShown(SHOWN_IN[part]) && (inView.has(SHOWN_IN[part]) || !data[part]));
  const query = new URLSearchParams();
  if (data.top) askForRange(query, data.top);
  const hasCharts = inView.has("history-card") || inView.has("drift-card") || !data.curves;
  if (data.top && hasCharts && performance.now() > curvesAskedAt + CURVES_EVERY) {
    curvesAskedAt = performance.now();
    parts.push("curves");
    askForCurves(query, data);
  }
  const isMapSmall = !data.map || data.map.rows.length * data.map.columns.length <= SMALL_MAP;
  const isMapDue = parts.includes("map") && (isMapSmall || (!parts.includes("curves") && performance.now() > mapAskedAt + MAP_EVERY));
  if (isMapDue) mapAskedAt = performance.now();
  query.set("parts", ["server", "top", "period", "events", "incidents", ...parts.filter((part) => part !== "map" || isMapDue)].join());
  return query;
}

function showContents() {
  const goTo = (id) => Object.assign(byId(id), { open: true }).scrollIntoView();
  fill(byId("contents"), Object.keys(SECTIONS).filter((id) => !byId(id).hidden), (ids) => (
    ids.map((id) => element("button", SECTIONS[id], { className: "link", onclick: () => goTo(id) }))));
}

function showServer({ notice, has_overview: hasOverview }) {
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  byId("back").hidden = !hasOverview;
}

function show(changed) {
  const isFirst = !data.top;
  if (report) changed = { ...report, ...nearestRange(report) };
  const { top } = Object.assign(data, changed);
  if (!top) return;
  clock.follow(top);
  byId("map-card").hidden = !top.settings.labelled;
  byId("profiles-card").hidden = !top.settings.has_features && !top.settings.text;
  showPeriod(data);
  showSummary(top);
  showRules(top);
  showSegments(data, changed);
  if (changed.classes) classes.show(data.classes);
  if (changed.clusters) clusters.show(data.clusters);
  if (changed.profiles) showProfiles(data.profiles, top);
  if (changed.server) showServer(data.server);
  if (changed.drift) showDrift(data.drift);
  if (changed.events) showEvents(data.events);
  if (changed.events || changed.incidents) showIncidents(data.incidents, data.events);
  if (changed.map) showMap(data.map);
  if (changed.measures) showMeasures(data.measures);
  if (changed.curves || changed.events) showHistory(data);
  showContents();
  if (isFirst && !changed.curves) source.refresh();
}

const source = new Source(wanted, (changed) => {
  if (whyDisconnected && byId("reset-result").textContent.startsWith("Nothing")) showResetResult("");
  whyDisconnected = null;
  show(changed);
}, (reason) => showDisconnected(whyDisconnected = reason));

function refreshCurves() {
  curvesAskedAt = mapAskedAt = -Infinity;
  source.refresh();
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) isIntersecting ? inView.add(target.id) : inView.delete(target.id);
  source.refresh();
}, { rootMargin: "200px" });
for (const id of [...Object.values(SHOWN_IN), "history-card"]) watcher.observe(byId(id));
place.onChange(() => {
  show(data);
  if (whyDisconnected) showDisconnected(whyDisconnected);
  refreshCurves();
});
offerReset(refreshCurves);
source.refresh();
