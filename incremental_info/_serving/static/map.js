import { byId, element, fill, percent, shortNames, weight } from "./text.js";

const canvas = byId("map");
const KEYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
// Phones refuse a larger canvas.
const MOST_PIXELS = 4e6;
const SHARE_TO_REORDER = 0.03;
let map = { rows: [], columns: [], cells: [] };
// The clusters keep the order in which they were first drawn, and the chosen cell goes by name.
let order = [];
let mainClasses = new Map();
let chosen = null;
let size = [0, 0];

const sum = (values) => values.reduce((total, each) => total + each, 0);

function showReadout() {
  const [row, column] = chosen ? [map.rows.indexOf(chosen[0]), map.columns.indexOf(chosen[1])] : [-1, -1];
  if (row < 0 || column < 0) return fill(byId("map-readout"), map.rows.length ? "Tap a cell, or use the arrow keys." : "There are no rows.");
  const cell = map.cells[row][column];
  const [ofClass, ofCluster] = [map.cells[row], map.cells.map((each) => each[column])].map((line) => percent(cell / sum(line)));
  fill(byId("map-readout"), [...chosen, cell, ofClass, ofCluster], () => [
    "Class ", element("b", chosen[0]), " in cluster ", element("b", chosen[1]), `: ${weight(cell)} rows, ${ofClass} of the class and ${ofCluster} of the cluster.`,
  ]);
}

function draw() {
  const height = map.rows.length > 25 ? 13 : 26;
  const room = byId("map-scroll").clientWidth;
  const width = Math.max(13, Math.min(70, Math.floor(room / Math.max(1, order.length))));
  size = [width, height];
  const scale = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (width * order.length * height * map.rows.length)));
  Object.assign(canvas, { width: width * order.length * scale, height: height * map.rows.length * scale });
  canvas.style.height = `${height * map.rows.length}px`;
  canvas.style.width = `${width * order.length}px`;
  byId("map-box").style.cssText = `--width: ${width}px; --height: ${height}px`;
  const [ctx, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
  const places = order.map((name) => map.columns.indexOf(name));
  ctx.scale(scale, scale);
  ctx.fillStyle = style.getPropertyValue("--heat");
  map.cells.forEach((cells, row) => {
    const total = sum(cells);
    places.forEach((place, column) => {
      if (!cells[place]) return;
      ctx.globalAlpha = 0.05 + 0.95 * Math.sqrt(cells[place] / total);
      ctx.fillRect(column * width, row * height, width - (width > 8), height - 1);
    });
  });
  if (chosen) {
    Object.assign(ctx, { globalAlpha: 1, lineWidth: 2, strokeStyle: style.color });
    ctx.strokeRect(order.indexOf(chosen[1]) * width, map.rows.indexOf(chosen[0]) * height, width, height);
  }
  const labels = (names) => names.map((name) => element("div", name));
  fill(byId("map-rows"), shortNames(map.rows, innerWidth < 600 ? 15 : 31), labels);
  fill(byId("map-columns"), shortNames(order, 21), labels);
  fill(byId("map-hint"), width * order.length > room ? "Scroll sideways for more clusters." : "");
  showReadout();
}

function choose(row, column) {
  const within = (place, names) => names[Math.max(0, Math.min(place, names.length - 1))];
  chosen = map.rows.length ? [within(row, map.rows), within(column, order)] : null;
  draw();
}

// The order changes only once clusters with a fair share of the rows have another main class, as after a renumbering.
function updateOrder() {
  const columns = map.columns.map((name, place) => ({ name, cells: map.cells.map((cells) => cells[place]) }));
  const mainOf = ({ cells }) => map.rows[cells.indexOf(Math.max(...cells))];
  const weightOf = (some) => sum(some.map(({ cells }) => sum(cells)));
  if (order.length && weightOf(columns.filter((each) => mainClasses.get(each.name) !== mainOf(each))) <= SHARE_TO_REORDER * weightOf(columns)) {
    order = [...new Set([...order.filter((name) => map.columns.includes(name)), ...map.columns])];
    return;
  }
  order = map.columns;
  mainClasses = new Map(columns.map((each) => [each.name, mainOf(each)]));
}

export function showMap(latest) {
  map = latest;
  updateOrder();
  if (byId("map-card").open) draw();
}

canvas.onclick = ({ offsetX, offsetY }) => choose(Math.floor(offsetY / size[1]), Math.floor(offsetX / size[0]));
canvas.onkeydown = (event) => {
  if (!KEYS[event.key]) return;
  event.preventDefault();
  const [down, right] = KEYS[event.key];
  chosen ? choose(map.rows.indexOf(chosen[0]) + down, order.indexOf(chosen[1]) + right) : choose(0, 0);
  byId("map-scroll").scrollLeft = order.indexOf(chosen?.[1]) * size[0] - byId("map-scroll").clientWidth / 2;
};
byId("map-card").addEventListener("toggle", () => {
  order = [];
  showMap(map);
});
addEventListener("resize", () => showMap(map));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => showMap(map));
