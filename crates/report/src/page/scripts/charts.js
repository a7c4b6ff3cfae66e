// Small charts, as SVG.
import { element, shape } from "./dom.js";
import { duration, number } from "./figures.js";

const [WIDTH, HEIGHT] = [320, 190];
const MARGIN = { left: 58, right: 26, top: 22, bottom: 38 };
const BUCKETS_PER_DOUBLING = 4;

// An axis has a `title`, a `range`, its `ticks`, a `label` for each, and may be `logarithmic`.
// `draw` gets the two functions from values to pixels, and returns the shapes.
export function chart(description, xAxis, yAxis, draw) {
  const place = ({ range, logarithmic }, from, to) => {
    const linear = logarithmic ? Math.log : (value) => value;
    const [least, most] = range.map(linear);
    return (value) => from + ((to - from) * (linear(value) - least)) / (most - least);
  };
  const [left, right, top, bottom] = [MARGIN.left, WIDTH - MARGIN.right, MARGIN.top, HEIGHT - MARGIN.bottom];
  const [x, y] = [place(xAxis, left, right), place(yAxis, bottom, top)];
  const text = (atX, atY, anchor, words) => shape("text", { x: atX, y: atY, "text-anchor": anchor }, words);
  const rule = (x1, y1, x2, y2) => shape("line", { class: "rule", x1, y1, x2, y2 });
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    xAxis.ticks.map((tick) => [rule(x(tick), bottom, x(tick), bottom + 4), text(x(tick), bottom + 17, "middle", xAxis.label(tick))]),
    yAxis.ticks.map((tick) => [rule(left, y(tick), right, y(tick)), text(left - 6, y(tick) + 4, "end", yAxis.label(tick))]),
    text((left + right) / 2, HEIGHT - 4, "middle", xAxis.title),
    text(2, 11, "start", yAxis.title),
    draw(x, y),
  );
}

export const framed = (picture, ...caption) => element("figure", {}, picture, element("figcaption", {}, caption));

// Every so many of some ticks, so that at most `most` are left.
export const thinned = (ticks, most) => ticks.filter((_, index) => index % Math.ceil(ticks.length / most) === 0);

export function histogram({ histogram: buckets, calls }) {
  if (calls < 2 || buckets.length === 0) return null;
  const widen = 2 ** (1 / BUCKETS_PER_DOUBLING);
  const [first, last] = [Math.max(buckets[0][0], 1) / widen ** 2, Math.max(buckets.at(-1)[0], 1) * widen ** 3];
  const most = Math.max(...buckets.map(([, count]) => count));
  const ticks = [0, 1, 2, 3].map((third) => first * (last / first) ** (third / 3));
  const xAxis = { title: "Time of a call", range: [first, last], logarithmic: true, ticks, label: (time) => duration(time, false) };
  const yAxis = { title: "Calls", range: [0, most], ticks: [0, most], label: number };
  const column = (x, y) => ([least, count]) => {
    const [from, height] = [Math.max(least, 1), Math.max(y(0) - y(count), 1)];
    const box = { class: "mark", x: x(from), y: y(0) - height, width: 0.9 * (x(from * widen) - x(from)), height };
    return shape("rect", box, shape("title", {}, `${number(count)} from ${duration(from)}`));
  };
  const picture = chart("How many calls took each time", xAxis, yAxis, (x, y) => buckets.map(column(x, y)));
  return framed(picture, "Several humps are calls of different sizes, or calls that something held up.");
}

// `steps` has the most of a resource that gives each number of waves.
export function occupancyChart({ resource, own, steps }, { occupancy, max_occupancy }) {
  const most = steps.at(-1)[0];
  const xAxis = { title: resource, range: [0, most], ticks: [0, 1, 2, 3, 4].map((quarter) => (most * quarter) / 4), label: (value) => number(Math.round(value)) };
  const yAxis = { title: "Waves per SIMD", range: [0, max_occupancy], ticks: [0, max_occupancy / 2, max_occupancy].filter(Number.isInteger), label: number };
  const corners = (x, y) => steps.flatMap(([amount, waves], index) => [steps[index - 1]?.[0] ?? 0, amount].map((at) => `${x(at)},${y(waves)}`));
  const draw = (x, y) => [shape("polyline", { class: "curve", points: corners(x, y).join(" ") }), shape("circle", { class: "own", cx: x(own), cy: y(occupancy), r: 5 })];
  return framed(chart(`The waves that would fit with other ${resource}`, xAxis, yAxis, draw), `The dot is this kernel: ${number(own)} ${resource}.`);
}
