// The figures and findings at the top.
const sum = (list, key) => list.reduce((total, item) => total + item[key], 0);
const tile = (value, what) => byId("tiles").append(element("div", "tile", element("b", "", value), what));

byId("command").textContent = data.command;
if (data.dispatches > 0) {
  tile(duration(data.kernel_time_ns), "in kernels");
  tile(figure(data.dispatches), `dispatches of ${counted(data.kernel_count, "kernel")}`);
}
if (data.gpus.length > 0 && data.gpus[0].idle_ns !== null) {
  const [busy, idle] = [sum(data.gpus, "busy_ns"), sum(data.gpus, "idle_ns")];
  const whose = data.gpus.length > 1 ? `${data.gpus.length} GPUs` : "GPU";
  tile(`${((100 * busy) / Math.max(busy + idle, 1)).toFixed(1)}%`, `${whose} busy; idle for ${duration(idle)}`);
}
for (const copy of data.copies) {
  const rate = copy.bytes === null ? "" : `, ${(copy.bytes / Math.max(copy.total_ns, 1)).toFixed(1)} GB/s`;
  tile(duration(copy.total_ns), `${figure(copy.calls)} ${copy.calls === 1 ? "copy" : "copies"}, ${copy.direction}${rate}`);
}
if (data.ranks.length > 1) {
  const times = data.ranks.map((rank) => rank.kernel_time_ns).sort((one, other) => one - other);
  tile(`${duration(times[0])} to ${duration(times.at(-1))}`, `in kernels on each of ${figure(times.length)} ranks`);
}
if (data.host) {
  tile(duration(data.host.on_cpu_ns), `on CPUs, in ${counted(data.host.threads, "thread")}`);
  tile(figure(data.host.stacks), `stacks, ${figure(data.host.truncated)} truncated; ${figure(data.host.lost)} lost`);
}
byId("notes").append(...data.notes.map((note) => element("li", "", note)));

for (const finding of data.findings) {
  const title = element("b", "", finding.title);
  if (data.kernels[finding.kernel]) {
    title.appendChild(element("button", "", "Show kernel")).onclick = () => showKernel(finding.kernel);
  }
  const stake = element("span", "stake", `up to ${duration(finding.at_stake_ns)}`);
  byId("findings").append(element("div", "finding", stake, title, element("p", "", finding.evidence), element("p", "hint", `Try: ${finding.advice}`)));
}
byId("findings").prepend(element("p", "", data.verdict));
