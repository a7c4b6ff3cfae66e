// The table of a run's kernels.
import { colourOf, swatch } from "./colours.js";
import { bar, button, element, hint, section } from "./dom.js";
import { bytes, duration, figure, isKnown, number, percent, UNKNOWN } from "./figures.js";
import { gridLabel, kernelDetails } from "./kernel_details.js";
import { isJudged } from "./limits.js";
import { SortedTable } from "./sorted_table.js";

function columnsOf(run) {
  const plain = (title, field, format, wide = true) => ({ title, wide, key: (kernel) => kernel[field], cell: (kernel) => figure(format, kernel[field]) });
  const ifTimed = (column) => run.kernel_time_ns > 0 && column;
  const ifAny = (column) => run.kernels.some(column.key) && column;
  const all = [
    { title: "Kernel", key: (kernel) => kernel.short_name.toLowerCase(), cell: (kernel, index) => [swatch(colourOf(index)), kernel.short_name] },
    ifTimed(plain("Time", "total_ns", duration, false)),
    ifTimed({ title: "Share", key: (kernel) => kernel.percent, cell: (kernel, index) => [element("span", { class: "wide" }, bar(kernel.percent / 100, colourOf(index))), figure(percent, kernel.percent)] }),
    plain("Calls", "calls", number, run.kernel_time_ns > 0),
    ifTimed(plain("Mean", "mean_ns", duration)),
    ifAny({ title: "Limited by", wide: true, key: (kernel) => kernel.limit_label, cell: (kernel) => kernel.limit_label ?? UNKNOWN }),
    ifAny({ title: "Grid", wide: true, key: (kernel) => kernel.grids[0]?.workgroups, cell: (kernel) => (kernel.grid_count > 1 ? `${number(kernel.grid_count)} shapes` : gridLabel(kernel.grids[0])) }),
    ifAny(plain("VGPRs", "vgprs", number)),
    ifAny(plain("Scratch", "scratch_bytes", bytes)),
    ifAny({ title: "Occupancy", wide: true, key: (kernel) => kernel.occupancy, cell: (kernel) => (isKnown(kernel.occupancy) ? `${kernel.occupancy} of ${kernel.max_occupancy}` : UNKNOWN) }),
  ];
  return all.filter(Boolean);
}

// `links` leads to the other parts of the page, and gets the way to this one.
export function kernelSection(run, links) {
  if (run.kernels.length === 0) return null;
  const details = (kernel, index) => [kernel.longest_call && element("div", { class: "tools" }, button("Show its calls on the timeline", () => links.showCalls(index))), kernelDetails(run, index)];
  const texts = (kernel) => [kernel.short_name, kernel.name, kernel.family_label];
  const kernels = new SortedTable({ items: run.kernels, columns: columnsOf(run), firstOrder: 1, texts, details, firstOpen: isJudged(run.kernels[0]) ? [0] : [] });
  links.showKernel = (index) => kernels.show(index);
  const leftOut = run.kernel_count - run.kernels.length;
  const guide = hint("Open a kernel for what limits it, its memory chart and its launch shapes.", leftOut > 0 && ` The ${number(leftOut)} shortest kernels are left out.`);
  return section("kernels", "Kernels", guide, kernels.elements);
}
