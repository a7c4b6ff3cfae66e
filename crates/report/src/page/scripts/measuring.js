// What the timeline says of a box, a gap or a span. Each description is a list of lines.
import { BUSY, COUNT, NAME, NODE, RUNNING } from "./boxes.js";
import { counted, duration, moment, number, percent, shareOf } from "./figures.js";
import { VALUE } from "./rows.js";

const LISTED = 3;
const DEEPEST_LAUNCH = 300;
const LISTED_IN_SPAN = 8;
const NOUNS = { markers: "range", calls: "call", queue: "kernel", copies: "copy", gpu: "stretch" };
const PLURALS = { copy: "copies", stretch: "stretches" };

export const nameOf = (run, name) => run.kernels[name]?.short_name ?? run.timeline.names[name - run.kernels.length];

// The kernel that a box is of, if the table has it.
export function kernelOf(run, { kind, boxes }, index) {
  return kind === "queue" && boxes.field(index, NAME) < run.kernels.length ? boxes.field(index, NAME) : null;
}

// Each name's time and boxes in a span, from the most time down.
export function totalsIn(lanes, from, to) {
  const totals = new Map();
  let isRough = false;
  for (const { boxes } of lanes) {
    boxes.each(from, to, (index, share) => {
      if (share === 0) return;
      const name = boxes.field(index, NAME);
      const total = totals.get(name) ?? totals.set(name, { name, time: 0, count: 0 }).get(name);
      total.time += share * boxes.field(index, BUSY);
      total.count += Math.max(Math.round(share * boxes.field(index, COUNT)), 1);
      isRough ||= boxes.field(index, COUNT) > 1;
    });
  }
  const names = [...totals.values()].sort((one, other) => other.time - one.time);
  const sum = (key) => names.reduce((all, total) => all + total[key], 0);
  return { names, time: sum("time"), count: sum("count"), isRough };
}

export class Measurer {
  constructor(run, lanes, stacks, launchStacks) {
    Object.assign(this, { run, lanes, stacks, launchStacks });
  }

  // The digits follow the zoom, and are enough to tell the thing from its neighbour.
  when([from, to], scale) {
    const resolution = Math.min(scale.perPixel, (to - from) / 10, from / 100 || 1);
    return `${duration(to - from)} at ${moment(from, resolution)}`;
  }

  box(row, index, scale) {
    const { boxes, kind } = row;
    const when = this.when([boxes.starts[index], boxes.end(index)], scale);
    if (kind === "series") return [`${row.label}: ${number(boxes.field(index, VALUE))}`, when];
    if (kind === "thread") {
      const running = boxes.field(index, RUNNING);
      const state = { 0: "Off the CPU", 100: "Running" }[running] ?? `Running ${running}% of the time`;
      return [`${state} for ${when}, ${running % 100 ? "mostly in" : "in"}:`, ...this.stacks.linesOf(boxes.field(index, NODE))];
    }
    const [count, name] = [boxes.field(index, COUNT), nameOf(this.run, boxes.field(index, NAME))];
    if (count === 1) return [kind === "gpu" ? `${row.name} is at work` : name, when, ...this.launchedFrom(row.stacks?.[index])];
    const busy = percent(shareOf(boxes.field(index, BUSY), boxes.field(index, 1)));
    const what = `${counted(count, NOUNS[kind], PLURALS[NOUNS[kind]])} combined, ${busy} busy`;
    return [kind === "gpu" ? what : `${what}, mostly ${name}`, when];
  }

  // The node is the work's own, and its callers are the stack.
  launchedFrom(node) {
    return node > 0 ? ["Launched from:", ...this.launchStacks.linesOf(this.launchStacks.callerOf(node), DEEPEST_LAUNCH)] : [];
  }

  thread({ thread }, span) {
    const [on, off] = this.stacks.timeOf(thread, span);
    const lines = [`${thread.label} of ${thread.process}`, thread.command, `${duration(on)} on the CPU, ${duration(off)} off it`];
    if (thread.parent !== null) {
      const start = `Started by ${this.stacks.threads[thread.parent].label} at ${duration(thread.start)}`;
      lines.push(...(thread.spawned_at === null ? [start] : [`${start}, from:`, ...this.stacks.linesOf(thread.spawned_at)]));
    }
    return lines.filter(Boolean);
  }

