import { clock } from "./clock.js";
import { byId, count, element, fill, score, short } from "./text.js";

const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 6 });
const DASHES = [[], [7, 4], [2, 3], [9, 3, 2, 3], [12, 6]];
// A line breaks at a silence of this many times the usual step, or at any where buckets are this busy.
const GAP = 4;
const BUSY = 10;
const MOST_MARKERS = 150;
const MARKER_PIXELS = 13;

function medianNear(values, place) {
  const near = values.slice(Math.max(0, place - 4), place + 5).sort((a, b) => a - b);
  return near[(near.length - 1) >> 1];
}

// The buckets to draw: those with rows, and the first of each unusual silence, which breaks the line.
function drawnBuckets({ row }) {
  const filled = [...row.keys()].filter((place) => !place || row[place] > row[place - 1]);
  const steps = filled.map((place, n) => (filled[n + 1] ?? place + 1) - place);
  const sizes = filled.map((place) => row[place] - (row[place - 1] ?? 0));
  const isGap = (n) => steps[n] > medianNear(steps, n) * (medianNear(steps, n) === 1 && medianNear(sizes, n) >= BUSY ? 1 : GAP);
  return filled.flatMap((place, n) => (clock.byTime && isGap(n) ? [place, place + 1] : [place]));
}

function timeTicks(_, ticks, __, ___, step) {
  return ticks.map((tick, place) => {
    const [day, time] = clock.text(tick).split(" ");
    const [own, wider] = step >= 86400 ? [day.slice(5), day.slice(0, 4)] : [time.slice(0, step < 60 ? 8 : 5), day];
    return place && clock.text(ticks[place - 1]).startsWith(wider) ? own : `${own}\n${wider}`;
  });
}

