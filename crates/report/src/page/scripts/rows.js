// The rows of a timeline, from top to bottom. Each has a `kind`, a `label` and a `height`.
import { Boxes, LANE_FIELDS } from "./boxes.js";

const [LOW, HIGH] = [22, 44];
// A counter's box has its value as its third field.
export const [VALUE, SERIES_FIELDS] = [2, 3];

function seriesRow({ name, gpu, points }) {
  const numbers = points.flatMap(([start, length, value], index) => [start - (points[index - 1]?.[0] ?? 0), length, value]);
  const top = points.reduce((most, [, , value]) => Math.max(most, value), 0);
  return { kind: "series", group: `Samples of ${gpu}`, label: name, height: HIGH, top, boxes: new Boxes(numbers, SERIES_FIELDS) };
}

export function rowsOf(run, stacks) {
  const lanes = run.timeline.lanes.map((lane) => ({ ...lane, height: LOW, boxes: new Boxes(lane.boxes, LANE_FIELDS) }));
  const threadRow = (thread, index) => ({ kind: "thread", group: "Threads, each below the one that started it", label: thread.label, height: LOW, thread, index, boxes: thread.boxes });
  const rows = [];
  for (const row of [...lanes, ...run.counted.series.map(seriesRow), ...stacks.threads.map(threadRow)]) {
    if (row.group !== rows.at(-1)?.group) rows.push({ kind: "title", group: row.group, label: row.group, height: LOW });
    rows.push(row);
  }
  let y = 0;
  for (const row of rows) {
    row.y = y;
    y += row.height;
  }
  return { rows, lanes, height: y };
}
