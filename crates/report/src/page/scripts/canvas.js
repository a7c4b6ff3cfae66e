// What the timeline and the flame graph share in drawing.
import { moment } from "./figures.js";

export const FONT = "12px system-ui, sans-serif";
export const AXIS = 24;

// Sizes and clears a canvas.
export function penOf(canvas, width, height) {
  const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { textBaseline: "middle", font: FONT });
}

// Writes as much of a text as fits its room, so that it never reaches the next label.
export function writeWithin(pen, text, x, y, room) {
  if (room < 18) return;
  let shown = text.slice(0, room / 3);
  if (shown.length < text.length || pen.measureText(shown).width > room) {
    do shown = shown.slice(0, Math.min(shown.length - 1, (shown.length * room) / pen.measureText(`${shown}\u2026`).width));
    while (shown.length > 0 && pen.measureText(`${shown}\u2026`).width > room);
    shown += "\u2026";
  }
  pen.fillText(shown, x, y);
}

// `scale` maps a view's times to the pixels from `left` to `right`.
export function scaleOf(view, left, right) {
  const perPixel = view.length / Math.max(right - left, 1);
  return {
    left,
    right,
    perPixel,
    from: view.start,
    to: view.start + view.length,
    x: (time) => Math.min(Math.max(left + (time - view.start) / perPixel, left), right),
    time: (x) => view.start + (x - left) * perPixel,
  };
}

// The ticks are as close as their labels allow, and those have the digits that the zoom needs.
export function drawAxis(pen, scale, colours) {
  // An early label may be in a smaller unit than the last, and wider.
  const fits = (step) => [scale.from + step, scale.to].every((time) => step / scale.perPixel >= pen.measureText(moment(time, step)).width + 20);
  let step = 1;
  for (let turn = 0; !fits(step); turn++) step *= [2, 2.5, 2][turn % 3];
  pen.fillStyle = colours.paper;
  pen.fillRect(0, 0, scale.right, AXIS);
  pen.fillStyle = colours.faint;
  for (let time = Math.ceil(scale.from / step) * step; time < scale.to; time += step) {
    const [x, label] = [scale.x(time), time === 0 ? "0" : moment(time, step)];
    pen.fillRect(x, 4, 1, AXIS - 4);
    if (x + 4 + pen.measureText(label).width <= scale.right) pen.fillText(label, x + 4, AXIS / 2);
  }
}