// Curves over rows or event time. Each has a band from its lowest reading to its highest.
export class Chart {
  constructor(id, height, onZoom) {
    Object.assign(this, { box: byId(id), height, onZoom });
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.shown && this.show(this.shown));
  }

  size() {
    return { width: this.box.clientWidth, height: this.height };
  }

  // `curves` are [name, label] pairs, and `top` is the least height of the scale.
  show(shown) {
    const { history, ends, curves } = (this.shown = shown);
    const places = drawnBuckets(history);
    const pick = (values) => places.map((place) => (typeof values?.[place] === "number" ? values[place] : null));
    const sides = ["last", "high", "low"].flatMap((side) => curves.map(([name]) => pick(history.curves[name]?.[side])));
    const data = [pick(ends), ...sides];
    const layout = JSON.stringify([curves, clock.byTime, clock.zone, style("--line")]);
    if (layout === this.layout) return this.plot.setData(data);
    this.layout = layout;
    this.plot?.destroy();
    this.plot = new uPlot(this.options(curves), data, this.box);
    this.followFingers(this.plot);
  }

  // uPlot knows only the mouse.
  followFingers(plot) {
    let start = null;
    const left = ({ clientX }) => Math.max(0, Math.min(plot.over.clientWidth, clientX - plot.over.getBoundingClientRect().left));
    plot.over.onpointerdown = (event) => { start = event.pointerType === "mouse" ? null : left(event); };
    plot.over.onpointermove = (event) => {
      if (start !== null) plot.setSelect({ left: Math.min(start, left(event)), width: Math.abs(start - left(event)), top: 0, height: plot.over.clientHeight }, false);
    };
    plot.over.onpointerup = plot.over.onpointercancel = ({ type }) => {
      if (start !== null) type === "pointerup" ? this.zoomToSelection(plot) : plot.setSelect({ width: 0, height: 0 }, false);
      start = null;
    };
  }

  options(curves) {
    const colours = style("--series").split(" ");
    const colour = (place) => colours[place % colours.length];
    const line = { stroke: style("--line"), width: 1 };
    const axis = { stroke: style("--muted"), grid: line, ticks: line };
    // Away from the pointer, the legend gives the last values in view.
    const legend = (format) => (plot, value, place, pointed) => {
      const shown = pointed == null ? plot.data?.[place]?.[plot.data[0].findLastIndex((x) => x <= this.shown.range[1])] : value;
      return shown == null ? "–" : format(shown);
    };
    const isAlone = (values, n) => values[n] !== null && (values[n - 1] ?? null) === null && (values[n + 1] ?? null) === null;
    const points = { show: false, size: 5, filter: ({ data }, place) => [...data[place].keys()].filter((n) => isAlone(data[place], n)) };
    const edge = { width: 0, points: { show: false }, class: "edge" };
    const rows = { values: (_, ticks) => ticks.map((tick) => compact.format(tick)), size: 28 };
    return {
      ...this.size(),
      tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), clock.zone),
      padding: [22, 24, 0, 0],
      cursor: { y: false, drag: { x: true, setScale: false }, points: { show: false }, bind: { dblclick: () => () => this.onZoom(null, null) } },
      scales: {
        x: { time: clock.byTime, range: () => this.shown.range },
        y: { range: (_, low, high) => [Math.min(0, low ?? 0), Math.max(this.shown.top, (high > 1 || this.shown.top < 1 ? 1.08 : 1) * (high ?? 0))] },
      },
      axes: [
        { ...axis, space: 80, ...(clock.byTime ? { values: timeTicks, size: 44 } : rows) },
        { ...axis, size: 54, space: 28, values: rows.values },
      ],
      series: [
        { label: clock.byTime ? clock.zone : "row", value: legend(clock.byTime ? (x) => clock.text(x) : count) },
        ...curves.map(([, label], place) => (
          { label: short(label, 40), stroke: colour(place), dash: DASHES[place % DASHES.length], width: 1.8, points, value: legend(score) })),
        ...[...curves, ...curves].map(() => ({ ...edge })),
      ],
      bands: curves.map((_, place) => ({ series: [1, 2].map((side) => 1 + side * curves.length + place), fill: `${colour(place)}38` })),
      hooks: { draw: [(plot) => this.markEvents(plot)], setSelect: [(plot) => this.zoomToSelection(plot)] },
    };
  }

  zoomToSelection(plot) {
    const { left, width } = plot.select;
    if (width > 5) this.onZoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({ width: 0, height: 0 }, false);
  }

  // They are elements and not part of the drawing, so that they have tooltips and take clicks and keys.
  markEvents(plot) {
    const [from, to] = this.shown.range;
    const left = (x) => 100 * Math.max(0, Math.min(1, (x - from) / (to - from)));
    const spans = this.shown.spans.map(([start, end]) => [left(start), left(end ?? to)]).filter(([start, end]) => end > 0 && start < 100);
    const marks = this.shown.marks.filter(({ x }) => x >= from && x <= to).slice(0, MOST_MARKERS).reverse();
    plot.layer ??= plot.over.appendChild(element("div", [], { className: "marks" }));
    fill(plot.layer, [spans.length, marks.map(({ tooltip, isChosen }) => [tooltip, isChosen])], () => [
      ...spans.map(() => element("div", [], { className: "incident-span" })),
      ...marks.map(({ level, sign, tooltip, isChosen, open }) => element("button", sign, {
        className: `marker ${level} ${isChosen ? "chosen" : ""}`, title: tooltip, ariaLabel: tooltip, onclick: open, onmousedown: (event) => event.stopPropagation(),
      })),
    ]);
    // A few markers at nearly the same place move apart, so that each can be clicked.
    const apart = marks.length <= plot.over.clientWidth / MARKER_PIXELS / 2 ? (100 * MARKER_PIXELS) / plot.over.clientWidth : 0;
    const lefts = marks.map(({ x }) => left(x));
    for (let n = lefts.length - 2; n >= 0 && apart; n--) lefts[n] = Math.min(lefts[n], lefts[n + 1] - apart);
    const places = [...spans.map(([start, end]) => ({ left: `${start}%`, width: `${end - start}%` })), ...lefts.map((each) => ({ left: `${each}%` }))];
    places.forEach((each, n) => Object.assign(plot.layer.children[n].style, each));
  }
}
