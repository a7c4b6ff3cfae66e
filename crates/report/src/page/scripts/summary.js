// The verdict, the findings, the notes and the next command.
import { bar, button, element, hint, section, withCode } from "./dom.js";
import { duration, figure, percent } from "./figures.js";
import { term } from "./glossary.js";

const SHOWN_FINDINGS = 4;
// The kinds of finding that are about gaps, with whether those are of start-up.
const GAP_FINDINGS = { startup: true, host_work: false, host_bound: false, api_time: false };

export function longestGaps(run) {
  const all = run.gpus.flatMap((gpu) => (gpu.gaps?.longest ?? []).map((gap) => ({ ...gap, gpu: gpu.name })));
  return all.sort((one, other) => other.length_ns - one.length_ns);
}

function card(run, finding, links) {
  const gap = longestGaps(run).find(({ is_startup }) => is_startup === GAP_FINDINGS[finding.kind]);
  const stake = element("span", { class: "stake" }, bar(finding.percent / 100, "var(--alert)"), figure(percent, finding.percent), " ", figure(duration, finding.at_stake_ns));
  return element(
    "li",
    { class: "finding" },
    element("div", { class: "heading" }, element("b", {}, finding.title), stake),
    element("p", {}, finding.evidence),
    element("p", {}, element("b", {}, "Try: "), withCode(finding.advice)),
    links.showKernel && run.kernels[finding.kernel] && button("Show the kernel", () => links.showKernel(finding.kernel)),
    links.showGap && gap && button("Show the longest gap", () => links.showGap(gap)),
  );
}

export function findingList(run, links) {
  if (run.findings.length === 0) return hint("No single cause takes enough of the time to be a finding.");
  const cards = run.findings.map((finding) => card(run, finding, links));
  const whole = run.elapsed_ns ? "elapsed time" : "kernel time";
  const others = cards.splice(SHOWN_FINDINGS);
  const more = others.length > 0 && element("details", {}, element("summary", {}, `${others.length} more`), element("ol", { class: "findings" }, others));
  return [hint(`Ranked by the share of ${whole} that is `, term("At stake", "at stake"), "."), element("ol", { class: "findings" }, cards), more];
}

export const noteList = (notes) => notes.length > 0 && element("ul", { class: "notes hint" }, notes.map((note) => element("li", {}, withCode(`Note: ${note}.`))));

export function verdictOf(run) {
  return [element("p", { class: "verdict" }, run.verdict), run.selection && hint("Only ", element("code", {}, run.selection)), noteList(run.notes)];
}

export function findingSection(run, links) {
  const next = element("p", { class: "next" }, `Next, to ${run.next_purpose}: `, element("code", {}, run.next_command));
  return section("findings", "Findings", findingList(run, links), next);
}
