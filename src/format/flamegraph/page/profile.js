"use strict";
// The profile that html.c wrote, and the call tree over a selection of its rows.

const Kind = { user: 0, kernel: 1, jit: 2, unnamed: 3, remark: 4, group: 5 };
const AFTER = 1;

/** Stack i is frames[starts[i]] to frames[starts[i + 1] - 1], outermost first. */
function decodeStacks(numbers) {
  const starts = [0];
  for (let at = 0; at < numbers.length; at += 2 + numbers[at + 1]) {
    starts.push(starts[starts.length - 1] + numbers[at] + numbers[at + 1]);
  }
  const frames = new Int32Array(starts[starts.length - 1]);
  for (let stack = 0, at = 0; at < numbers.length; stack++) {
    const shared = numbers[at++];
    if (shared) frames.copyWithin(starts[stack], starts[stack - 1], starts[stack - 1] + shared);
    const end = at + 1 + numbers[at++];
    for (let to = starts[stack] + shared; at < end;) frames[to++] = numbers[at++];
  }
  return { starts, frames };
}

function decodeRows(numbers) {
  const count = numbers.length / 5;
  const column = (Type, index) => new Type(count).map((_, row) => numbers[5 * row + index]);
  const stack = column(Int32Array, 0);
  for (let row = 1; row < count; row++) stack[row] += stack[row - 1];
  return {
    count,
    stack,
    thread: column(Int32Array, 1),
    series: column(Int32Array, 2),
    samples: column(Float64Array, 3),
    periods: column(Float64Array, 4),
  };
}

/** A frame is twice the index of its function, plus one where that was inlined. */
function decodeProfile(json) {
  const functions = json.functions.map(([name, module, file, kind]) => ({
    name,
    module,
    file,
    kind,
  }));
  const groupFrame = (name) =>
    2 * (functions.push({ name, module: "", file: "", kind: Kind.group }) - 1);
  const nameFrames = new Map();
  const threads = json.threads.map(([name, pid, tid]) => {
    if (!nameFrames.has(name)) nameFrames.set(name, groupFrame(name || "(unnamed thread)"));
    return { name, pid, tid, frame: nameFrames.get(name) };
  });
  return {
    ...json,
    series: json.series.map(([event, unit, source, isBare]) => ({ event, unit, source, isBare })),
    rootFrame: groupFrame("all"),
    functions,
    threads,
    stacks: decodeStacks(json.stacks),
    rows: decodeRows(json.rows),
  };
}

/**
 * A node holds the rows that pass through it and shares them out among its children when those
 * are first asked for, so the work follows what is on screen and not the size of the profile.
 * Weights are `before` and `after`; outside a comparison there is only `after`.
 */
class Tree {
  /** `series` is -1 for both sides of a comparison at equal width. */
  constructor(profile, { series, takesThread, measure, inverted, split }) {
    Object.assign(this, { profile, inverted, split, weights: profile.rows[measure] });
    const { rows, threads, isComparison } = profile;
    const taken = threads.map(takesThread);
    this.root = this.newNode(profile.rootFrame, null);
    for (let row = 0; row < rows.count; row++) {
      if (taken[rows.thread[row]] && (isComparison || rows.series[row] === series)) {
        this.addRow(this.root, row);
      }
    }
    this.beforeScale = isComparison && series !== AFTER ? 1 / (this.root.before || 1) : 0;
    this.afterScale = !isComparison || series !== 0 ? 1 / (this.root.after || 1) : 0;
  }

  newNode(frame, parent) {
    return {
      frame,
      parent,
      depth: parent ? parent.depth + 1 : 0,
      rows: [],
      before: 0,
      after: 0,
      children: null,
    };
  }

  sideOf(row) {
    return this.profile.isComparison && this.profile.rows.series[row] !== AFTER
      ? "before"
      : "after";
  }

  addRow(node, row) {
    node.rows.push(row);
    if (this.sideOf(row) === "before") node.before += this.weights[row];
    else node.after += this.weights[row];
  }

  size(node) {
    return node.before * this.beforeScale + node.after * this.afterScale;
  }

  share(weights, side) {
    return weights[side] / (this.root[side] || 1);
  }

  /** The frame of a row that comes below a node at `depth`, or -1 where the stack ends. */
  frameBelow(row, depth) {
    const { rows, threads, stacks } = this.profile;
    if (this.split && depth-- === 0) return threads[rows.thread[row]].frame;
    const start = stacks.starts[rows.stack[row]];
    const end = stacks.starts[rows.stack[row] + 1];
    if (depth >= end - start) return -1;
    return stacks.frames[this.inverted ? end - 1 - depth : start + depth];
  }

  /** The widest first. */
  children(node) {
    if (node.children) return node.children;
    const byFrame = new Map();
    let child = null;
    for (const row of node.rows) {
      const frame = this.frameBelow(row, node.depth);
      if (frame < 0) continue;
      if (child?.frame !== frame) child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = this.newNode(frame, node)));
      this.addRow(child, row);
    }
    node.children = [...byFrame.values()].filter((one) => this.size(one) > 0);
    return node.children.sort((a, b) => this.size(b) - this.size(a) || a.frame - b.frame);
  }

  /** The deepest node that a list of frames leads to. */
  follow(frames) {
    let node = this.root;
    for (const frame of frames) {
      const next = this.children(node).find((child) => child.frame === frame);
      if (!next) break;
      node = next;
    }
    return node;
  }

  pathTo(node) {
    const path = [];
    for (; node; node = node.parent) path.push(node);
    return path.reverse();
  }

  /** The weights of the stacks under `node` that have a function whose flag is set. */
  matching(node, flags) {
    const { rows, stacks, threads } = this.profile;
    const sum = { before: 0, after: 0 };
    for (const row of node.rows) {
      let found = this.split && flags[threads[rows.thread[row]].frame >> 1];
      const end = stacks.starts[rows.stack[row] + 1];
      for (let at = stacks.starts[rows.stack[row]]; at < end && !found; at++) {
        found = flags[stacks.frames[at] >> 1];
      }
      if (found) sum[this.sideOf(row)] += this.weights[row];
    }
    return sum;
  }

  /** Self and total weights of each function in the stacks under `node`. */
  functionsUnder(node) {
    const { rows, stacks, functions } = this.profile;
    const sides = () => ({
      before: new Float64Array(functions.length),
      after: new Float64Array(functions.length),
    });
    const [self, total] = [sides(), sides()];
    const lastRow = new Int32Array(functions.length).fill(-1); // recursion counts once
    for (const row of node.rows) {
      const side = this.sideOf(row);
      const totals = total[side];
      const start = stacks.starts[rows.stack[row]];
      const end = stacks.starts[rows.stack[row] + 1];
      for (let at = start; at < end; at++) {
        const index = stacks.frames[at] >> 1;
        if (lastRow[index] !== row) totals[index] += this.weights[row];
        lastRow[index] = row;
      }
      if (end > start) self[side][stacks.frames[end - 1] >> 1] += this.weights[row];
    }
    const of = (weights, index) => ({ before: weights.before[index], after: weights.after[index] });
    const found = [];
    lastRow.forEach((row, index) => {
      if (row >= 0) found.push({ index, self: of(self, index), total: of(total, index) });
    });
    return found;
  }
}
