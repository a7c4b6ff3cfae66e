// The timeline. Only the lanes in view are drawn.
const [ROW, AXIS, LABELS, FIELDS] = [20, 22, 190, 5];
const { timeline } = data;
const view = { start: 0, length: timeline.length };
const hues = timeline.names.map(hueOf);
const rows = timeline.lanes.flatMap((lane, index) => {
  for (let at = FIELDS; at < lane.boxes.length; at += FIELDS) lane.boxes[at] += lane.boxes[at - FIELDS];
  return lane.group === timeline.lanes[index - 1]?.group ? [lane] : [{ title: lane.group, boxes: [] }, lane];
});
// A counter's chart takes two rows, and is drawn with the second.
data.counted.series.forEach((series, index, all) => {
  const top = series.points.reduce((most, [, , value]) => Math.max(most, value), 0);
  if (series.gpu !== all[index - 1]?.gpu) rows.push({ title: `Counters of ${series.gpu}`, boxes: [] });
  rows.push({ series, label: series.name, boxes: [] }, { series, top, label: `up to ${figure(top)}`, boxes: [] });
});
const firstThreadRow = rows.length + 1;
if (sampled.threads.length > 0) {
  rows.push({ title: "Threads, each below the one that started it", boxes: [] }, ...sampled.threads.map((thread) => ({ thread, label: thread.label, boxes: [] })));
}
// What else follows the zoom, and the choice of a thread.
const [viewers, pickers] = [[], []];
const [scroller, canvas] = [byId("lanes"), byId("timeline")];
const plotWidth = () => scroller.clientWidth - LABELS;
const timeAt = (x) => view.start + ((x - LABELS) / plotWidth()) * view.length;

function drawBoxes(pen, boxes, y) {
  const scale = plotWidth() / view.length;
  let drawnTo = 0;
  for (let at = 0; at < boxes.length && boxes[at] < view.start + view.length; at += FIELDS) {
    const right = LABELS + Math.min((boxes[at] + boxes[at + 1] - view.start) * scale, plotWidth());
    if (right < LABELS || right < drawnTo) continue;
    const left = LABELS + Math.max((boxes[at] - view.start) * scale, 0);
    const width = Math.max(right - left, 1);
    drawnTo = left + width;
    pen.fillStyle = `hsl(${hues[boxes[at + 2]]} 55% ${90 - 0.28 * boxes[at + 4]}%)`;
    pen.fillRect(left, y + 2, width > 4 ? width - 1 : width, ROW - 4);
    if (width > 30) {
      pen.fillStyle = "#10151c";
      pen.fillText(timeline.names[boxes[at + 2]].slice(0, (width - 6) / 6.8), left + 3, y + ROW / 2);
    }
  }
}

const xOf = (time) => LABELS + Math.min(Math.max((time - view.start) / view.length, 0), 1) * plotWidth();

function drawSeries(pen, { series, top }, bottom) {
  pen.fillStyle = "#2f6fb0";
  for (const [start, length, value] of series.points) {
    const [left, right, height] = [xOf(start), xOf(start + length), ((2 * ROW - 4) * value) / (top || 1)];
    if (right > left) pen.fillRect(left, bottom - 2 - height, Math.max(right - left, 1), height);
  }
  pen.fillStyle = "#d8dee7";
  pen.fillRect(LABELS, bottom - 2, plotWidth(), 1);
}

function describePoint({ name, points }, time) {
  const point = points.find(([start, length]) => start <= time && time <= start + length);
  return point && `${name}: ${figure(point[2])}\n${duration(point[1], 2)} at ${duration(point[0], 3)}`;
}

function drawThread(pen, { boxes, start, parent }, y) {
  // Many boxes may share a pixel. Its colour is that of all its time.
  const [covered, running] = [0, 1].map(() => new Float64Array(scroller.clientWidth + 1));
  for (let at = 0; at < boxes.length && boxes[at] < view.start + view.length; at += THREAD_FIELDS) {
    const [left, right] = [xOf(boxes[at]), xOf(boxes[at] + boxes[at + 1])];
    for (let x = Math.floor(left); x < right; x++) {
      const part = Math.min(right, x + 1) - Math.max(left, x);
      covered[x] += part;
      running[x] += (part * boxes[at + 3]) / 100;
    }
  }
  covered.forEach((part, x) => {
    if (part === 0) return;
    pen.fillStyle = heat(running[x] / part);
    pen.fillRect(x, y + 3, 1, ROW - 6);
  });
  if (parent === null || start < view.start || start > view.start + view.length) return;
  const top = AXIS + (firstThreadRow + parent + 1) * ROW - scroller.scrollTop - 3;
  pen.fillStyle = "#1d253066";
  pen.fillRect(xOf(start) - 1, top, 1, y + ROW / 2 - top);
}

