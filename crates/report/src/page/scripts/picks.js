// What can be picked in a row of the timeline: `{ row, index, span }`. A gap has the index -1, and
// the row as a whole has no span.

export const boxPick = (row, index) => ({ row, index, span: [row.boxes.starts[index], row.boxes.end(index)] });

const gapPick = (row, span) => span && { row, index: -1, span };

// The box within `slack` of a moment, or else the gap around it. A gap that is wide enough to aim
// at is not given up for the box beside it.
export function pickAt(row, time, slack) {
  const { boxes } = row;
  const exact = boxes.nearest(time, 0);
  if (exact >= 0) return boxPick(row, exact);
  const next = boxes.firstReaching(time);
  const edges = row.kind === "gpu" && boxes.count > 0 && (next === 0 ? [row.watched[0], boxes.starts[0]] : next === boxes.count && [boxes.reaches[next - 1], row.watched[1]]);
  const gap = edges && edges[0] <= time && time <= edges[1] ? edges : boxes.gapBefore(next);
  const near = boxes.nearest(time, slack);
  const isNarrow = (index) => boxes.field(index, 1) < 2 * slack;
  return near >= 0 && (!gap || isNarrow(near)) ? boxPick(row, near) : gapPick(row, gap);
}

// The box or the gap after a pick, or before it if `direction` is -1.
export function neighbour({ row, index, span }, direction, view) {
  const { boxes } = row;
  const box = (at) => (at >= 0 && at < boxes.count ? boxPick(row, at) : null);
  if (!span) return box(Math.min(boxes.firstReaching(view.start), boxes.count - 1));
  if (index < 0) return box(boxes.firstReaching(span[1] + 0.5) - (direction < 0 ? 1 : 0));
  return gapPick(row, boxes.gapBefore(direction < 0 ? index : index + 1)) ?? box(index + direction);
}
