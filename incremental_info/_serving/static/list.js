import { byId, count, element, fill } from "./text.js";

const FIRST_ROWS = 6;
const MORE_ROWS = 300;
// Rows change places this seldom, and never under the reader's hand.
const STILL_MILLISECONDS = 5000;
const collator = new Intl.Collator("en", { numeric: true });

// A table with the worst first, which can be searched and sorted, and whose rows open for detail.
// A column has a title, a `cell` to draw, and a `key` by which it sorts, worst first.
// If that puts its lowest values first, `startsLow` says so.
export class List {
  limit = FIRST_ROWS;
  opened = new Set();
  lines = new Map();
  order = [];
  orderedAt = -Infinity;

  constructor(id, { noun, nouns, columns, sortBy, isAside = () => false, detail, onOpen }) {
    Object.assign(this, { nouns, isAside, detail, onOpen, sortBy, box: byId(id), direction: 1 });
    this.columns = [{ title: noun }, ...columns];
    this.search = element("input", [], { type: "search", placeholder: `Find a ${noun}`, ariaLabel: `Find a ${noun}`, oninput: () => this.rearrange() });
    this.headings = this.columns.map(({ title, isText }, place) => element("th",
      element("button", title, { className: "sort", onclick: () => this.sort(place) }), { scope: "col", className: place && !isText ? "number" : "" }));
    this.body = element("tbody");
    this.more = element("button", "", { className: "link", onclick: () => this.showMore() });
    this.note = element("span", "", { className: "muted" });
    const table = element("table", [element("thead", element("tr", this.headings)), this.body]);
    this.box.append(this.search, table, element("p", [this.note, " ", this.more], { className: "note" }));
  }

  sort(place) {
    this.direction = place === this.sortBy ? -this.direction : 1;
    this.sortBy = place;
    this.rearrange();
  }

  showMore() {
    this.limit = this.limit < this.order.length ? this.limit + MORE_ROWS : FIRST_ROWS;
    this.rearrange();
  }

  rearrange() {
    const wanted = this.search.value.trim().toLowerCase();
    const { key } = this.columns[this.sortBy];
    const byName = (a, b) => collator.compare(a.name, b.name);
    const compare = key ? (a, b) => this.isAside(a) - this.isAside(b) || this.direction * (key(b) - key(a)) || byName(a, b) : (a, b) => this.direction * byName(a, b);
    this.order = this.data.rows.filter((row) => row.name.toLowerCase().includes(wanted)).sort(compare).map((row) => row.name);
    this.orderedAt = performance.now();
    this.draw();
  }

  show(data) {
    const isNewSet = data.rows.length !== this.data?.rows.length;
    // Another period has another order.
    if (this.period !== document.querySelector(".period").textContent) this.orderedAt = -Infinity;
    this.period = document.querySelector(".period").textContent;
    this.data = data;
    clearTimeout(this.timer);
    const isInUse = this.body.contains(document.activeElement) && document.activeElement.matches(":focus-visible");
    const wait = this.orderedAt + STILL_MILLISECONDS - performance.now();
    if (!isInUse && (wait <= 0 || (isNewSet && this.order.length < FIRST_ROWS))) return this.rearrange();
    this.timer = setTimeout(() => this.show(this.data), Math.max(wait, 1000));
    this.draw();
  }

  lineOf(name) {
    if (!this.lines.has(name)) {
      const button = element("button", name, { className: "opener", onclick: () => this.toggle(name) });
      const cells = this.columns.slice(1).map(({ isText }) => element("td", [], { className: isText ? "" : "number" }));
      const detail = element("td", [], { colSpan: this.columns.length });
      const nodes = [element("tr", [element("th", button, { scope: "row" }), ...cells]), element("tr", detail, { className: "detail" })];
      this.lines.set(name, { button, cells, detail, nodes });
    }
    return this.lines.get(name);
  }

  toggle(name) {
    if (!this.opened.delete(name)) this.opened.add(name);
    this.onOpen?.(this.data.rows.find((row) => row.name === name), this.opened.has(name));
    this.draw();
  }

  draw() {
    const rows = new Map(this.data.rows.map((row) => [row.name, row]));
    const names = this.order.filter((name) => rows.has(name)).filter((name, place) => place < this.limit || this.opened.has(name));
    for (const [name, { nodes }] of this.lines) {
      if (names.includes(name)) continue;
      nodes.forEach((node) => node.remove());
      this.lines.delete(name);
    }
    names.forEach((name, place) => {
      const [row, { button, cells, detail, nodes }, isOpen] = [rows.get(name), this.lineOf(name), this.opened.has(name)];
      cells.forEach((cell, n) => fill(cell, row, () => [this.columns[n + 1].cell(row)].flat()));
      button.ariaExpanded = isOpen;
      nodes[1].hidden = !isOpen;
      if (isOpen) fill(detail, row, () => this.detail(row).filter(Boolean).map((line) => element("p", line)));
      nodes.forEach((node, n) => this.body.children[2 * place + n] === node || this.body.insertBefore(node, this.body.children[2 * place + n] ?? null));
    });
    this.headings.forEach((heading, place) => {
      const rises = !place || Boolean(this.columns[place].startsLow?.());
      heading.ariaSort = place === this.sortBy ? (this.direction > 0 === rises ? "ascending" : "descending") : null;
    });
    const { count: all, rows: { length: listed } } = this.data;
    this.search.hidden = all <= FIRST_ROWS && !this.search.value;
    const onlyWorst = listed < all ? `; only the worst ${count(listed)} are listed` : "";
    fill(this.note, !names.length ? `No ${this.nouns}${all ? " match" : " now"}.` : all > FIRST_ROWS ? `${count(names.length)} of ${count(all)} ${this.nouns}${onlyWorst}.` : "");
    this.more.hidden = this.order.length <= FIRST_ROWS;
    fill(this.more, this.limit < this.order.length ? (this.order.length > this.limit + MORE_ROWS ? "Show more" : "Show all") : "Show fewer");
  }
}