function drawAxis(pen) {
  pen.clearRect(0, 0, scroller.clientWidth, AXIS);
  const rough = view.length / (plotWidth() / 130);
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((it) => it >= rough);
  pen.fillStyle = "#5b6675";
  for (let time = Math.ceil(view.start / step) * step; time < view.start + view.length; time += step) {
    const x = LABELS + ((time - view.start) / view.length) * plotWidth();
    const unit = Math.min(9, 3 * Math.floor(Math.log10(Math.max(time, 1)) / 3));
    pen.fillRect(x, 4, 1, AXIS - 4);
    pen.fillText(duration(time, Math.max(0, unit - Math.floor(Math.log10(step)))), x + 4, AXIS / 2);
  }
}

function drawTimeline() {
  const whole = AXIS + rows.length * ROW;
  const [width, height] = [scroller.clientWidth, Math.min(whole, 478)];
  const pen = penOf(canvas, width, height);
  canvas.nextSibling.style.height = `${whole - height}px`;
const first = Math.floor(scroller.scrollTop / ROW);
  rows.slice(first, first + height / ROW + 1).forEach((row, index) => {
    const y = AXIS + (first + index) * ROW - scroller.scrollTop;
    pen.fillStyle = row.title ? "#f2f5f9" : "#fff";
    pen.fillRect(0, y, width, ROW);
    pen.font = `${row.title ? "bold " : ""}12px system-ui, sans-serif`;
    pen.fillStyle = "#1d2530";
    const indent = row.title ? 6 : 16 + 8 * Math.min(row.thread?.depth ?? 0, 6);
    pen.fillText(row.title ?? row.label, indent, y + ROW / 2, row.title ? width : LABELS - 4 - indent);
    drawBoxes(pen, row.boxes, y);
    if (row.top !== undefined) drawSeries(pen, row, y + ROW);
    if (row.thread) drawThread(pen, row.thread, y);
  });
  pen.font = "12px system-ui, sans-serif";
  drawAxis(pen);
  byId("range").textContent = `${duration(view.length)} of ${duration(timeline.length)}`;
}

function moveTo(start, length) {
  view.length = Math.min(Math.max(length, 100), timeline.length);
  view.start = Math.min(Math.max(start, 0), timeline.length - view.length);
  drawTimeline();
  for (const draw of viewers) draw();
}

function zoom(factor, around = view.start + view.length / 2) {
  if (factor > 1 || view.length > 100) moveTo(around - (around - view.start) * factor, view.length * factor);
}

const rowAt = (event) => (event.offsetY > AXIS && rows[Math.floor((event.offsetY - AXIS + scroller.scrollTop) / ROW)]) || { boxes: [] };

function describeAt(event) {
  const { boxes, thread, series } = rowAt(event);
  if (series) return describePoint(series, timeAt(event.offsetX));
  const [from, to] = [timeAt(event.offsetX - 2), timeAt(event.offsetX + 2)];
  if (thread) return (event.offsetX > LABELS && describeStretch(thread, from, to)) || describeThread(thread);
  for (let at = 0; at < boxes.length && boxes[at] <= to && event.offsetX > LABELS; at += FIELDS) {
    const [start, length, name, count, filled] = boxes.slice(at, at + FIELDS);
    if (start + length < from) continue;
    const what = count > 1 ? `${figure(count)} combined, ${filled}% busy, mostly ${timeline.names[name]}` : timeline.names[name];
    return `${what}\n${duration(length, 2)} at ${duration(start, 3)}`;
  }
}

byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("zoom-all").onclick = () => moveTo(0, timeline.length);
function followPointer(target, describe) {
  target.ondblclick = (event) => zoom(0.25, timeAt(event.offsetX));
  target.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, timeAt(event.offsetX));
  };
  target.onmousemove = (event) => {
    if (event.buttons) moveTo(view.start - (event.movementX / plotWidth()) * view.length, view.length);
    showTip(event, describe(event));
  };
  target.onmouseleave = (event) => showTip(event);
}
followPointer(canvas, describeAt);
canvas.onclick = (event) => {
  const { thread } = rowAt(event);
  for (const pick of thread ? pickers : []) pick(sampled.threads.indexOf(thread));
};
scroller.onscroll = drawTimeline;
addEventListener("resize", drawTimeline);
if (timeline.is_aggregated) byId("timeline-hint").append(" There is too much to draw one by one: neighbours are combined, and paler boxes are less busy.");
if (data.counted.is_aggregated) byId("timeline-hint").append(" A counter's bar is the mean of several intervals.");
if (data.counted.left_out > 0) byId("timeline-hint").append(` The last ${figure(data.counted.left_out)} counters are left out.`);
if (timeline.lanes_left_out > 0) byId("timeline-hint").append(` The last ${figure(timeline.lanes_left_out)} lanes are left out.`);
byId("timeline-section").hidden = rows.length === 0;
if (rows.length > 0) drawTimeline();
