// The energy of each GPU, and of the long ranges.
import { hint, table } from "./dom.js";
import { duration, figure, joules, number } from "./figures.js";
import { term } from "./glossary.js";

export function energyOf({ energy }) {
  if (!energy) return null;
  const plain = (value) => figure(number, value);
  const ofGpu = (gpu) => [gpu.name, figure(joules, gpu.joules), figure(duration, gpu.sampled_ns), ...[gpu.mean_watts, gpu.max_watts, gpu.clock_mhz, gpu.max_celsius].map(plain), figure(duration, gpu.throttling.throttled_ns)];
  const ofRange = (range) => [range.name, figure(joules, range.joules), figure(duration, range.total_ns), number(range.calls)];
  return [
    table("Energy", ["GPU", "Energy", "Over", "Mean, W", "Most, W", term("Clock", "Clock, MHz"), "Hottest, \u00b0C", term("Throttled")], energy.gpus.map(ofGpu)),
    hint("The energy is the whole GPU's, idle time included. The clock is the mean while it ran kernels."),
    energy.ranges.length > 0 && table("Energy of long ranges", ["Range", "Energy", "Time", "Calls"], energy.ranges.map(ofRange)),
  ];
}
