import { place } from "./place.js";
import { byId, choose, count, element } from "./text.js";

const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const formats = new Map();

// Event times are shown in the stream's own zone, so that they read as its source has them.
export const clock = {
  zone: "UTC",
  streamZone: "UTC",
  byTime: false,

  follow(top) {
    const zones = [...new Set([top.zone ?? (top.by_time ? "UTC" : OWN_ZONE), OWN_ZONE, "UTC"])];
    this.zone = zones.includes(place.get("zone")) ? place.get("zone") : zones[0];
    this.streamZone = top.zone ?? "UTC";
    this.byTime = top.by_time;
    choose(byId("zone"), zones.map((zone) => [zone, zone]), this.zone);
  },

  // As 2024-01-31 14:20:00.
  text(seconds, zone = this.zone) {
    if (!formats.has(zone)) {
      formats.set(zone, new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "medium" }));
    }
    return formats.get(zone).format(1000 * seconds);
  },

  when(moment) {
    return this.byTime && moment.time !== null ? this.text(moment.time) : `row ${count(moment.row)}`;
  },

  // The same, as an element that does not break across lines.
  node(moment) {
    return element("time", this.when(moment));
  },

  // The monitor writes the start of a concern or an alarm in the stream's zone. This gives the
  // parts of such a sentence, with that time in the chosen zone.
  sentence({ text, began_time: seconds = null }) {
    if (seconds === null) return [text];
    const minute = (zone) => this.text(seconds, zone).slice(0, -3);
    const found = text.match(new RegExp(`${minute(this.streamZone)} [A-Za-z0-9+-]+`));
    if (!found) return [text];
    const zoneName = new Intl.DateTimeFormat("en-US", { timeZone: this.zone, timeZoneName: "short" }).formatToParts(1000 * seconds).at(-1).value;
    const time = this.zone === this.streamZone ? found[0] : `${minute(this.zone)} ${zoneName}`;
    return [text.slice(0, found.index), element("time", time), text.slice(found.index + found[0].length)];
  },

  // Where a moment stands on the curves.
  x(moment) {
    return this.byTime ? moment.time : moment.row;
  },
};

byId("zone").onchange = (event) => place.set({ zone: event.target.value });
