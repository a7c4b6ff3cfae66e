// The page of two runs, side by side.
import { bar, button, element, hint, section, table } from "./dom.js";
import { energyOf } from "./energy.js";
import { duration, figure, isKnown, joules, percent, UNKNOWN } from "./figures.js";
import { kernelDetails } from "./kernel_details.js";
import { overTime } from "./run_page.js";
import { SortedTable } from "./sorted_table.js";
import { findingList, noteList, verdictOf } from "./summary.js";
import { copiesAndCalls, familiesOf, longestElapsed, splitOf, stepsOf } from "./time_split.js";

const SIDES = ["before", "after"];
const TITLES = { before: "Before", after: "After" };

const signed = (format) => (value, isExact) => (value > 0 ? "+" : "") + format(value, isExact);

const sideBySide = (part) => element("div", { class: "sides" }, SIDES.map((side) => element("div", { class: side }, element("h3", {}, TITLES[side]), part(side))));

// Two bars on one scale.
const pairOfBars = (values, most) => element("span", { class: "pair wide" }, values.map((value, side) => bar((value ?? 0) / most, side ? "var(--compute)" : "var(--idle)")));

function timeTable({ times, energy }) {
  const row = ({ label, before_ns, after_ns, change_percent }) => [
    label,
    figure(duration, before_ns),
    figure(duration, after_ns),
    [pairOfBars([before_ns, after_ns], Math.max(before_ns, after_ns, 1)), figure(signed(percent), change_percent)],
  ];
  const ofEnergy = energy ? [["Energy", figure(joules, energy.before_joules), figure(joules, energy.after_joules), figure(signed(percent), energy.change_percent)]] : [];
  return table("The whole run", ["Part", "Before", "After", "Change"], [...times.map(row), ...ofEnergy]);
}

function changeSection(data, links) {
  const kernelOf = (change, side) => data[side].kernels[change[side]];
  const named = (change) => kernelOf(change, "after") ?? kernelOf(change, "before");
  const mean = (side) => ({ title: `Mean ${side}`, wide: true, key: (change) => kernelOf(change, side)?.mean_ns, cell: (change) => figure(duration, kernelOf(change, side)?.mean_ns) });
  const limits = (change) => [...new Set(SIDES.map((side) => kernelOf(change, side)?.limit_label).filter(Boolean))].join(" \u2192 ");
  const formerName = (change) => {
    const name = kernelOf(change, "before")?.short_name;
    return change.is_renamed && name !== named(change).short_name && element("small", {}, `was ${name}`);
  };
  const most = Math.max(1, ...SIDES.map((side) => data[side].kernels[0]?.total_ns ?? 0));
  const columns = [
    { title: "Kernel", key: (change) => named(change).short_name.toLowerCase(), cell: (change) => [named(change).short_name, formerName(change)] },
    { title: "Total", key: (change) => Math.abs(change.total_ns), cell: (change) => [pairOfBars(SIDES.map((side) => kernelOf(change, side)?.total_ns), most), figure(signed(duration), change.total_ns)] },
    mean("before"),
    mean("after"),
    { title: "Change", wide: true, key: (change) => change.percent, cell: (change) => figure(signed(percent), change.percent) },
    { title: "Verdict", key: (change) => change.verdict, cell: (change) => element("span", { class: change.verdict }, change.verdict.replace("_", " ")) },
    data.changes.some(limits) && { title: "Limited by", wide: true, key: limits, cell: (change) => limits(change) || UNKNOWN },
  ];
  const details = (change) =>
    sideBySide((side) => {
      if (!isKnown(change[side])) return hint("This run does not have the kernel.");
      const show = kernelOf(change, side).longest_call && button("Show its calls on the timeline", () => links[side].showCalls(change[side]));
      return [show, kernelDetails(data[side], change[side])];
    });
  const texts = (change) => SIDES.flatMap((side) => [kernelOf(change, side)?.short_name ?? "", kernelOf(change, side)?.name ?? ""]);
  const changes = new SortedTable({ items: data.changes, columns: columns.filter(Boolean), firstOrder: 1, texts, details });
  for (const side of SIDES) {
    links[side].showKernel = (index) => data.changes.some((change) => change[side] === index) && changes.show(data.changes.findIndex((change) => change[side] === index));
  }
  const guide = hint("A change is noise if it is within three standard errors, or under 1%. The upper bar is before, and the lower after.", data.changes_left_out > 0 && ` ${data.changes_left_out} small kernels are left out.`);
  return data.changes.length > 0 && section("kernels", "Kernels", guide, changes.elements);
}

export function diffPage(data) {
  const links = { before: {}, after: {} };
  const kernels = changeSection(data, links);
  const timed = Object.fromEntries(SIDES.map((side) => [side, overTime(data[side], links[side], `${side}-`)]));
  const fullWidth = Math.max(...SIDES.map((side) => longestElapsed(data[side])));
  const stacked = (id, title, part) => SIDES.some((side) => timed[side][part]) && section(id, title, SIDES.map((side) => timed[side][part] && element("div", { class: side }, element("h3", {}, TITLES[side]), timed[side][part])));
  return [
    element("p", { class: "verdict" }, data.verdict),
    noteList(data.notes),
    timeTable(data),
    kernels,
    section("findings", "Findings", sideBySide((side) => [verdictOf(data[side]), findingList(data[side], links[side])])),
    section("time", "Where the time went", sideBySide((side) => [splitOf(data[side], fullWidth), stepsOf(data[side], links[side]), familiesOf(data[side]), copiesAndCalls(data[side]), energyOf(data[side])])),
    stacked("timeline", "Timelines", "timeline"),
    stacked("sources", "GPU time by source", "sources"),
    stacked("stacks", "The host's stacks", "stacks"),
  ];
}
