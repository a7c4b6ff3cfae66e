// Drawing the rows of a timeline that are in view.
import { BUSY, NAME, RUNNING } from "./boxes.js";
import { AXIS, drawAxis, FONT, writeWithin } from "./canvas.js";
import { colourOf, heat, LABEL_INK } from "./colours.js";
import { duration, number } from "./figures.js";
import { nameOf } from "./measuring.js";
import { VALUE } from "./rows.js";

// A narrower box has no shape of its own, and only adds to its pixels.
const NARROWEST_BOX = 2;
// However little a pixel holds, it can be seen.
const LOWEST_MARK = 3;
const DIMMED = 0.2;

// Adds up boxes by the pixel. Each pixel has the share of its time that they fill, and the name
// that fills the most.
class Pixels {
  constructor(count) {
    [this.filled, this.most] = [new Float64Array(count + 1), new Float64Array(count + 1)];
    this.names = new Int32Array(count + 1).fill(-1);
  }

  add(left, right, density, name, outranks) {
    for (let x = Math.floor(left); x === Math.floor(left) || x < right; x++) {
      const part = (Math.min(right, x + 1) - Math.max(left, x)) * density;
      const weight = outranks ? Infinity : part;
      this.filled[x] += part;
      if (weight >= this.most[x]) [this.most[x], this.names[x]] = [weight, name];
    }
  }
}

// The height of what is drawn is the share of the time that it fills, so a row that is mostly idle
// never looks solid. The calls of the `chosen` kernel keep their full height and colour.
function drawLane(pen, row, y, { run, scale, colours, chosen }) {
  const { boxes } = row;
  const [bottom, full] = [y + row.height - 2, row.height - 4];
  const isChosen = (name) => row.kind === "queue" && name === chosen;
  const paint = (name, left, width, share) => {
    const height = isChosen(name) ? full : Math.max(Math.round(Math.min(share, 1) * full), LOWEST_MARK);
    pen.globalAlpha = chosen === null || row.kind !== "queue" || isChosen(name) ? 1 : DIMMED;
    pen.fillStyle = row.kind === "gpu" ? colours.accent : colourOf(name);
    pen.fillRect(left, bottom - height, width, height);
  };
  const pixels = new Pixels(Math.ceil(scale.right));
  boxes.each(scale.from, scale.to, (index) => {
    const [left, right, name] = [scale.x(boxes.starts[index]), scale.x(boxes.end(index)), boxes.field(index, NAME)];
    const density = boxes.field(index, BUSY) / Math.max(boxes.field(index, 1), 1);
    if (right - left < NARROWEST_BOX) return pixels.add(left, right, density, name, isChosen(name));
    paint(name, left, right - left - (right - left > 6 && row.kind !== "gpu" ? 0.5 : 0), density);
    if (row.kind === "gpu" || density < 0.8 || pen.globalAlpha < 1) return;
    pen.fillStyle = LABEL_INK;
    writeWithin(pen, nameOf(run, name), left + 3, y + row.height / 2 + 1, right - left - 6);
  });
  pixels.names.forEach((name, x) => {
    if (name >= 0) paint(name, x, 1, pixels.filled[x]);
  });
  pen.globalAlpha = 1;
  pen.fillStyle = colours.line;
  for (const [from, to] of row.unwatched ?? []) {
    for (let x = Math.ceil(scale.x(from) / 4) * 4; x < scale.x(to); x += 4) pen.fillRect(x, y + 2, 1, full);
  }
}

function drawSeries(pen, { boxes, top, height }, y, { scale, colours }) {
  pen.fillStyle = colours.accent;
  boxes.each(scale.from, scale.to, (index) => {
    const [left, tall] = [scale.x(boxes.starts[index]), ((height - 4) * boxes.field(index, VALUE)) / (top || 1)];
    pen.fillRect(left, y + height - 2 - tall, Math.max(scale.x(boxes.end(index)) - left, 1), tall);
  });
}

