// The part of a run that is looked at: the zoom, and the span that is being measured.
import { recallNumbers, remember } from "./state.js";

const SHORTEST = 100;

export class View {
  // `key` begins the names under which the address keeps it.
  constructor({ start, length }, key) {
    Object.assign(this, { first: start, whole: length, key, listeners: [] });
    const span = recallNumbers(`${key}span`, 2);
    this.span = span && span[0] < span[1] ? span : null;
    this.moveTo(...(recallNumbers(`${key}zoom`, 2) ?? [start, length]));
  }

  get isWhole() {
    return this.length >= this.whole;
  }

  // The time that totals are of: the span, or else what is in view. `null` is the whole run.
  get measured() {
    return this.span ?? (this.isWhole ? null : [this.start, this.start + this.length]);
  }

  changed() {
    remember(`${this.key}zoom`, this.isWhole ? null : [this.start, this.length]);
    remember(`${this.key}span`, this.span);
    for (const listener of this.listeners) listener();
  }

  moveTo(start, length) {
    this.length = Math.min(Math.max(length, SHORTEST), this.whole);
    this.start = Math.min(Math.max(start, this.first), this.first + this.whole - this.length);
    this.changed();
  }

  zoom(factor, around = this.start + this.length / 2) {
    const length = Math.min(Math.max(this.length * factor, SHORTEST), this.whole);
    this.moveTo(around - ((around - this.start) * length) / this.length, length);
  }

  // Puts a span in the middle of a view that is `times` as long.
  frame([from, to], times) {
    const length = Math.max((to - from) * times, SHORTEST);
    this.moveTo((from + to - length) / 2, length);
  }

  // Moves no further than it must to show some of a span.
  reveal([from, to]) {
    if (to < this.start || from > this.start + this.length) this.moveTo(from - this.length / 2, this.length);
  }

  measure(span) {
    const inside = span?.map((time) => Math.round(Math.min(Math.max(time, this.first), this.first + this.whole))).sort((one, other) => one - other);
    this.span = inside && inside[0] < inside[1] ? inside : null;
    this.changed();
  }
}
