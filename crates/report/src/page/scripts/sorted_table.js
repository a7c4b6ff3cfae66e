// A long table that can be searched and sorted, and whose rows open.
import { button, element, fill, hint } from "./dom.js";
import { counted, isKnown, number } from "./figures.js";
import { MEANINGS } from "./glossary.js";
import { recall, recallNumbers, remember } from "./state.js";

const FIRST_ROWS = 25;
const MORE_ROWS = 200;

// `columns` each have a `title`, a `key` to sort by, a `cell`, and may be `wide`: for wide screens
// only. The first names the row. `texts` gives what a search looks in, and `details` what a row
// opens to. `items` come in the order of the column `firstOrder`, from the largest down.
// Those in `firstOpen` are open until the reader opens or closes any.
export class SortedTable {
  constructor({ items, columns, firstOrder, texts, details, firstOpen = [] }) {
    Object.assign(this, { items, columns, firstOrder, texts, details, shown: FIRST_ROWS });
    const [column, sign] = recallNumbers("sort", 2) ?? [];
    this.order = columns[column] ? [column, sign] : [firstOrder, -1];
    this.opened = new Set((recallNumbers("open") ?? firstOpen).filter((index) => items[index]));
    this.search = element("input", { id: "search", type: "search", placeholder: "Search names", "aria-label": "Search kernel names", oninput: () => this.draw() });
    this.search.value = recall("search") ?? "";
    const header = ({ title, wide }, index) => element("th", { scope: "col", class: wide && "wide" }, button(title, () => this.sortBy(index), { title: MEANINGS[title] }));
    this.headers = columns.map(header);
    this.body = element("tbody");
    this.footer = element("div", { class: "tools" });
    const whole = element("table", { class: "sorted" }, element("thead", {}, element("tr", {}, this.headers)), this.body);
    this.elements = [element("div", { class: "tools" }, this.search), whole, this.footer];
    this.draw();
  }

  sortBy(column) {
    const [before, sign] = this.order;
    this.order = [column, column === before ? -sign : column === 0 ? 1 : -1];
    remember("sort", this.order);
    this.draw();
  }

  // The indexes of the items that the search finds, in order. What is unknown comes last.
  found() {
    const wanted = this.search.value.trim().replace(/\u2026$/, "").toLowerCase();
    const [column, sign] = this.order;
    const keys = this.items.map(this.columns[column].key);
    const compare = (one, other) => {
      if (!isKnown(keys[one]) || !isKnown(keys[other])) return isKnown(keys[other]) - isKnown(keys[one]);
      return sign * ((keys[one] > keys[other]) - (keys[one] < keys[other]));
    };
    const matches = (index) => wanted === "" || this.texts(this.items[index]).some((text) => text.toLowerCase().includes(wanted));
    return [...this.items.keys()].filter(matches).sort(compare);
  }

  draw() {
    remember("search", this.search.value);
    const found = this.found();
    const shown = found.filter((index, place) => place < this.shown || this.opened.has(index));
    fill(this.body, shown.map((index) => this.rows(index)));
    this.headers.forEach((header, column) => {
      header.ariaSort = column !== this.order[0] ? null : this.order[1] < 0 ? "descending" : "ascending";
    });
    const showMore = () => {
      const first = found[this.shown];
      this.shown += MORE_ROWS;
      this.draw();
      this.opener(first).focus();
    };
    const count = hint(`Showing ${number(shown.length)} of ${counted(found.length, "kernel")}${found.length < this.items.length ? " that match" : ""}.`);
    count.role = "status";
    fill(this.footer, count, shown.length < found.length && button("Show more", showMore));
  }

  rows(index) {
    const [first, ...others] = this.columns;
    const item = this.items[index];
    const detailsRow = () => element("tr", { class: "opened" }, element("td", { colspan: this.columns.length }, this.details(item, index)));
    const toggle = () => {
      if (this.opened.delete(index)) row.nextSibling.remove();
      else row.after(this.opened.add(index) && detailsRow());
      opener.ariaExpanded = this.opened.has(index);
      remember("open", this.opened.size > 0 ? [...this.opened] : [-1]);
    };
    const opener = button(element("span", {}, first.cell(item, index)), toggle, { class: "opener", "aria-expanded": this.opened.has(index), "data-index": index });
    const cells = others.map(({ cell, wide }) => element("td", { class: wide && "wide" }, cell(item, index)));
    const row = element("tr", { class: "kernel" }, element("th", { scope: "row" }, opener), cells);
    return [row, this.opened.has(index) && detailsRow()];
  }

  opener(index) {
    return this.body.querySelector(`[data-index="${index}"]`);
  }

  // Opens an item's row, wherever it is, and goes there.
  show(index) {
    remember("open", [...this.opened.add(index)]);
    if (!this.found().includes(index)) this.search.value = "";
    this.draw();
    this.opener(index).focus({ preventScroll: true });
    this.opener(index).scrollIntoView();
  }
}
