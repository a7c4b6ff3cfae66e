// The colours of kernels and other named things. Dark text can be read on each, in both themes.
import { element } from "./dom.js";

const GOLDEN_ANGLE = 137.508;
const LIGHTNESSES = [0.7, 0.8, 0.75];

// Neighbours in a list get hues that are far apart, so the longest kernels differ the most.
export const colourOf = (index) => `oklch(${LIGHTNESSES[index % 3]} 0.13 ${(250 + index * GOLDEN_ANGLE) % 360})`;

export const swatch = (colour) => element("span", { class: "swatch", style: { background: colour } });

export const LABEL_INK = "#10151c";

// From blue, off the CPU, to orange, on it.
export const heat = (running, shade = 0) => `rgb(${[[140, 245], [180, 160], [235, 85]].map(([off, on]) => off + (on - off) * running - shade).join(" ")})`;

// The style sheet's colours, for a canvas.
export function themeColours() {
  const probe = document.body.appendChild(element("span"));
  const resolve = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const colours = Object.fromEntries(["ink", "faint", "paper", "panel", "line", "accent"].map(resolve));
  probe.remove();
  return colours;
}