// Many boxes may share a pixel. Its colour is that of all its time.
function drawThread(pen, { boxes, height }, y, { scale }) {
  const [covered, running] = [new Pixels(Math.ceil(scale.right)), new Pixels(Math.ceil(scale.right))];
  boxes.each(scale.from, scale.to, (index) => {
    const [left, right] = [scale.x(boxes.starts[index]), scale.x(boxes.end(index))];
    covered.add(left, right, 1, 0);
    running.add(left, right, boxes.field(index, RUNNING) / 100, 0);
  });
  covered.filled.forEach((part, x) => {
    if (part === 0) return;
    pen.fillStyle = heat(running.filled[x] / part);
    pen.fillRect(x, y + 3, 1, height - 6);
  });
}

// A line from a thread's start up to the thread that started it.
function drawSpawn(pen, { thread, index, height }, y, { scale, colours }) {
  if (thread.parent === null || thread.start < scale.from || thread.start > scale.to) return;
  const top = y - (index - thread.parent - 1) * height - 3;
  pen.fillStyle = colours.faint;
  pen.fillRect(scale.x(thread.start) - 1, top, 1, y + height / 2 - top);
}

function drawLabel(pen, row, y, { scale, colours, stacks, measured }) {
  const indent = 8 + 6 * Math.min(row.thread?.depth ?? 0, 4);
  let room = scale.left - indent - 4;
  pen.fillStyle = colours.faint;
  if (row.kind === "series") writeWithin(pen, `up to ${number(row.top, false)}`, indent, y + 32, room);
  if (row.kind === "thread") {
    const time = duration(stacks.timeOf(row.thread, measured)[0], false);
    const { width } = pen.measureText(time);
    pen.fillText(time, scale.left - 4 - width, y + 11);
    room -= width + 6;
  }
  pen.fillStyle = colours.ink;
  if (!row.depth) writeWithin(pen, row.label, indent, y + 11, room);
}

function drawRow(pen, row, y, scene) {
  const { colours, scale } = scene;
  if (row.kind === "title") {
    pen.fillStyle = colours.panel;
    pen.fillRect(0, y, scale.right, row.height);
    Object.assign(pen, { fillStyle: colours.ink, font: `bold ${FONT}` });
    writeWithin(pen, row.label, 4, y + row.height / 2, scale.right - 8);
    pen.font = FONT;
    return;
  }
  drawLabel(pen, row, y, scene);
  ({ series: drawSeries, thread: drawThread })[row.kind]?.(pen, row, y, scene);
  if (row.kind === "thread") drawSpawn(pen, row, y, scene);
  else if (row.kind !== "series") drawLane(pen, row, y, scene);
}

function drawMarks(pen, height, { scale, colours, picked, span, scrollTop }) {
  if (span && span[1] >= scale.from && span[0] <= scale.to) {
    const [left, right] = span.map(scale.x);
    Object.assign(pen, { fillStyle: colours.accent, globalAlpha: 0.15 });
    pen.fillRect(left, 0, right - left, height);
    pen.globalAlpha = 1;
    for (const x of [left, right - 1]) pen.fillRect(x, AXIS, 1, height);
  }
  if (!picked) return;
  const y = AXIS + picked.row.y - scrollTop;
  if (y < AXIS - 1) return;
  Object.assign(pen, { strokeStyle: colours.ink, fillStyle: colours.ink, lineWidth: 2 });
  pen.fillRect(0, y + 2, 3, picked.row.height - 4);
  if (!picked.span || picked.span[1] < scale.from || picked.span[0] > scale.to) return;
  const [left, right] = picked.span.map(scale.x);
  pen.setLineDash(picked.index < 0 ? [4, 3] : []);
  pen.strokeRect(left, y + 1, Math.max(right - left, 2), picked.row.height - 2);
}

export function drawTimeline(pen, rows, height, scene) {
  for (const row of rows) {
    const y = AXIS + row.y - scene.scrollTop;
    if (y + row.height > AXIS && y < height) drawRow(pen, row, y, scene);
  }
  drawAxis(pen, scene.scale, scene.colours);
  drawMarks(pen, height, scene);
}