  // `gap` is a span of `row` that has no box.
  gap(row, gap, scale) {
    const when = this.when(gap, scale);
    if (row.kind === "series" || row.kind === "thread") return ["Nothing was recorded", when];
    const [from, to] = gap;
    const ofGpu = this.lanes.find((lane) => lane.kind === "gpu" && lane.gpu === row.gpu);
    const unwatched = (ofGpu?.unwatched ?? []).some(([start, end]) => start < to && from < end);
    const known = this.run.gpus.find(({ name }) => name === ofGpu?.name)?.gaps?.longest.find((it) => it.start_ns === from);
    const title = unwatched ? "Not recorded, or not selected" : known?.is_startup ? "Gap, likely start-up" : "Gap";
    const processes = new Set(row.kind === "gpu" ? this.lanes.filter((lane) => lane.gpu === row.gpu).map((lane) => lane.process) : [row.process]);
    const cover = this.cover(this.lanes.filter((lane) => lane.kind !== "gpu" && lane !== row && processes.has(lane.process)), gap);
    const counting = this.run.is_serialised && row.gpu !== null && "Counting ran kernels one at a time, so gaps are the profiler's own.";
    return [title, when, ...(counting ? [counting] : cover)];
  }

  // What these lanes, and their processes' threads, had in a gap.
  cover(lanes, [from, to]) {
    const least = (to - from) / 100;
    const list = (title, isWanted) => {
      const notable = totalsIn(lanes.filter(isWanted), from, to).names.filter(({ time }) => time >= least);
      const entry = ({ name, time }) => `${nameOf(this.run, name)} for ${duration(time)}`;
      return notable.length > 0 && `${title}: ${notable.slice(0, LISTED).map(entry).join(", ")}`;
    };
    const lines = [
      list("On the GPU", (lane) => lane.gpu !== null),
      list("In calls", (lane) => lane.kind === "calls" && lane.depth === 0),
      list("In ranges", (lane) => lane.kind === "markers"),
    ];
    const ids = new Set(lanes.map((lane) => lane.process_id));
    for (const [index, thread] of this.stacks.threads.entries()) {
      if (thread.leader !== index || !ids.has(thread.process_id)) continue;
      const [top] = this.stacks.topFunctions(this.stacks.totals([thread], [from, to], "both"), 1);
      lines.push(top && `${thread.label} was mostly in ${top.name}`);
    }
    const hasCalls = this.lanes.some((lane) => lane.kind === "calls");
    const nothing = hasCalls ? "The host was outside the GPU's runtime. --cpu-sample shows where." : "Nothing that was recorded covers it. --runtime-trace and --cpu-sample would show what does.";
    return lines.some(Boolean) ? lines.filter(Boolean) : [nothing];
  }

  span([from, to], scale) {
    const lines = [`Span of ${this.when([from, to], scale)}`];
    const gpus = this.lanes.filter((lane) => lane.kind === "gpu");
    if (gpus.length > 0) {
      const work = totalsIn(gpus, from, to).time / gpus.length;
      const whose = gpus.length > 1 ? `The ${number(gpus.length)} GPUs are on average` : "The GPU is";
      lines.push(`${whose} at work for ${duration(work)} (${percent(shareOf(work, to - from))}), and not for ${duration(to - from - work)}`);
    }
    let isRough = false;
    for (const [kind, most] of [["queue", LISTED_IN_SPAN], ["copies", LISTED], ["calls", LISTED]]) {
      const totals = totalsIn(this.lanes.filter((lane) => lane.kind === kind && (kind !== "calls" || lane.depth === 0)), from, to);
      if (totals.count === 0) continue;
      isRough ||= totals.isRough;
      lines.push(`${counted(totals.count, NOUNS[kind], PLURALS[NOUNS[kind]])}, ${duration(totals.time)} in all:`);
      lines.push(...totals.names.slice(0, most).map(({ name, time, count }) => `  ${nameOf(this.run, name)}: ${duration(time)} in ${number(count)}`));
    }
    return isRough ? [...lines, "Neighbours are combined here, and count for the name that takes the most of them."] : lines;
  }
}
