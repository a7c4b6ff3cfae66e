// The way of a kernel's data, from the compute units to memory, with the bytes of one call.
import { framed } from "./charts.js";
import { element } from "./dom.js";
import { byteRate, bytes, figure, isKnown, number, percent, shareOf } from "./figures.js";
import { term } from "./glossary.js";

const ifKnown = (value, ...words) => isKnown(value) && element("span", {}, words);

const place = (word, label, ...facts) => element("div", { class: "place" }, term(word, label), facts);

const hits = ({ hit_percent }) => ifKnown(hit_percent, figure(percent, hit_percent), " hit");

function flow(arrow, level, words = "") {
  if (!isKnown(level.bytes)) return element("div", { class: "flow faint" }, `${arrow} not counted`);
  const share = isKnown(level.gb_per_s) && isKnown(level.peak_gb_per_s) ? shareOf(level.gb_per_s, level.peak_gb_per_s) : null;
  const rate = ifKnown(level.gb_per_s, figure(byteRate, level.gb_per_s), ifKnown(share, ", ", figure(percent, share), " of peak"));
  return element("div", { class: "flow" }, element("span", {}, `${arrow} ${words}`, figure(bytes, level.bytes)), rate);
}

export function memoryChart(figures) {
  const { lds, l1, l1_to_l2, l2, memory_read, memory_written, lds_conflict_percent: conflicts, memory_latency_cycles: latency } = figures;
  if (![lds, l1, l1_to_l2, memory_read, memory_written].some((level) => isKnown(level.bytes)) && !isKnown(l2.hit_percent)) return null;
  const pair = (...two) => element("div", { class: "two" }, two);
  const picture = element(
    "div",
    { class: "memory-chart" },
    place("Compute unit", "Compute units"),
    pair(flow("\u2195", lds, "up to "), flow("\u2195", l1, "up to ")),
    pair(place("LDS", "LDS", ifKnown(conflicts, figure(percent, conflicts), " conflicts")), place("L1", "L1 cache", hits(l1))),
    pair(element("div"), flow("\u2195", l1_to_l2)),
    place("L2", "L2 cache", hits(l2)),
    pair(flow("\u2191", memory_read, "read "), flow("\u2193", memory_written, "written ")),
    place("Memory", "Memory", ifKnown(latency, figure(number, latency), " cycles for a read")),
  );
  return framed(picture, "The bytes of one call. A high ", term("Hit rate", "hit rate"), " keeps them from going further down.");
}
