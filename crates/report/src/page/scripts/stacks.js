// The sampled threads and their call stacks. A node is a function under its callers; node 0 is all.
import { Boxes, NODE, RUNNING, THREAD_FIELDS } from "./boxes.js";

const DEEPEST_IN_TEXT = 12;

export class Stacks {
  constructor(sampled) {
    this.sampled = sampled;
    this.nodeCount = sampled.nodes.length / 2;
    this.threads = sampled.threads.map((thread) => ({ ...thread, boxes: new Boxes(thread.boxes, THREAD_FIELDS) }));
  }

  callerOf(node) {
    return this.sampled.nodes[2 * node];
  }

  functionOf(node) {
    return this.sampled.nodes[2 * node + 1];
  }

  nameOf(node) {
    return this.sampled.functions[this.functionOf(node)] || "all";
  }

  // Its nodes, the outermost first.
  pathOf(node) {
    const path = [];
    for (let at = node; at > 0; at = this.callerOf(at)) path.push(at);
    return path.reverse();
  }

  // The innermost function comes first.
  linesOf(node, most = DEEPEST_IN_TEXT) {
    const names = this.pathOf(node).reverse().map((at) => `  ${this.nameOf(at)}`);
    return names.length > most ? [...names.slice(0, most), "  \u2026"] : names;
  }

  // Calls `add` with each of a thread's nodes, and its own time on and off the CPU. Without a
  // `span`, those are the samples' exact sums. Within one, they are from the thread's boxes.
  eachTime({ sums, boxes }, span, add) {
    if (span === null) {
      for (let at = 0; at < sums.length; at += 3) add(sums[at], sums[at + 1], sums[at + 2]);
      return;
    }
    boxes.each(...span, (index, share) => {
      const [time, running] = [share * boxes.field(index, 1), boxes.field(index, RUNNING) / 100];
      add(boxes.field(index, NODE), time * running, time * (1 - running));
    });
  }

  // A thread's time on the CPU and off it.
  timeOf(thread, span) {
    const time = [0, 0];
    this.eachTime(thread, span, (_, on, off) => {
      time[0] += on;
      time[1] += off;
    });
    return time;
  }

  // For each node, its own time, and with all that it calls: on the CPU, and in all.
  totals(threads, span, sides) {
    const [own, on] = [new Float64Array(this.nodeCount), new Float64Array(this.nodeCount)];
    const add = (node, running, waiting) => {
      const counts = [sides === "off" ? 0 : running, sides === "on" ? 0 : waiting];
      own[node] += counts[0] + counts[1];
      on[node] += counts[0];
    };
    for (const thread of threads) this.eachTime(thread, span, add);
    const all = own.slice();
    for (let node = this.nodeCount - 1; node > 0; node--) {
      all[this.callerOf(node)] += all[node];
      on[this.callerOf(node)] += on[node];
    }
    return { own, on, all };
  }

  // The time under the nodes that `isWanted` picks. One inside another counts once.
  timeUnder({ all }, isWanted) {
    const isInside = new Uint8Array(this.nodeCount);
    let time = 0;
    for (let node = 1; node < this.nodeCount; node++) {
      isInside[node] = isInside[this.callerOf(node)] || isWanted(node);
      if (isInside[node] && !isInside[this.callerOf(node)]) time += all[node];
    }
    return time;
  }

  // The functions with the most time of their own, each with that and with all its time.
  topFunctions(totals, count) {
    const own = new Float64Array(this.sampled.functions.length);
    for (let node = 1; node < this.nodeCount; node++) own[this.functionOf(node)] += totals.own[node];
    const top = [...own.keys()].filter((index) => own[index] > 0).sort((one, other) => own[other] - own[one]);
    const describe = (index) => ({ name: this.sampled.functions[index], own: own[index], all: this.timeUnder(totals, (node) => this.functionOf(node) === index) });
    return top.slice(0, count).map(describe);
  }
}
