// All that the page knows of one kernel.
import { histogram, occupancyChart } from "./charts.js";
import { bar, element, hint, prose, table, withCode } from "./dom.js";
import { bytes, duration, figure, isKnown, number, percent, shareOf, UNKNOWN } from "./figures.js";
import { term } from "./glossary.js";
import { fact, limitsOf } from "./limits.js";
import { memoryChart } from "./memory_chart.js";
import { roofline } from "./roofline.js";
import { siteTable } from "./sites.js";

export const gridLabel = (grid) => (isKnown(grid?.workgroups) ? `${number(grid.workgroups)} \u00d7 ${number(grid.workgroup_size)}` : UNKNOWN);

function gridTable(kernel) {
  const { grids } = kernel;
  if (grids.length === 0 || kernel.total_ns === 0) return null;
  const hasLimits = grids.some((grid) => grid.limit_label);
  const row = (grid) => [
    gridLabel(grid),
    [bar(grid.total_ns / kernel.total_ns, "var(--compute)"), figure(percent, shareOf(grid.total_ns, kernel.total_ns))],
    number(grid.calls),
    ...[grid.total_ns / grid.calls, grid.min_ns, grid.max_ns].map((time) => figure(duration, time)),
    ...(hasLimits ? [grid.limit_label ?? UNKNOWN] : []),
  ];
  const headers = [term("Grid"), "Share", "Calls", "Mean", "Shortest", "Longest", ...(hasLimits ? [term("Limited by")] : [])];
  const more = kernel.grid_count - grids.length;
  return [table("Its times by launch shape", headers, grids.map(row)), more > 0 && hint(`${number(more)} more shapes are left out.`)];
}

function resources(kernel) {
  const ifKnown = (word, value, format = number, ...after) => isKnown(value) && fact(term(word), figure(format, value), after);
  const limiter = kernel.limiter && kernel.limiter !== "none" && `, limited by ${kernel.limiter}`;
  const facts = element(
    "dl",
    { class: "facts" },
    fact(term("Family"), kernel.family_label),
    ifKnown("Occupancy", kernel.occupancy, number, ` of ${kernel.max_occupancy} waves fit`, limiter),
    ifKnown("VGPRs", kernel.vgprs),
    ifKnown("AGPRs", kernel.agprs),
    ifKnown("SGPRs", kernel.sgprs),
    ifKnown("Spills", kernel.vgpr_spills, number, ` VGPRs and ${kernel.sgpr_spills} SGPRs`),
    ifKnown("LDS", kernel.lds_bytes, bytes),
    ifKnown("Scratch", kernel.scratch_bytes, bytes),
  );
  const allocated = isKnown(kernel.vgprs) && !kernel.registers_are_exact && "Registers are as allocated, which rounds them up. ";
  return [facts, (allocated || kernel.next_step) && hint(allocated, kernel.next_step && `${kernel.next_step}.`)];
}

function counterTable({ counters }, meanings) {
  const names = Object.keys(counters);
  const row = (name) => [element("span", { class: "figure" }, name), figure(number, counters[name]), meanings[name]?.unit ?? "", prose(meanings[name]?.description ?? "")];
  const whole = () => table("Means of a counted call", [term("Counter"), "Mean", "Unit", "What it counts"], names.map(row));
  return names.length > 0 && element("details", { open: names.length <= 8 ? "" : null }, element("summary", {}, `Counters (${names.length})`), whole());
}

export function kernelDetails(run, index) {
  const kernel = run.kernels[index];
  const figures = kernel.limits?.impossible ? null : kernel.limits?.figures;
  const advice = run.findings.filter((finding) => finding.kernel === index).map((finding) => element("p", {}, `${finding.evidence} `, element("b", {}, "Try: "), withCode(finding.advice)));
  const charts = (...all) => all.flat().some(Boolean) && element("div", { class: "charts" }, all);
  return element(
    "div",
    { class: "details" },
    element("code", { class: "full-name", tabindex: 0 }, kernel.name),
    limitsOf(kernel),
    advice,
    figures && charts(memoryChart(figures), figures.roofline && roofline(figures.roofline)),
    siteTable("The lines that launch it", kernel.launch_sites, kernel.total_ns, kernel.site_count),
    gridTable(kernel),
    resources(kernel),
    charts(histogram(kernel), (run.occupancy_curves[kernel.curves] ?? []).map((curve) => occupancyChart(curve, kernel))),
    counterTable(kernel, run.counters),
  );
}
