// The flame graph, by total time, and the flame chart, in the order of time. Callers are above what they call.
const [FRAME, MOST_LEVELS] = [17, 900];
const [flame, whose, sides, layout, wanted] = ["flame", "whose", "sides", "order", "find"].map(byId);
// What is drawn, and the node that the graph is zoomed to.
let frames = [];
let focus = 0;

function chosenThreads() {
  const [kind, row] = whose.value.split(" ");
  return sampled.threads.filter((thread, index) => kind === "all" || (kind === "process" ? thread.leader : index) === Number(row));
}

const isFound = (node) => wanted.value !== "" && functionOf(node).toLowerCase().includes(wanted.value.toLowerCase());

// Each node's time on and off the CPU, with that of all it calls.
function totalsOf(threads) {
  const [on, off] = [0, 1].map(() => new Float64Array(sampled.nodes.length / 2));
  for (const { sums } of threads) {
    for (let at = 0; at < sums.length; at += 3) {
      if (sides.value !== "off") on[sums[at]] += sums[at + 1];
      if (sides.value !== "on") off[sums[at]] += sums[at + 2];
    }
  }
  for (let node = on.length - 1; node > 0; node--) {
    on[callerOf(node)] += on[node];
    off[callerOf(node)] += off[node];
  }
  return { on, off, all: on.map((time, node) => time + off[node]) };
}

function graphFrames({ on, off, all }, width) {
  const callees = new Map();
  for (let node = 1; node < all.length; node++) {
    if (all[node] === 0) continue;
    if (!callees.has(callerOf(node))) callees.set(callerOf(node), []);
    callees.get(callerOf(node)).push(node);
  }
  const frameOf = (node, level, left, size) => {
    const times = `${duration(all[node])} (${((100 * all[node]) / all[0]).toFixed(1)}%): ${duration(on[node])} on the CPU, ${duration(off[node])} off it`;
    return { node, level, left, size, running: on[node] / all[node], times };
  };
  if (all[focus] === 0) focus = 0;
  const made = all[0] === 0 ? [] : [0, ...pathOf(focus)].map((node, level) => frameOf(node, level, 0, width));
  for (let at = made.length - 1; at >= 0 && at < made.length; at++) {
    let { left } = made[at];
    for (const node of (callees.get(made[at].node) ?? []).sort((one, other) => all[other] - all[one])) {
      const size = (width * all[node]) / all[focus];
      if (size >= 0.5) made.push(frameOf(node, made[at].level + 1, left, size));
      left += size;
    }
  }
  return made;
}

function chartFrames(threads) {
  const made = [];
  let top = 0;
  for (const { boxes, label } of threads) {
    const open = [];
    let levels = 1;
    for (let at = 0; at < boxes.length && boxes[at] < view.start + view.length; at += THREAD_FIELDS) {
      const [start, length, leaf, percent] = boxes.slice(at, at + THREAD_FIELDS);
      // Each pixel shows the box at its middle.
      const [left, right] = [Math.round(xOf(start)), Math.round(xOf(start + length))];
      if (right === left || percent === { on: 0, off: 100 }[sides.value]) continue;
      const path = pathOf(leaf);
      open.length = Math.min(open.length, path.length);
      levels = Math.max(levels, path.length);
      path.forEach((node, level) => {
        const frame = open[level];
        if (frame?.node !== node || left > frame.left + frame.size || frame.running !== percent / 100) {
          open[level] = { node, level: top + level, left, start, running: percent / 100 };
          made.push(open[level]);
        }
        open[level].size = right - open[level].left;
        open[level].times = `${duration(start + length - open[level].start, 2)} at ${duration(open[level].start, 3)}`;
      });
    }
    made.push({ label, level: top, left: 0, size: LABELS });
    top += levels + 1;
    if (top > MOST_LEVELS) break;
  }
  return made;
}

function drawFlames() {
  const [threads, isChart] = [chosenThreads(), layout.value === "chart"];
  const [width, totals] = [flame.parentNode.clientWidth, totalsOf(threads)];
  frames = (isChart ? chartFrames(threads) : graphFrames(totals, width)).filter((frame) => frame.level < MOST_LEVELS);
  const pen = penOf(flame, width, AXIS * isChart + FRAME * (1 + frames.reduce((most, frame) => Math.max(most, frame.level), 2)));
  if (isChart) drawAxis(pen);
  for (const { node, label, level, left, size, running } of frames) {
    const y = AXIS * isChart + level * FRAME;
    const shade = label ? 0 : hueOf(functionOf(node)) % 20;
    for (const [from, share, colour] of label ? [] : [[0, running, heat(1, shade)], [running, 1 - running, heat(0, shade)]]) {
      pen.fillStyle = isFound(node) ? "#d16ee0" : colour;
      pen.fillRect(left + from * size, y, share * (size > 3 ? size - 1 : size), FRAME - 1);
    }
    pen.fillStyle = "#10151c";
    if (size > 30) pen.fillText((label ?? (functionOf(node) || "all")).slice(0, (size - 6) / 6.8), left + 3, y + FRAME / 2);
  }
  // A match inside another counts once.
  const isInside = [false];
  let found = 0;
  for (let node = 1; node < totals.all.length; node++) {
    isInside[node] = isInside[callerOf(node)] || isFound(node);
    if (isInside[node] && !isInside[callerOf(node)]) found += totals.all[node];
  }
  const matches = wanted.value === "" ? "" : `; ${((100 * found) / Math.max(totals.all[0], 1)).toFixed(1)}% matches`;
  byId("flame-total").textContent = `${duration(totals.all[isChart ? 0 : focus])}${matches}`;
}

function frameAt({ offsetX, offsetY }) {
  const level = Math.floor((offsetY - AXIS * (layout.value === "chart")) / FRAME);
  return frames.find((frame) => !frame.label && frame.level === level && frame.left <= offsetX && offsetX <= frame.left + frame.size);
}

function describeFrame(event) {
  const frame = frameAt(event);
  return frame && `${functionOf(frame.node) || "all"}\n${frame.times}`;
}

function redrawFromTop() {
  focus = 0;
  followPointer(flame, describeFrame);
  if (layout.value === "graph") Object.assign(flame, { ondblclick: null, onwheel: null, onmousemove: (event) => showTip(event, describeFrame(event)) });
  drawFlames();
}

byId("host-section").hidden = sampled.threads.length === 0;
if (sampled.threads.length > 0) {
  whose.append(new Option("All threads", "all"));
  sampled.threads.forEach((first, row) => {
    if (first.leader !== row) return;
    whose.append(new Option(first.process, `process ${row}`));
    for (const [index, thread] of sampled.threads.entries()) {
      if (thread.leader === row) whose.append(new Option(`\u2003${thread.label}`, `thread ${index}`));
    }
  });
  for (const choice of [whose, sides, layout]) choice.onchange = redrawFromTop;
  wanted.oninput = drawFlames;
  flame.onclick = (event) => {
    focus = frameAt(event)?.node ?? focus;
    drawFlames();
  };
  pickers.push((row) => {
    whose.value = `thread ${row}`;
    redrawFromTop();
  });
  viewers.push(() => layout.value === "chart" && drawFlames());
  addEventListener("resize", drawFlames);
  byId("timeline-hint").append(" Point at a thread's name for where it was started; click it for its stacks.");
  if (sampled.is_aggregated) byId("flame-hint").append(" There is too much to show: small stacks count for their callers, and neighbours are combined.");
  if (sampled.threads_left_out > 0) byId("flame-hint").append(` The ${figure(sampled.threads_left_out)} least busy threads are left out.`);
  redrawFromTop();
}
