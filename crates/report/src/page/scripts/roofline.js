// A kernel's place under the roofs of arithmetic and of each level of memory.
import { chart, framed, thinned } from "./charts.js";
import { swatch } from "./colours.js";
import { element, shape } from "./dom.js";
import { amountOf, figure, flopRate, isKnown, number, percent, shareOf } from "./figures.js";
import { term } from "./glossary.js";

const LEVELS = { memory: ["memory", "var(--copies)"], l2: ["L2", "var(--compute)"], l1: ["L1", "var(--communication)"], lds: ["the LDS", "var(--startup)"] };

// The powers of ten around some values.
function decades(values) {
  const [least, most] = [Math.floor(Math.log10(Math.min(...values) / 1.5)), Math.ceil(Math.log10(Math.max(...values) * 1.5))];
  const ticks = Array.from({ length: most - least + 1 }, (_, index) => 10 ** (least + index));
  return { range: [ticks[0], ticks.at(-1)], logarithmic: true, ticks: thinned(ticks, 5) };
}

export function roofline({ gflops_per_s: reached, roof, roof_gflops_per_s: top, is_measured, levels }) {
  const known = levels.filter((level) => isKnown(level.roof_gb_per_s));
  if (!isKnown(reached) || !isKnown(top) || known.length === 0) return null;
  const corners = known.map((level) => top / level.roof_gb_per_s);
  const power = (value) => (value < 0.01 || value > 1000 ? value.toExponential(0) : String(Number(value.toPrecision(1))));
  const xAxis = { title: "FLOPs per byte", label: power, ...decades([...corners, ...known.map((level) => level.flops_per_byte)]) };
  const yAxis = { title: "FLOP/s", label: (value) => amountOf("")(value * 1e9, false).replace(/\.0+/, ""), ...decades([reached, top, top / 10]) };
  const drawLevel = (x, y) => ({ level, flops_per_byte, roof_gb_per_s: rate }) => {
    const start = Math.max(xAxis.range[0], yAxis.range[0] / rate);
    const points = [[start, start * rate], [top / rate, top], [xAxis.range[1], top]].map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
    const colour = LEVELS[level][1];
    return [shape("polyline", { class: "curve", points, style: { stroke: colour } }), shape("circle", { class: "own", cx: x(flops_per_byte), cy: y(reached), r: 5, style: { fill: colour } })];
  };
  const picture = chart("The kernel's place under the roofline", xAxis, yAxis, (x, y) => known.toReversed().map(drawLevel(x, y)));
  const entry = ({ level, flops_per_byte, attainable_gflops_per_s: most }) =>
    element("li", {}, swatch(LEVELS[level][1]), figure(number, flops_per_byte), ` FLOPs per byte of ${LEVELS[level][0]} allow `, figure(flopRate, most));
  const kind = is_measured ? "measured" : "nominal";
  const sentence = [term("Roofline"), ": it reaches ", figure(flopRate, reached), ", ", figure(percent, shareOf(reached, top)), ` of the ${kind} ${roof} roof. A dot near its own line is held down by that level.`];
  return framed(picture, sentence, element("ul", { class: "legend column" }, known.map(entry)));
}
