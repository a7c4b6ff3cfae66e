// The frames of a flame graph, by total time, and of a flame chart, in the order of time. Each has
// a `node`, a `level` from the top, a `left` and a `size` in pixels, and the share that it `runs`.
import { NODE, RUNNING } from "./boxes.js";

export const MOST_LEVELS = 300;

// The graph is zoomed to the node `focus`.
export function graphFrames(stacks, { on, all }, focus, width) {
  if (all[0] === 0) return [];
  const callees = new Map();
  for (let node = 1; node < all.length; node++) {
    if (all[node] * width < all[focus] / 2) continue;
    if (!callees.has(stacks.callerOf(node))) callees.set(stacks.callerOf(node), []);
    callees.get(stacks.callerOf(node)).push(node);
  }
  const frameOf = (node, level, left, size) => ({ node, level, left, size, runs: on[node] / all[node] });
  const frames = [0, ...stacks.pathOf(focus)].map((node, level) => frameOf(node, level, 0, width));
  for (let at = frames.length - 1; at < frames.length; at++) {
    let { left } = frames[at];
    for (const node of (callees.get(frames[at].node) ?? []).sort((one, other) => all[other] - all[one])) {
      frames.push(frameOf(node, frames[at].level + 1, left, (width * all[node]) / all[focus]));
      left += frames.at(-1).size;
    }
  }
  return frames;
}

// These frames also have a `span`. Each thread begins with one that has only a `label`.
export function chartFrames(stacks, threads, sides, scale) {
  const frames = [];
  let top = 0;
  for (const { boxes, label } of threads) {
    const open = [];
    let levels = 1;
    boxes.each(scale.from, scale.to, (index) => {
      const [start, end, runs] = [boxes.starts[index], boxes.end(index), boxes.field(index, RUNNING) / 100];
      // Each pixel shows the box at its middle.
      const [left, right] = [Math.round(scale.x(start)), Math.round(scale.x(end))];
      if (right === left || runs === { on: 0, off: 1 }[sides]) return;
      const path = stacks.pathOf(boxes.field(index, NODE));
      open.length = Math.min(open.length, path.length);
      levels = Math.max(levels, path.length);
      path.forEach((node, level) => {
        const frame = open[level];
        if (frame?.node !== node || left > frame.left + frame.size || frame.runs !== runs) {
          open[level] = { node, level: top + level, left, runs, span: [start, end] };
          frames.push(open[level]);
        }
        open[level].size = right - open[level].left;
        open[level].span[1] = end;
      });
    });
    frames.push({ label, level: top, left: 0, size: scale.left });
    top += levels + 1;
    if (top > MOST_LEVELS) break;
  }
  return frames;
}

// The frame that an arrow key leads to: along the level, or to the widest that touches it above or
// below.
export function frameBeside(frames, from, across, down) {
  const level = frames.filter((frame) => !frame.label && frame.level === from.level + down).sort((one, other) => one.left - other.left);
  if (across !== 0) return level[level.indexOf(from) + across];
  const overlap = (frame) => Math.min(frame.left + frame.size, from.left + from.size) - Math.max(frame.left, from.left);
  return level.filter((frame) => overlap(frame) > 0.01).sort((one, other) => overlap(other) - overlap(one))[0];
}
