// Inside the kernels: a kernel's source beside its assembly, both shaded by their PC samples.
import { element, fill, hint } from "./dom.js";
import { counted, isKnown, number, percent, shareOf } from "./figures.js";
import { term } from "./glossary.js";
import { recall, remember } from "./state.js";

const [SAMPLES, ACTIVITY, LINK] = [2, 3, 4];
const hottestOf = (rows) => rows.reduce((best, row, index) => (row[SAMPLES] > rows[best][SAMPLES] ? index : best), 0);

// `onpick` is given the index of a row. The arrow keys move among the rows.
function codeList(title, rows, whole, onpick) {
  const most = Math.max(rows[hottestOf(rows)][SAMPLES], 1);
  const item = ([label, text, samples], index) =>
    element(
      "li",
      { style: { background: `color-mix(in srgb, var(--alert) ${(30 * samples) / most}%, transparent)` }, onclick: () => onpick(index) },
      element("span", { class: "figure", title: counted(samples, "sample") }, samples > 0 && percent(shareOf(samples, whole))),
      element("span", { class: "figure" }, label),
      element("code", {}, text),
    );
  const items = rows.map(item);
  const fileName = (row) => typeof row[LINK] === "string" && element("li", { class: "file" }, row[LINK]);
  let current = 0;
  const onkeydown = (event) => {
    const next = current + { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!rows[next]) return;
    event.preventDefault();
    onpick(next);
  };
  const list = element("ol", { class: "code", tabindex: 0, "aria-label": title, onkeydown }, items.map((made, index) => [fileName(rows[index]), made]));
  // Marks some rows, and brings one into view.
  function mark(isMarked, index) {
    items.forEach((made, own) => {
      made.classList.toggle("marked", isMarked(own));
    });
    if (!items[index]) return;
    current = index;
    const top = items[index].offsetTop;
    if (top < list.scrollTop || top > list.scrollTop + list.clientHeight - 24) list.scrollTop = top - list.clientHeight / 3;
  }
  return { mark, element: element("div", {}, element("h3", {}, title), list) };
}

function sourceAndAssembly({ source, assembly, samples, issued, is_cut: isCut }) {
  const told = element("p", { class: "told", "aria-live": "polite" });
  const tell = (name, row) => fill(told, element("b", {}, `${name}: `), `${counted(row[SAMPLES], "sample")}, ${percent(shareOf(row[SAMPLES], samples))}.`, row[ACTIVITY] && ` A wave here mostly ${row[ACTIVITY]}.`);
  function pickLine(line) {
    const own = assembly.map((row) => (row[LINK] === line ? row : [0, 0, -1]));
    lines.mark((index) => index === line, line);
    instructions.mark((index) => assembly[index][LINK] === line, own[hottestOf(own)][SAMPLES] < 0 ? -1 : hottestOf(own));
    tell(`Line ${source[line][0]}`, source[line]);
  }
  function pickInstruction(place) {
    const row = assembly[place];
    instructions.mark((index) => index === place, place);
    lines?.mark((index) => index === row[LINK], row[LINK]);
    tell(row[1] || row[0], row);
  }
  const lines = source.length > 0 ? codeList("Source", source, samples, pickLine) : null;
  const instructions = codeList("Assembly", assembly, samples, pickInstruction);
  requestAnimationFrame(() => (lines ? pickLine(hottestOf(source)) : pickInstruction(hottestOf(assembly))));
  return [
    isKnown(issued) && element("p", {}, `Its waves are stalled in ${percent(shareOf(samples - issued, samples))} of its samples.`),
    told,
    element("div", { class: "listings" }, lines?.element, instructions.element),
    !lines && hint("This kernel has no source lines. Compile it with ", element("code", {}, "-gline-tables-only"), "."),
    isCut && hint("The kernel is long, so only its hottest instructions and their neighbours are shown."),
  ];
}

export function listingsOf({ kernels, samples, kernel_count: count }) {
  const shown = element("div", {});
  const option = (kernel, index) => element("option", { value: index }, `${kernel.name} (${percent(shareOf(kernel.samples, samples))})`);
  const choice = element("select", { "aria-label": "Sampled kernel" }, kernels.map(option));
  const show = () => fill(shown, sourceAndAssembly(kernels[choice.value]));
  choice.value = kernels[recall("sampled")] ? recall("sampled") : 0;
  choice.onchange = () => {
    remember("sampled", choice.value);
    show();
  };
  show();
  return [
    hint("A darker row has more of the kernel's ", term("PC samples"), ". Pick a line to see its instructions, or an instruction to see its line.", count > kernels.length && ` ${number(count - kernels.length)} more kernels are left out.`),
    element("div", { class: "tools" }, choice),
    shown,
  ];
}
