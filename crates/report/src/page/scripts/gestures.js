// What a mouse, a pen or fingers do on a canvas whose width is time.
import { hideTip, showTip } from "./tip.js";

// A pointer that moves less than this has clicked, and not dragged.
const SLOP = 5;
const WHEEL_ZOOM = 1.4;

// `actions` has `describe(x, y)` and `click(x, y, isTouch)`. Where time can move, it also has
// `pan(pixels)` and `zoom(factor, x)`. It may have `measures(x, y, event)`, which says that a drag
// from there goes to `measure(fromX, toX)`.
export function followPointers(canvas, actions) {
  const pointers = new Map();
  let drag = null;
  const place = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    drag = pointers.size > 1 ? { hasMoved: true } : { start: place(event), hasMoved: false, measures: actions.measures?.(...place(event), event) };
  });
  canvas.addEventListener("pointermove", (event) => {
    const [now, before] = [place(event), pointers.get(event.pointerId)];
    if (!before) return showTip(actions.describe(...now)?.join("\n"), event.clientX, event.clientY);
    drag.hasMoved ||= Math.hypot(now[0] - drag.start[0], now[1] - drag.start[1]) > SLOP;
    if (!drag.hasMoved) return;
    hideTip();
    pointers.set(event.pointerId, now);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    const apart = (point) => Math.max(Math.abs(point[0] - other[0]), 20);
    if (other) actions.zoom?.(apart(before) / apart(now), other[0]);
    else if (drag.measures) actions.measure(drag.start[0], now[0]);
    else actions.pan?.(before[0] - now[0]);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && !drag.hasMoved) actions.click(...place(event), event.pointerType === "touch");
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("dblclick", (event) => actions.zoom?.(0.25, place(event)[0]));
  const onWheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!actions.zoom || (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY))) return;
    event.preventDefault();
    // A touchpad sends many small steps for one notch of a wheel.
    if (zooms) actions.zoom(WHEEL_ZOOM ** Math.min(Math.max(event.deltaY / 30, -1), 1), place(event)[0]);
    else actions.pan(event.deltaX);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

// `keys` has an action for each key, as in "ArrowLeft" or "Shift+ArrowLeft".
export function followKeys(target, keys) {
  target.addEventListener("keydown", (event) => {
    const action = (event.shiftKey && keys[`Shift+${event.key}`]) || keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
