import { Chart } from "./chart.js";
import { showAlarms, showDrift, showHeatMap } from "./tables.js";
import { byId, count, duration, element, fill, score } from "./text.js";

const RECENT_POINTS = 120;
const SILENT_MILLISECONDS = 15000;
const charts = {
  ratios: new Chart("ratios", 220),
  amounts: new Chart("amounts", 120),
  drift: new Chart("drift-curves", 170),
};
const definitions = (pairs) => pairs.map(([name, value]) => element("div", [element("dt", name), element("dd", value)]));
let latest;

function showStatus(status, message, warnings = []) {
  document.body.classList.toggle("warned", warnings.length > 0);
  document.body.dataset.status = status;
  if (byId("status").textContent !== status) byId("status").textContent = status;
  const lines = [...warnings.map(({ text }) => text), message].filter(Boolean);
  byId("banner").hidden = !lines.length;
  fill("banner", lines, () => lines.map((line) => element("p", line)));
}

function describeState({ status, silence, total, received, skipped, warnings }) {
  if (warnings.some(({ kind }) => kind === "all_skipped") && status !== "ended") return "";
  const empty = total ? "" : " The window is empty, so there are no scores.";
  if (status === "waiting") return received + skipped ? "Resumed from saved state; no new row yet." : "Waiting for the first row.";
  if (status === "stalled") return `No row has come for ${duration(silence)}.${empty}`;
  if (status === "ended") return `The source has ended.${empty || " These are its final values."}`;
  return empty.trim();
}

function describeWindow(window) {
  if (!window) return "scores over all rows";
  const length = window.timed ? duration(window.length / 1e6) : `${count(window.length)} rows`;
  return window.kind === "sliding" ? `last ${length}` : `half-life ${length}`;
}

function showCounters(view) {
  const joins = view.pending + view.unmatched + view.duplicates > 0;
  const counts = ["skipped", "late", ...(view.lost ? ["lost"] : []), ...(joins ? ["pending", "unmatched"] : []), "clusters"];
  fill("counters", [
    ["rows", count(view.rows)],
    ["rows a second", view.rate < 10 ? view.rate.toFixed(1) : count(view.rate)],
    ["last event", view.age === null ? "–" : `${duration(view.age)} ago`],
    ...counts.map((name) => [name, count(view[name])]),
  ], definitions);
}

function showCurves({ curves, alarms, settings }) {
  const byTime = curves.by_time;
  const points = byId("range").value === "all" ? curves.points : curves.points.slice(-RECENT_POINTS);
  // A point holds its row, its time, and then the curves in this order.
  const all = [
    ...curves.measures.map(({ name, in_units }) => ({ name, chart: in_units ? "amounts" : "ratios" })),
    { name: "cluster entropy", chart: "amounts" },
    ...curves.columns.map((name) => ({ name, chart: "drift" })),
  ].map((curve, place) => ({ ...curve, values: points.map((point) => point[2 + place]) }));
  for (const [name, chart] of Object.entries(charts)) {
    const own = all.filter((curve) => curve.chart === name);
    const concerns = ({ column }) => (name === "drift" ? curves.columns.includes(column) : !settings.drift.includes(column));
    chart.show({
      names: own.map((curve) => curve.name),
      series: own.map((curve) => curve.values),
      xs: points.map((point) => point[byTime ? 1 : 0]),
      alarms: alarms.filter(concerns).map((alarm) => ({ x: byTime ? alarm.time : alarm.row, harmless: alarm.verdict === "renumbered" })),
      top: name === "drift" ? 0.05 : 1,
      byTime,
    });
  }
}

function show(view) {
  latest = view;
  document.title = `${view.stream} · incremental_info`;
  fill("stream", view.stream, (name) => [name]);
  byId("window").textContent = describeWindow(view.settings.window);
  showStatus(view.status, describeState(view), view.warnings);
  byId("heat-card").hidden = !view.settings.labelled;
  byId("scores-card").classList.toggle("wide", !view.settings.labelled);
  byId("scores-title").textContent = view.settings.labelled ? "Scores" : "Cluster sizes";
  byId("alarm-count").textContent = count(Object.values(view.alarm_counts).reduce((sum, n) => sum + n, 0));
  byId("problems-card").hidden = !view.problems.length;
  fill("problems", view.problems, (problems) => problems.map((text) => element("li", text)));
  fill("measures", Object.entries(view.scores).map(([name, value]) => [name, score(value)]), definitions);
  showCounters(view);
  showCurves(view);
  showHeatMap(view.heat_map);
  showDrift(view.drift);
  showAlarms(view.alarms);
}

// A browser gives up on some errors, and never notices a connection that hangs.
function connect() {
  const events = new EventSource("api/events");
  let watchdog = setTimeout(reconnect, SILENT_MILLISECONDS);
  function reconnect() {
    events.close();
    clearTimeout(watchdog);
    showStatus("disconnected", "The monitor cannot be reached, so these values are old. Trying again.");
    setTimeout(connect, 1000);
  }
  events.onerror = reconnect;
  events.onmessage = (event) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(reconnect, SILENT_MILLISECONDS);
    show(JSON.parse(event.data));
  };
}

byId("range").onchange = () => latest && showCurves(latest);
byId("reset").onclick = async () => {
  if (!confirm("Drop the reference, and take the next window of rows as the new one?")) return;
  const request = { method: "POST", headers: { "X-Requested-With": "incremental-info" } };
  const response = await fetch("api/reference/reset", request).catch(() => null);
  if (!response?.ok) alert(response ? await response.text() : "Nothing was reset: the monitor cannot be reached.");
};
connect();
