// Drawing the page, again whenever its theme or the precision of its figures changes.
import { diffPage } from "./diff_page.js";
import { fill } from "./dom.js";
import { wantsExact } from "./figures.js";
import { glossary } from "./glossary.js";
import { runPage } from "./run_page.js";
import { recall, remember } from "./state.js";
import { hideTip } from "./tip.js";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (recall("theme") === null ? systemIsDark.matches : recall("theme") === "dark");

function drawPage() {
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  byId("dark").ariaPressed = isDark();
  byId("exact").ariaPressed = wantsExact();
  const { scrollY: top } = window;
  fill(byId("main"), data.changes ? diffPage(data) : runPage(data), glossary());
  scrollTo({ top });
}

const redrawing = (change) => () => {
  change();
  drawPage();
};
byId("dark").onclick = redrawing(() => remember("theme", isDark() ? "light" : "dark"));
byId("exact").onclick = redrawing(() => remember("exact", wantsExact() ? null : 1));
systemIsDark.onchange = drawPage;
// The reader has pasted the address of another view of this page.
addEventListener("hashchange", () => location.reload());
addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
addEventListener("scroll", () => document.activeElement?.matches(".term") || hideTip());
byId("title").textContent = data.title;
byId("about").textContent = data.about;
drawPage();
