// The timeline: what is in view and what is picked, and the ways to change that.
import { NAME } from "./boxes.js";
import { AXIS, penOf, scaleOf } from "./canvas.js";
import { themeColours } from "./colours.js";
import { button, element, fill, oncePerFrame } from "./dom.js";
import { duration } from "./figures.js";
import { followKeys, followPointers } from "./gestures.js";
import { kernelOf, Measurer, nameOf } from "./measuring.js";
import { boxPick, neighbour, pickAt } from "./picks.js";
import { rowsOf } from "./rows.js";
import { recallNumbers, remember } from "./state.js";
import { drawTimeline } from "./timeline_drawing.js";

const TALLEST = 480;
const LINES_IN_TIP = 16;
// How many pixels a mouse and a finger may miss a box by.
const [MOUSE_SLACK, FINGER_SLACK] = [2, 10];

export const labelWidth = (width) => Math.min(220, Math.round(0.3 * width));

export class Timeline {
  constructor(run, stacks, view, links) {
    Object.assign(this, { run, stacks, view, links, colours: themeColours(), ...rowsOf(run, stacks) });
    this.measurer = new Measurer(run, this.lanes, stacks, links.launchStacks);
    this.redraw = oncePerFrame(() => this.draw());
    const [row, time, index] = recallNumbers(`${view.key}pick`, 3) ?? [];
    const boxes = this.rows[row]?.boxes;
    this.picked = boxes && (index >= 0 && index < boxes.count ? boxPick(this.rows[row], index) : (time >= 0 && pickAt(this.rows[row], time, 0)) || { row: this.rows[row] });
    const [chosen] = recallNumbers(`${view.key}calls`, 1) ?? [];
    this.chosen = run.kernels[chosen] ? chosen : null;

    this.canvas = element("canvas");
    const tall = Math.min(AXIS + this.height, TALLEST);
    const spacer = element("div", { style: { height: `${AXIS + this.height - tall}px` } });
    const label = "Timeline. The arrow keys pick boxes and gaps, and plus and minus zoom.";
    this.scroller = element("div", { class: "lanes", tabindex: 0, role: "application", "aria-label": label, style: { height: `${tall}px` }, onscroll: this.redraw }, this.canvas, spacer);
    this.range = element("span", { class: "range hint" });
    this.panel = element("div", { class: "picked", role: "status" });
    this.measureButton = button("Measure", () => this.toggleMeasuring(), { "aria-pressed": false, title: "Dragging then selects a span" });
    const zoomButton = (text, name, factor) => button(text, () => this.zoom(factor), { "aria-label": name, title: name });
    const showAll = button("Show all", () => view.moveTo(view.first, view.whole));
    const tools = element("div", { class: "tools" }, zoomButton("+", "Zoom in", 0.5), zoomButton("\u2212", "Zoom out", 2), showAll, this.measureButton, this.range);
    this.elements = [tools, this.scroller, this.panel];

    view.listeners.push(this.redraw);
    new ResizeObserver(this.redraw).observe(this.scroller);
    followPointers(this.canvas, this.pointerActions());
    followKeys(this.scroller, this.keyActions());
  }

  get scale() {
    const width = this.scroller.clientWidth;
    return scaleOf(this.view, labelWidth(width), width);
  }

  toggleMeasuring() {
    this.measureButton.ariaPressed = this.measureButton.ariaPressed !== "true";
  }

  // Zooms around what is picked, if that is in view.
  zoom(factor) {
    const { from, to } = this.scale;
    const span = this.view.span ?? this.picked?.span;
    const middle = span && (span[0] + span[1]) / 2;
    this.view.zoom(factor, span && middle >= from && middle <= to ? middle : undefined);
  }

  pickUnder(x, y, slack) {
    const { scale } = this;
    const down = y - AXIS + this.scroller.scrollTop;
    const row = y > AXIS && this.rows.find((it) => it.y <= down && down < it.y + it.height);
    if (!row?.boxes) return null;
    return (x >= scale.left && pickAt(row, scale.time(x), slack * scale.perPixel)) || { row };
  }

  linesOf({ row, index, span }) {
    if (!span) return row.kind === "thread" ? this.measurer.thread(row, this.view.measured) : [row.name ?? `${row.label} of ${row.group}`];
    return index < 0 ? this.measurer.gap(row, span, this.scale) : this.measurer.box(row, index, this.scale);
  }

  pointerActions() {
    const { view } = this;
    return {
      describe: (x, y) => {
        const pick = this.pickUnder(x, y, MOUSE_SLACK);
        return pick && this.linesOf(pick).slice(0, LINES_IN_TIP);
      },
      click: (x, y, isTouch) => {
        view.measure(null);
        this.pick(this.pickUnder(x, y, isTouch ? FINGER_SLACK : MOUSE_SLACK));
        if (this.picked?.row.kind === "thread") this.links.showThread?.(this.picked.row.index);
      },
      pan: (pixels) => view.moveTo(view.start + pixels * this.scale.perPixel, view.length),
      zoom: (factor, x) => view.zoom(factor, this.scale.time(Math.max(x, this.scale.left))),
      measures: (_, y, event) => y < AXIS || event.shiftKey || this.measureButton.ariaPressed === "true",
      measure: (...ends) => view.measure(ends.map((x) => this.scale.time(Math.max(x, this.scale.left)))),
    };
  }

