// GPU time by source: the user's lines, and a flame graph of the stacks that launched the work.
import { BUSY } from "./boxes.js";
import { element, hint } from "./dom.js";
import { Flames } from "./flames.js";
import { siteTable } from "./sites.js";
import { Stacks } from "./stacks.js";

const FIRST_LINES = 10;

// Each queue stands in for a thread, which runs while its boxes are busy.
export function launchStacksOf({ launch_stacks: stacks, timeline }) {
  if (!stacks) return null;
  const asThread = ({ boxes, stacks: nodes }, index) => ({
    sums: index === 0 ? stacks.sums : [],
    boxes: nodes.flatMap((node, box) => [boxes[5 * box], boxes[5 * box + 1], node, (100 * boxes[5 * box + BUSY]) / Math.max(boxes[5 * box + 1], 1)]),
  });
  return new Stacks({ ...stacks, threads: timeline.lanes.filter((lane) => lane.stacks).map(asThread) });
}

export function sourcesOf(run, stacks, view) {
  const whole = run.copies.reduce((sum, copies) => sum + copies.total_ns, run.kernel_time_ns);
  const [first, others] = [run.sources.slice(0, FIRST_LINES), run.sources.slice(FIRST_LINES)];
  const more = others.length > 0 && element("details", {}, element("summary", {}, "More lines"), siteTable("Further lines", others, whole, run.source_count - FIRST_LINES));
  const guide = hint(
    "Each frame is as wide as the GPU time that it launched. Callers are above what they call, and the kernels and copies are at the bottom.",
    run.launch_stacks.is_aggregated && " There is too much to show, so small stacks count for their callers.",
  );
  return [siteTable("Your lines, by the GPU time that they launched", first, whole, 0), more, guide, new Flames(stacks, view, true).elements];
}
