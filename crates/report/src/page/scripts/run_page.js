// The page of one run.
import { section } from "./dom.js";
import { Flames } from "./flames.js";
import { kernelSection } from "./kernel_table.js";
import { Stacks } from "./stacks.js";
import { findingSection, verdictOf } from "./summary.js";
import { timeSection } from "./time_split.js";
import { timelineOf } from "./timeline_section.js";
import { View } from "./view.js";

// A run's timeline and its stacks, which share one view. Either may be `null`. `key` begins the
// names under which the address keeps their state.
export function overTime(run, links, key) {
  const stacks = new Stacks(run.sampled);
  const view = new View(run.timeline, key);
  const flames = stacks.threads.length > 0 ? new Flames(run, stacks, view) : null;
  links.showThread = (row) => flames.showThread(row);
  return { timeline: timelineOf(run, stacks, view, links), stacks: flames?.elements };
}

export function runPage(run) {
  const links = {};
  const kernels = kernelSection(run, links);
  const { timeline, stacks } = overTime(run, links, "");
  return [
    verdictOf(run),
    findingSection(run, links),
    timeSection(run, links),
    timeline && section("timeline", "Timeline", timeline),
    kernels,
    stacks && section("stacks", "The host's stacks", stacks),
  ];
}
