// The table of kernels.
const MOST_ROWS = 500;
const COLUMNS = [
  ["Kernel", "short", String],
  ["Time", "total_ns", (time) => duration(time)],
  ["Share", "percent", (share) => `${share.toFixed(1)}%`],
  ["Calls", "calls", figure],
  ["Mean", "mean_ns", (time) => duration(time)],
  ["VGPRs", "vgprs", figure],
  ["AGPRs", "agprs", figure],
  ["SGPRs", "sgprs", figure],
  ["Spills V/S", "vgpr_spills", (spills, kernel) => (spills === null ? figure(spills) : `${spills}/${kernel.sgpr_spills}`)],
  ["LDS", "lds_bytes", figure],
  ["Scratch", "scratch_bytes", figure],
  ["Waves/SIMD", "occupancy", (waves, kernel) => (waves === null ? figure(waves) : `${waves} of ${kernel.max_occupancy}`)],
];
const order = { key: "total_ns", sign: -1 };
const opened = new Set();

function details(kernel) {
  const spread = `From ${duration(kernel.min_ns)} to ${duration(kernel.max_ns)}, standard deviation ${duration(kernel.stddev_ns)}.`;
  const facts = [spread];
  if (kernel.workgroup_size !== null) facts.push(`Workgroups of ${kernel.workgroup_size}.`);
  if (kernel.limiter && kernel.limiter !== "none") facts.push(`Occupancy is limited by ${kernel.limiter}.`);
  if (kernel.next_step) facts.push(`${kernel.next_step}.`);
  if (kernel.vgprs !== null && !kernel.registers_are_exact) facts.push("Registers are as allocated.");
  if (kernel.charts.length === 0) facts.push("Only the longest kernels have charts.");
  const charts = element("div", "charts");
  charts.innerHTML = kernel.charts.join("");
  const counters = Object.entries(kernel.counters).map(([name, mean]) => [name, figure(mean)]);
  const row = (cells) => element("tr", "", ...cells.map((cell) => element("td", "", cell)));
  if (counters.length > 0) charts.append(element("table", "", ...[["Counter", "Mean per call"], ...counters].map(row)));
  const cell = element("td", "", element("code", "", kernel.name), element("p", "", facts.join(" ")), charts);
  cell.colSpan = COLUMNS.length;
  return element("tr", "details", cell);
}

function kernelRows(kernel) {
  const row = element("tr", "kernel", ...COLUMNS.map(([, key, show]) => element("td", "", show(kernel[key], kernel))));
  row.tabIndex = 0;
  row.setAttribute("aria-expanded", opened.has(kernel));
  row.onclick = () => {
    if (opened.delete(kernel)) row.nextSibling.remove();
    else row.after(details(opened.add(kernel) && kernel));
    row.setAttribute("aria-expanded", opened.has(kernel));
  };
  row.onkeydown = (event) => event.key !== "Enter" || row.click();
  return opened.has(kernel) ? [row, details(kernel)] : [row];
}

function drawKernels() {
  const wanted = byId("search").value.toLowerCase();
  const found = data.kernels.filter((kernel) => kernel.name.toLowerCase().includes(wanted));
  const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other) : (one ?? -1) - (other ?? -1));
  found.sort((one, other) => order.sign * compare(one[order.key], other[order.key]));
  const table = byId("kernels");
  table.tBodies[0].replaceChildren(...found.slice(0, MOST_ROWS).flatMap(kernelRows));
  COLUMNS.forEach(([, key], index) => {
    table.rows[0].cells[index].ariaSort = key !== order.key ? "none" : order.sign < 0 ? "descending" : "ascending";
  });
  const kept = data.kernels.length < data.kernel_count ? ` The page holds the longest ${figure(data.kernels.length)}.` : "";
  byId("kernel-hint").textContent = `Showing ${figure(Math.min(found.length, MOST_ROWS))} of ${figure(data.kernel_count)} kernels.${kept} Click one for its full name, charts and counters.`;
}

function showKernel(index) {
  byId("search").value = "";
  Object.assign(order, { key: "total_ns", sign: -1 });
  opened.add(data.kernels[index]);
  drawKernels();
  document.querySelectorAll(".kernel")[index]?.scrollIntoView();
}

for (const [title, key] of COLUMNS) {
  const header = byId("kernels").rows[0].appendChild(element("th", "", title));
  header.onclick = () => {
    Object.assign(order, { key, sign: key === order.key ? -order.sign : key === "short" ? 1 : -1 });
    drawKernels();
  };
}
byId("search").oninput = drawKernels;
byId("kernel-section").hidden = data.kernel_count === 0;
drawKernels();
