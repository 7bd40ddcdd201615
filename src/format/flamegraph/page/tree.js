// The call tree over a selection of rows.

/**
 * A node stands for the rows order[from] to order[to - 1]. Its children are worked out when they
 * are first asked for, so the work follows what is on screen and not the size of the profile.
 */
class Tree {
  /** In a comparison, `series` is the side that gives the widths, or -1 for both. */
  constructor(profile, selection, { series, split }) {
    Object.assign(this, { profile, selection, split, order: selection.rows.slice() });
    this.root = this.newNode(profile.rootFrame, null, 0, this.order.length);
    Object.assign(this.root, this.weigh(this.order));
    const scale = (side) => (profile.isAbsolute ? 1 : 1 / (this.root[side] || 1));
    this.beforeScale = profile.isComparison && series !== AFTER ? scale("before") : 0;
    this.afterScale = !profile.isComparison || series !== 0 ? scale("after") : 0;
    this.towers = split
      ? this.partition(this.root, (at) => this.threadFrame(this.order[at]))
      : null;
  }

  newNode(frame, parent, from, to) {
    const depth = parent ? parent.depth + 1 : 0;
    // `top` is the node of the trie from which stacks count as being under this one.
    return {
      frame,
      parent,
      depth,
      from,
      to,
      top: 0,
      inlined: 0,
      before: 0,
      after: 0,
      children: null,
    };
  }

  threadFrame(row) {
    return this.profile.threads[this.profile.rows.thread[row]].frame;
  }

  rowsOf(node) {
    return this.order.subarray(node.from, node.to);
  }

  weigh(rows) {
    const sum = (weights) => {
      let total = 0;
      if (weights) for (let i = 0; i < rows.length; i++) total += weights[rows[i]];
      return total;
    };
    return { before: sum(this.selection.before), after: sum(this.selection.after) };
  }

  size(node) {
    return node.before * this.beforeScale + node.after * this.afterScale;
  }

  /**
   * Sorts the rows of `node`, and `beside` with them, into a child for each frame that `frameAt`
   * gives for a place in `order`. Rows for which it gives -1 come first, and belong to no child.
   */
  partition(node, frameAt, beside) {
    const { from, to } = node;
    const scratch = (this.profile.scratch ??= {
      counts: new Int32Array(this.profile.functions.length + 1),
      keys: new Int32Array(this.profile.rows.count),
      moved: new Int32Array(this.profile.rows.count),
    });
    const { counts, keys, moved } = scratch;
    const seen = [0];
    for (let at = from; at < to; at++) {
      const key = (keys[at] = (frameAt(at) >> 1) + 1);
      if (!counts[key]++ && key) seen.push(key);
    }
    const children = [];
    let next = from;
    for (const key of seen) {
      const start = next;
      next += counts[key];
      counts[key] = start;
      if (key) children.push(this.newNode(2 * (key - 1), node, start, next));
    }
    if (children.length && children[0].to - children[0].from < to - from) {
      for (let at = from; at < to; at++) keys[at] = counts[keys[at]]++;
      for (const column of beside ? [this.order, beside] : [this.order]) {
        for (let at = from; at < to; at++) moved[keys[at]] = column[at];
        for (let at = from; at < to; at++) column[at] = moved[at];
      }
    }
    for (const key of seen) counts[key] = 0;
    return children;
  }

  /** The widest first. */
  children(node) {
    node.children ??= (this.towers && !node.parent ? this.weighTowers() : this.below(node))
      .filter((child) => this.size(child) > 0)
      .sort((a, b) => this.size(b) - this.size(a) || a.frame - b.frame);
    return node.children;
  }

  weighTowers() {
    return this.towers.map((tower) => Object.assign(tower, this.weigh(this.rowsOf(tower))));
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

  /** The rows in which `node`, or a frame under it, is marked. */
  matching(node, marks) {
    const top = Math.max(node.top, 1);
    const hasTowers = this.split && node.depth < 2;
    const rows = this.rowsOf(node);
    const found = new Int32Array(rows.length);
    let count = 0;
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      if (marks.byRow[row] >= top || (hasTowers && marks.flags[this.threadFrame(row) >> 1]))
        found[count++] = row;
    }
    return found.subarray(0, count);
  }