  keyActions() {
    const { view } = this;
    const pan = (share) => () => view.moveTo(view.start + share * view.length, view.length);
    const step = (direction, extends_) => () => {
      const before = view.span ?? this.picked?.span;
      const next = neighbour(this.picked ?? { row: this.rows.find((row) => row.boxes) }, direction, view);
      if (!next) return;
      view.measure(extends_ && before ? [Math.min(before[0], next.span[0]), Math.max(before[1], next.span[1])] : null);
      this.goTo(next);
    };
    const climb = (direction) => () => {
      const rows = this.rows.filter((row) => row.boxes);
      const row = rows[this.picked ? rows.indexOf(this.picked.row) + direction : 0];
      const span = this.picked?.span;
      if (row) this.goTo((span && pickAt(row, (span[0] + span[1]) / 2, 0)) || { row });
    };
    const open = () => (this.picked?.row.kind === "thread" ? this.links.showThread?.(this.picked.row.index) : this.pickedKernel() !== null && this.links.showKernel?.(this.pickedKernel()));
    const [closer, further] = [() => this.zoom(0.5), () => this.zoom(2)];
    return {
      ArrowLeft: step(-1),
      ArrowRight: step(1),
      "Shift+ArrowLeft": step(-1, true),
      "Shift+ArrowRight": step(1, true),
      ArrowUp: climb(-1),
      ArrowDown: climb(1),
      ...{ "+": closer, "=": closer, w: closer, "-": further, s: further, a: pan(-0.25), d: pan(0.25) },
      0: () => view.moveTo(view.first, view.whole),
      Enter: open,
      Escape: () => this.clear(),
    };
  }

  pick(picked) {
    this.picked = picked;
    remember(`${this.view.key}pick`, picked && [this.rows.indexOf(picked.row), picked.span ? (picked.span[0] + picked.span[1]) / 2 : -1, picked.index ?? -1]);
    this.redraw();
  }

  // Picks something, and brings it into view.
  goTo(picked) {
    const { row, span } = picked;
    this.pick(picked);
    if (span) this.view.reveal(span);
    const { scrollTop, clientHeight } = this.scroller;
    if (row.y < scrollTop || row.y + row.height > scrollTop + clientHeight - AXIS) this.scroller.scrollTop = row.y - (clientHeight - AXIS) / 2;
  }

  choose(kernel) {
    this.chosen = kernel;
    remember(`${this.view.key}calls`, kernel);
    this.redraw();
  }

  clear() {
    this.choose(null);
    this.pick(null);
    this.view.measure(null);
  }

  // Shows a span in a view that is `times` as long, and takes the reader there.
  show(span, times) {
    this.clear();
    this.view.frame(span, times);
    this.scroller.focus({ preventScroll: true });
    this.scroller.scrollIntoView({ block: "center" });
  }

  showGap({ gpu, start_ns: start, length_ns: length }) {
    const span = [start, start + length];
    const row = this.rows.find(({ kind, name }) => kind === "gpu" && name === gpu);
    this.show(span, 1.5);
    if (row) this.goTo({ row, index: -1, span });
  }

  // Marks all of a kernel's calls, and goes to the longest.
  showCalls(kernel) {
    const [lane, index] = this.run.kernels[kernel].longest_call;
    const picked = boxPick(this.lanes[lane], index);
    this.show(picked.span, 20);
    this.choose(kernel);
    this.goTo(picked);
  }

  pickedKernel() {
    return this.picked?.index >= 0 ? kernelOf(this.run, this.picked.row, this.picked.index) : null;
  }

  // The panel is rebuilt only when its text changes, so that its buttons keep the focus.
  describePick() {
    const { view, picked, chosen } = this;
    const lines = view.span ? this.measurer.span(view.span, this.scale) : picked ? this.linesOf(picked) : [];
    if (chosen !== null) lines.push(`The calls of ${nameOf(this.run, chosen)} are marked.`);
    const text = lines.join("\n");
    if (text === this.panelText) return;
    this.panelText = text;
    const kernel = view.span ? null : this.pickedKernel();
    const span = view.span ?? picked?.span;
    const buttons = [
      span && button("Zoom to it", () => view.frame(span, 1.25)),
      kernel !== null && this.links.showKernel && button("Show its row", () => this.links.showKernel(kernel)),
      kernel !== null && kernel !== chosen && button("Mark all its calls", () => this.choose(picked.row.boxes.field(picked.index, NAME))),
      button("Clear", () => this.clear()),
    ];
    fill(this.panel, text ? [element("pre", { tabindex: 0 }, text), element("div", { class: "tools" }, buttons)] : element("span", { class: "faint" }, "Pick a box or a gap, or measure a span."));
  }

  draw() {
    const { run, stacks, view, colours, picked, chosen, scale, scroller } = this;
    if (scroller.clientWidth === 0) return;
    const scene = { run, stacks, colours, picked, chosen, scale, span: view.span, measured: view.measured, scrollTop: scroller.scrollTop };
    drawTimeline(penOf(this.canvas, scroller.clientWidth, scroller.clientHeight), this.rows, scroller.clientHeight, scene);
    this.range.textContent = `${duration(view.length)} of ${duration(view.whole)}`;
    this.describePick();
  }
}
