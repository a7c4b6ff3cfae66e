// A flame graph of stacks. Those of the host's threads also have a flame chart, and a list of the
// functions that take the most time.
import { AXIS, drawAxis, penOf, scaleOf, writeWithin } from "./canvas.js";
import { heat, LABEL_INK, themeColours } from "./colours.js";
import { bar, button, element, fill, hint, oncePerFrame, table } from "./dom.js";
import { duration, figure, moment, percent, shareOf } from "./figures.js";
import { chartFrames, frameBeside, graphFrames, MOST_LEVELS } from "./frames.js";
import { followKeys, followPointers } from "./gestures.js";
import { term } from "./glossary.js";
import { recall, recallNumbers, remember } from "./state.js";
import { labelWidth } from "./timeline.js";

const FRAME = 20;
const TOP_FUNCTIONS = 10;
const FOUND = "#d98be6";

export class Flames {
  constructor(stacks, view, isOfGpu) {
    const key = view.key + (isOfGpu ? "gpu-" : "");
    Object.assign(this, { stacks, view, isOfGpu, key, colours: themeColours(), frames: [], picked: null });
    this.redraw = oncePerFrame(() => this.draw());
    const [focus] = recallNumbers(`${key}frame`, 1) ?? [];
    this.focus = Number.isInteger(focus) && focus > 0 && focus < stacks.nodeCount ? focus : 0;
    this.whose = this.choice("whose", "Process or thread", isOfGpu ? [["all", "All"]] : this.threadOptions());
    this.layout = this.choice("layout", "View", [["graph", "Flame graph"], ["chart", "Flame chart, by time"]]);
    this.sides = this.choice("sides", "Time", [["both", "On and off the CPU"], ["on", "On the CPU"], ["off", "Off the CPU"]]);
    if (isOfGpu) this.sides.value = "on";
    this.wanted = element("input", { name: "find", type: "search", placeholder: "Search functions", "aria-label": "Search functions", oninput: this.redraw });
    this.wanted.value = recall(`${key}find`) ?? "";
    this.canvas = element("canvas");
    const label = `${isOfGpu ? "Launch stacks" : "Stacks"}. The arrow keys pick frames, Enter zooms to one, and Escape zooms out.`;
    this.scroller = element("div", { class: "lanes flames", tabindex: 0, role: "application", "aria-label": label }, this.canvas);
    [this.total, this.panel, this.functions] = [hint(), element("pre", { class: "picked", role: "status" }), element("div", { class: "functions" })];
    this.total.classList.add("flame-total");
    const choices = !isOfGpu && [this.whose, this.layout, this.sides];
    this.elements = [element("div", { class: "tools" }, choices, this.wanted), this.total, this.scroller, this.panel, this.functions];

    view.listeners.push(this.redraw);
    new ResizeObserver(this.redraw).observe(this.scroller);
    followPointers(this.canvas, this.pointerActions());
    const move = (across, down) => () => this.pick((this.picked ? frameBeside(this.frames, this.picked, across, down) : this.frames[0]) ?? this.picked);
    const arrows = { ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1) };
    followKeys(this.scroller, { ...arrows, Enter: () => this.open(this.picked), Escape: () => this.zoomTo(0) });
  }

  choice(name, label, options) {
    const key = this.key + name;
    const onchange = () => {
      remember(key, select.selectedIndex > 0 ? select.value : null);
      this.zoomTo(0);
    };
    const select = element("select", { name, "aria-label": label, onchange }, options.map(([value, text]) => new Option(text, value)));
    if (options.some(([value]) => value === recall(key))) select.value = recall(key);
    return select;
  }

  threadOptions() {
    const { threads } = this.stacks;
    const own = (thread, row) => [`thread ${row}`, `\u2003${thread.label}, ${duration(this.stacks.timeOf(thread, null)[0])} on the CPU`];
    const ofProcess = (first, leader) => [[`process ${leader}`, first.process], ...threads.flatMap((thread, row) => (thread.leader === leader ? [own(thread, row)] : []))];
    return [["all", "All threads"], ...threads.flatMap((first, row) => (first.leader === row ? ofProcess(first, row) : []))];
  }

  showThread(row) {
    this.whose.value = `thread ${row}`;
    this.whose.dispatchEvent(new Event("change"));
  }

  get isChart() {
    return this.layout.value === "chart";
  }

  get scale() {
    return scaleOf(this.view, labelWidth(this.scroller.clientWidth), this.scroller.clientWidth);
  }

  pointerActions() {
    const frameAt = (x, y) => {
      const level = Math.floor((y - AXIS * this.isChart) / FRAME);
      return this.frames.find((frame) => !frame.label && frame.level === level && frame.left <= x && x <= frame.left + frame.size);
    };
    return {
      describe: (x, y) => frameAt(x, y) && this.linesOf(frameAt(x, y)),
      click: (x, y) => (this.isChart ? this.pick(frameAt(x, y)) : this.open(frameAt(x, y))),
      pan: (pixels) => this.isChart && this.view.moveTo(this.view.start + pixels * this.scale.perPixel, this.view.length),
      zoom: (factor, x) => this.isChart && this.view.zoom(factor, this.scale.time(x)),
    };
  }

  linesOf({ node, span }) {
    const name = this.stacks.nameOf(node);
    if (span) return [name, `${duration(span[1] - span[0])} at ${moment(span[0], this.scale.perPixel)}`];
    const { own, on, all } = this.totals;
    if (this.isOfGpu) return [name, `${duration(all[node])} of GPU time (${percent(shareOf(all[node], all[0]))})`];
    const sides = `${duration(on[node])} on the CPU, ${duration(Math.max(all[node] - on[node], 0))} off it`;
    return [name, `${duration(all[node])} (${percent(shareOf(all[node], all[0]))}), ${duration(own[node])} of it self time`, sides];
  }

  pick(frame) {
    this.picked = frame;
    if (frame) this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, (frame.level + 3) * FRAME - this.scroller.clientHeight), frame.level * FRAME);
    this.redraw();
  }

  open(frame) {
    if (frame?.span) this.view.frame(frame.span, 1.25);
    else if (frame) this.zoomTo(frame.node);
    this.picked = frame;
  }

  zoomTo(node) {
    this.focus = node;
    remember(`${this.key}frame`, node || null);
    this.redraw();
  }

  draw() {
    const { stacks, scale, isChart, colours } = this;
    if (scale.right === 0) return;
    const [kind, row] = this.whose.value.split(" ");
    const threads = stacks.threads.filter((thread, index) => kind === "all" || (kind === "process" ? thread.leader : index) === Number(row));
    this.totals = stacks.totals(threads, this.view.measured, this.sides.value);
    const focus = isChart || this.totals.all[this.focus] === 0 ? 0 : this.focus;
    const all = isChart ? chartFrames(stacks, threads, this.sides.value, scale) : graphFrames(stacks, this.totals, focus, scale.right);
    this.frames = all.filter((frame) => frame.level < MOST_LEVELS);
    this.picked = this.picked && this.frames.find((frame) => frame.node === this.picked.node && frame.span?.[0] === this.picked.span?.[0]);
    const wanted = this.wanted.value.toLowerCase();
    const matches = stacks.sampled.functions.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
    const isFound = (node) => matches[stacks.functionOf(node)];
    remember(`${this.key}find`, this.wanted.value);

    const pen = penOf(this.canvas, scale.right, AXIS * isChart + FRAME * (1 + this.frames.reduce((most, frame) => Math.max(most, frame.level), 2)));
    if (isChart) drawAxis(pen, scale, colours);
    for (const frame of this.frames) {
      const { node, label, level, left, size, runs } = frame;
      const y = AXIS * isChart + level * FRAME;
      for (const [from, share, side] of label ? [] : [[0, runs, 1], [runs, 1 - runs, 0]]) {
        pen.fillStyle = isFound(node) ? FOUND : heat(side, (7 * stacks.functionOf(node)) % 20);
        pen.fillRect(left + from * size, y, share * (size > 3 ? size - 1 : size), FRAME - 1);
      }
      Object.assign(pen, { fillStyle: label ? colours.ink : LABEL_INK, strokeStyle: colours.ink, lineWidth: 2 });
      writeWithin(pen, label ?? stacks.nameOf(node), left + 3, y + FRAME / 2, size - 6);
      if (frame === this.picked) pen.strokeRect(left + 1, y + 1, Math.max(size - 2, 1), FRAME - 3);
    }
    this.describe(focus, wanted && stacks.timeUnder(this.totals, isFound), all.length > this.frames.length);
  }

  describe(focus, foundTime, isCut) {
    const { all } = this.totals;
    const where = this.view.span ? "the timeline's span" : this.view.isWhole ? "the whole run" : "the timeline's view";
    const matches = foundTime === "" ? "" : `; ${percent(shareOf(foundTime, all[0]))} matches`;
    const cut = isCut ? ` Only the first ${MOST_LEVELS} levels are drawn.` : "";
    this.total.textContent = `${duration(all[focus])} in ${where}${matches}.${cut}`;
    const text = this.picked ? this.linesOf(this.picked).join("\n") : "Pick a frame to zoom in, and one above it to zoom out.";
    if (text !== this.panel.textContent) this.panel.textContent = text;

    if (this.isOfGpu) return;
    const top = this.stacks.topFunctions(this.totals, TOP_FUNCTIONS);
    if (JSON.stringify(top) === this.listed) return;
    this.listed = JSON.stringify(top);
    const search = (name) => () => {
      this.wanted.value = name;
      this.redraw();
    };
    const row = ({ name, own, all: time }) => [
      button(name, search(name), { class: "link", title: "Mark it in the graph" }),
      figure(duration, own),
      [element("span", { class: "wide" }, bar(own / all[0], "var(--compute)")), figure(percent, shareOf(own, all[0]))],
      figure(duration, time),
    ];
    fill(this.functions, top.length > 0 && table("Top functions", ["Function", term("Self time"), "Share", "With its calls"], top.map(row)));
  }
}