  /** The first marked node under `node` in the heaviest stack that has one. */
  firstMatch(node, marks) {
    const { before, after } = this.selection;
    const size = (row) => (before?.[row] ?? 0) * this.beforeScale + after[row] * this.afterScale;
    let heaviest = -1;
    for (const row of this.matching(node, marks))
      if (size(row) > (heaviest < 0 ? 0 : size(heaviest))) heaviest = row;
    if (heaviest < 0) return null;
    const frames = [
      ...(this.split ? [this.threadFrame(heaviest)] : []),
      ...this.framesOf(heaviest),
    ];
    const at = frames.findIndex((frame, i) => i >= node.depth && marks.flags[frame >> 1]);
    return at < 0 ? null : this.follow(frames.slice(0, at + 1));
  }

  /** Innermost first. */
  stackOf(row) {
    const { stacks, rows } = this.profile;
    const frames = [];
    for (let node = rows.node[row]; node; node = stacks.parent[node])
      frames.push(stacks.frame[node]);
    return frames;
  }

  /** Self and total `weights` of each function in `node` and under it. */
  functionsUnder(node, weights) {
    const { stacks, rows } = this.profile;
    return stacks.sum(this.rowsOf(node), rows.node, weights, node.top);
  }

  /** The weights under `node` for each of STATES. */
  statesUnder(node) {
    const sums = STATES.map(() => 0);
    const [states, weights] = [this.profile.rows.state, this.selection.after];
    for (let at = node.from; at < node.to; at++)
      sums[states[this.order[at]]] += weights[this.order[at]];
    return sums;
  }
}

/** Callees are under their callers. The rows of each are already next to each other. */
class CalleeTree extends Tree {
  constructor(profile, selection, options) {
    super(profile, selection, options);
    const runningSum = (weights) => {
      const sums = new Float64Array(this.order.length + 1);
      for (let at = 0; at < this.order.length; at++)
        sums[at + 1] = sums[at] + weights[this.order[at]];
      return sums;
    };
    this.sumsBefore = selection.before && runningSum(selection.before);
    this.sumsAfter = runningSum(selection.after);
  }

  /** The first place from `low` on whose row ends at or after the trie's node `limit`. */
  seek(low, high, limit) {
    const ends = this.profile.rows.node;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ends[this.order[middle]] < limit) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  below(node) {
    const { stacks, rows } = this.profile;
    const children = [];
    let top = node.top + 1;
    for (let from = this.seek(node.from, node.to, top); from < node.to;) {
      while (stacks.end[top] <= rows.node[this.order[from]]) top = stacks.end[top];
      const to = this.seek(from, node.to, stacks.end[top]);
      const child = this.newNode(stacks.frame[top], node, from, to);
      child.top = top;
      child.inlined = child.frame & 1;
      child.after = this.sumsAfter[to] - this.sumsAfter[from];
      if (this.sumsBefore) child.before = this.sumsBefore[to] - this.sumsBefore[from];
      children.push(child);
      from = to;
    }
    return children;
  }

  framesOf(row) {
    return this.stackOf(row).reverse();
  }
}

/** Callers are under their callees. A function is one node, inlined or not, as in the table. */
class CallerTree extends Tree {
  constructor(profile, selection, options) {
    super(profile, selection, options);
    this.isInverted = true;
    this.next = this.order.map((row) => profile.rows.node[row]); // in the trie, on the way up
  }

  below(node) {
    const { order, next } = this;
    const { frame, parent } = this.profile.stacks;
    const { before, after } = this.selection;
    const children = this.partition(node, (at) => (next[at] ? frame[next[at]] : -1), next);
    for (const child of children) {
      let inlined = 0;
      for (let at = child.from; at < child.to; at++) {
        inlined += frame[next[at]] & 1;
        next[at] = parent[next[at]];
        child.after += after[order[at]];
        if (before) child.before += before[order[at]];
      }
      child.inlined = inlined / (child.to - child.from); // 1 if always
    }
    return children;
  }

  framesOf(row) {
    return this.stackOf(row).map((frame) => frame & ~1);
  }
}
