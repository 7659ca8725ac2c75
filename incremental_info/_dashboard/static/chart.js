import { byId, count, moment, score } from "./text.js";

const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const dark = matchMedia("(prefers-color-scheme: dark)");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 5 });

// Curves over rows or event time, with a dashed line at each alarm.
export class Chart {
  constructor(id, height) {
    this.box = byId(id);
    this.height = height;
    this.alarms = [];
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.box);
  }

  size() {
    return { width: this.box.clientWidth, height: this.height };
  }

  show({ names, xs, series, byTime, alarms, top }) {
    this.box.hidden = !names.length;
    this.alarms = alarms;
    const layout = JSON.stringify([names, byTime, dark.matches]);
    if (layout !== this.layout) {
      this.layout = layout;
      this.plot?.destroy();
      this.plot = new uPlot(this.options(names, byTime, top), [xs, ...series], this.box);
    }
    this.plot.setData([xs, ...series]);
  }

  options(names, byTime, top) {
    const colours = style("--series").split(" ");
    const line = { stroke: style("--line"), width: 1 };
    const axis = { stroke: style("--muted"), grid: line, ticks: line };
    // Away from the pointer, the legend gives the latest values.
    const legend = (format) => (plot, value, place, pointed) => {
      const shown = pointed == null ? plot.data?.[place]?.at(-1) : value;
      return shown == null ? "–" : format(shown);
    };
    const rows = { values: (_, ticks) => ticks.map((tick) => compact.format(tick)) };
    return {
      ...this.size(),
      cursor: { drag: { x: false }, y: false },
      scales: {
        x: { time: byTime },
        y: { range: (_, low, high) => [Math.min(0, low ?? 0), Math.max(top, 1.05 * (high ?? 0))] },
      },
      axes: [{ ...axis, space: 70, ...(byTime ? {} : { ...rows, size: 28 }) }, { ...axis, size: 44 }],
      series: [
        { label: byTime ? "time" : "row", value: legend(byTime ? moment : count) },
        ...names.map((label, place) => ({
          label,
          stroke: colours[place % colours.length],
          dash: place < colours.length ? [] : [6, 3],
          width: 1.6,
          points: { show: (plot) => plot.data[0].length < 3 },
          value: legend(score),
        })),
      ],
      hooks: { draw: [(plot) => this.markAlarms(plot)] },
    };
  }

  markAlarms(plot) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([4 * devicePixelRatio, 4 * devicePixelRatio]);
    for (const { x, harmless } of this.alarms) {
      const left = Math.round(plot.valToPos(x, "x", true));
      if (left < bbox.left || left > bbox.left + bbox.width) continue;
      ctx.strokeStyle = style(harmless ? "--good" : "--bad");
      ctx.beginPath();
      ctx.moveTo(left, bbox.top);
      ctx.lineTo(left, bbox.top + bbox.height);
      ctx.stroke();
    }
    ctx.restore();
  }
}
