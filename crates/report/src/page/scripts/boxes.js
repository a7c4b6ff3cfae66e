// The boxes of one row of the timeline, in order of their starts.

// The page's data has `fields` numbers for each box. The first two are its start, after that of the
// box before, and its length.
export class Boxes {
  constructor(numbers, fields) {
    Object.assign(this, { numbers, fields, count: numbers.length / fields });
    this.starts = new Float64Array(this.count);
    // The latest end so far, which lets a search find boxes that overlap.
    this.reaches = new Float64Array(this.count);
    for (let index = 0; index < this.count; index++) {
      this.starts[index] = (this.starts[index - 1] ?? 0) + numbers[index * fields];
      this.reaches[index] = Math.max(this.reaches[index - 1] ?? 0, this.end(index));
    }
  }

  field(index, field) {
    return this.numbers[index * this.fields + field];
  }

  end(index) {
    return this.starts[index] + this.field(index, 1);
  }

  // The index of the first box that reaches a moment, or the number of boxes.
  firstReaching(time) {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.reaches[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // Calls `visit` with each box that touches a span, and with the share of the box that is in it.
  each(from, to, visit) {
    for (let index = this.firstReaching(from); index < this.count && this.starts[index] <= to; index++) {
      const [start, end] = [this.starts[index], this.end(index)];
      if (end >= from) visit(index, end > start ? (Math.min(end, to) - Math.max(start, from)) / (end - start) : 1);
    }
  }

  // The box at a moment, or else the nearest within `slack`. -1 if there is none.
  nearest(time, slack) {
    let [best, least] = [-1, slack];
    this.each(time - slack, time + slack, (index) => {
      const distance = Math.max(this.starts[index] - time, time - this.end(index), 0);
      if (distance <= least) [best, least] = [index, distance];
    });
    return best;
  }

  // The time between a box and all before it, or `null` if there is none.
  gapBefore(index) {
    return index > 0 && index < this.count && this.reaches[index - 1] < this.starts[index] ? [this.reaches[index - 1], this.starts[index]] : null;
  }
}

// The fields of a lane's box, after its start and length: what it mostly is, how many it stands
// for, and the time that those take.
export const [NAME, COUNT, BUSY, LANE_FIELDS] = [2, 3, 4, 5];
// The fields of a thread's box: its stack, and the percentage of it in which the thread ran.
export const [NODE, RUNNING, THREAD_FIELDS] = [2, 3, 4];
