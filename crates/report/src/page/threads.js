// The sampled threads and their stacks, as the timeline and the flame graphs need them.
const { sampled } = data;
const THREAD_FIELDS = 4;
const callerOf = (node) => sampled.nodes[2 * node];
const functionOf = (node) => sampled.functions[sampled.nodes[2 * node + 1]];

// Its nodes, the outermost first.
function pathOf(node) {
  const path = [];
  for (let at = node; at > 0; at = callerOf(at)) path.push(at);
  return path.reverse();
}

function stackText(node) {
  const names = pathOf(node).reverse().map(functionOf);
  return [...names.slice(0, 12), ...(names.length > 12 ? ["\u2026"] : [])].map((name) => `  ${name}`).join("\n");
}

// From blue, off the CPU, to orange, on it.
const heat = (running, shade = 0) => `rgb(${[[140, 245], [180, 160], [235, 85]].map(([off, on]) => off + (on - off) * running - shade).join(" ")})`;

for (const thread of sampled.threads) {
  for (let at = THREAD_FIELDS; at < thread.boxes.length; at += THREAD_FIELDS) thread.boxes[at] += thread.boxes[at - THREAD_FIELDS];
}

function describeThread(thread) {
  const [on, off] = [1, 2].map((side) => thread.sums.reduce((total, time, at) => total + (at % 3 === side ? time : 0), 0));
  const lines = [`${thread.label} of ${thread.process}`, thread.command, `${duration(on)} on the CPU, ${duration(off)} off it`];
  if (thread.parent !== null) {
    const from = thread.spawned_at === null ? "" : `, from:\n${stackText(thread.spawned_at)}`;
    lines.push(`Started by ${sampled.threads[thread.parent].label} at ${duration(thread.start, 3)}${from}`);
  }
  return lines.filter(Boolean).join("\n");
}

// The box that has most of the time between the two.
function describeStretch({ boxes }, from, to) {
  let [chosen, most] = [-1, 0];
  for (let at = 0; at < boxes.length && boxes[at] <= to; at += THREAD_FIELDS) {
    const overlap = Math.min(boxes[at] + boxes[at + 1], to) - Math.max(boxes[at], from);
    if (overlap > most) [chosen, most] = [at, overlap];
  }
  if (chosen < 0) return;
  const [start, length, node, running] = boxes.slice(chosen, chosen + THREAD_FIELDS);
  const state = { 0: "Off the CPU", 100: "Running" }[running];
  const when = `for ${duration(length, 2)} at ${duration(start, 3)}`;
  return `${state ? `${state} ${when}, in` : `Running ${running}% of the time ${when}, mostly in`}:\n${stackText(node)}`;
}
