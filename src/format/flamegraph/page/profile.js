"use strict";
// The profile that html.c wrote, and the weights of a selection of its rows.

const Kind = {
  user: 0,
  kernel: 1,
  jit: 2,
  unnamed: 3,
  remark: 4,
  running: 5,
  preempted: 6,
  blocked: 7,
  untraced: 8,
  group: 9,
};
/** What a thread was doing, in the order in which a strip piles them up. */
const STATES = [Kind.user, Kind.kernel, Kind.running, Kind.preempted, Kind.blocked, Kind.untraced];
const AFTER = 1;

const DIGITS = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach(
  (digit, value) => (DIGITS[digit.charCodeAt(0)] = value),
);

/** Reads numbers of five bits for each character, lowest first. The sixth says that more follow. */
class Numbers {
  constructor(text) {
    this.bytes = new TextEncoder().encode(text);
    this.at = 0;
  }

  next() {
    let digit = DIGITS[this.bytes[this.at++]];
    let value = digit & 31;
    for (let scale = 32; digit > 31; scale *= 32) {
      digit = DIGITS[this.bytes[this.at++]];
      value += (digit & 31) * scale;
    }
    return value;
  }
}

/**
 * Stacks that begin alike share their nodes. Node 0 is the root, and the nodes below node n are
 * n + 1 to end[n] - 1. A frame is twice the index of a function or a line, plus one if inlined.
 */
class Trie {
  constructor({ count, nodes, packed }, keyCount) {
    this.keyCount = keyCount;
    this.nodeOfStack = new Int32Array(count);
    const column = () => new Int32Array(nodes + 1);
    const [frame, parent, end, repeats] = [column(), column(), column(), column()];
    // `repeats` has the nearest caller of the same key, or -1, so that recursion counts once.
    Object.assign(this, { frame, parent, end, repeats });
    const open = new Int32Array(keyCount).fill(-1);
    const numbers = new Numbers(packed);
    for (let stack = 0, node = 0, depth = 0, made = 1; stack <= count; stack++) {
      for (const shared = stack < count ? numbers.next() : 0; depth > shared; depth--) {
        end[node] = made;
        open[frame[node] >> 1] = repeats[node];
        node = parent[node];
      }
      if (stack === count) break;
      for (let more = numbers.next(); more > 0; more--, depth++) {
        parent[made] = node;
        node = made++;
        frame[node] = numbers.next();
        repeats[node] = open[frame[node] >> 1];
        open[frame[node] >> 1] = node;
      }
      this.nodeOfStack[stack] = node;
    }
    end[0] = nodes + 1;
  }

  /** Self and total weights by key, of the part of each of `rows` from the node `top` down. */
  sum(rows, nodeOfRow, weights, top) {
    const { frame, parent, repeats } = this;
    const self = new Float64Array(this.keyCount);
    const total = new Float64Array(this.keyCount);
    const passing = (this.passing ??= new Float64Array(frame.length));
    for (let i = 0; i < rows.length; i++) {
      const node = nodeOfRow[rows[i]];
      if (!node) continue;
      passing[node] += weights[rows[i]];
      self[frame[node] >> 1] += weights[rows[i]];
    }
    for (let node = this.end[top] - 1, last = Math.max(top, 1); node >= last; node--) {
      const weight = passing[node];
      if (!weight) continue;
      passing[node] = 0;
      if (node > top) passing[parent[node]] += weight;
      if (repeats[node] < top) total[frame[node] >> 1] += weight;
    }
    passing[0] = 0;
    return { self, total };
  }

  /** For each of `nodes`, the innermost node on the way to it whose key has its flag set, or 0. */
  innermost(flags, nodes) {
    const { frame, parent } = this;
    const found = (this.found ??= new Int32Array(frame.length));
    for (let node = 1; node < frame.length; node++)
      found[node] = flags[frame[node] >> 1] ? node : found[parent[node]];
    return nodes.map((node) => found[node]);
  }
}

function decodeRows({ count, packed }, trie, functions) {
  const rows = {
    count,
    node: new Int32Array(count), // it never falls from one row to the next
    thread: new Int32Array(count),
    series: new Int32Array(count),
    state: new Uint8Array(count), // an index in STATES
    samples: new Float64Array(count),
    periods: new Float64Array(count),
  };
  const states = Uint8Array.from(functions, ({ kind }) => Math.max(0, STATES.indexOf(kind)));
  const numbers = new Numbers(packed);
  for (let row = 0, stack = 0; row < count; row++) {
    const node = (rows.node[row] = trie.nodeOfStack[(stack += numbers.next())]);
    rows.thread[row] = numbers.next();
    rows.series[row] = numbers.next();
    rows.samples[row] = numbers.next();
    rows.periods[row] = numbers.next();
    rows.state[row] = node ? states[trie.frame[node] >> 1] : 0;
  }
  return rows;
}

/**
 * A span says how much of a row fell into `length` slices of time from `first` on, spread evenly.
 * Those of row r are starts[r] to starts[r + 1] - 1.
 */
function decodeTime({ sliceNs, slices, count, packed }, rowCount) {
  const starts = new Int32Array(rowCount + 1);
  const [first, length] = [new Uint16Array(count), new Uint16Array(count)];
  const [samples, periods] = [new Float64Array(count), new Float64Array(count)];
  const numbers = new Numbers(packed);
  for (let row = 0, span = 0; row < rowCount; row++) {
    starts[row + 1] = span + numbers.next();
    for (let slice = 0; span < starts[row + 1]; span++) {
      const step = numbers.next();
      const isLikeLast = step & 1;
      first[span] = slice += step >> 1;
      length[span] = isLikeLast ? length[span - 1] : numbers.next();
      samples[span] = isLikeLast ? samples[span - 1] : numbers.next();
      periods[span] = isLikeLast ? periods[span - 1] : numbers.next();
    }
  }
  return { sliceNs, slices, starts, first, length, samples, periods };
}

/** The same stacks by source line. It takes time, so it waits until the lines are shown. */
function decodeLines({ sites: list, stacks, ofRows }, rowCount) {
  const sites = [];
  for (const numbers = new Numbers(list); numbers.at < list.length;)
    sites.push({
      index: numbers.next(),
      file: numbers.next(),
      line: numbers.next(),
      start: numbers.next(),
    });
  const trie = new Trie(stacks, sites.length);
  const numbers = new Numbers(ofRows);
  return {
    sites,
    trie,
    nodeOfRow: new Int32Array(rowCount).map(() => trie.nodeOfStack[numbers.next()]),
  };
}

function decodeProfile(json) {
  const functions = json.functions.map(([name, module, file, kind]) => ({
    name,
    module,
    file,
    kind,
  }));
  const groupFrame = (name) =>
    2 * (functions.push({ name, module: "", file: "", kind: Kind.group }) - 1);
  const rootFrame = groupFrame("all");
  const nameFrames = new Map();
  const threads = json.threads.map(([name, pid, tid]) => {
    if (!nameFrames.has(name)) nameFrames.set(name, groupFrame(name || "(unnamed thread)"));
    return { name, pid, tid, frame: nameFrames.get(name) };
  });
  const trie = new Trie(json.stacks, functions.length);
  const rows = decodeRows(json.rows, trie, functions);
  return {
    ...json,
    series: json.series.map(([event, unit, source, isBare]) => ({ event, unit, source, isBare })),
    rootFrame,
    functions,
    threads,
    stacks: trie,
    rows,
    time: json.time && decodeTime(json.time, rows.count),
  };
}

/** How much of a row lies in the slices `from` to `to` - 1. */
function weightBetween(time, amounts, row, from, to) {
  let sum = 0;
  for (let span = time.starts[row], end = time.starts[row + 1]; span < end; span++) {
    const first = time.first[span];
    if (first >= to) break;
    const inside = Math.min(to, first + time.length[span]) - Math.max(from, first);
    if (inside > 0) sum += (amounts[span] * inside) / time.length[span];
  }
  return Math.round(sum);
}

/**
 * The rows that have weight in a choice of event, threads and time, and their weights by row.
 * Weights are `before` and `after`; outside a comparison there is only `after`.
 */
function selectRows(profile, { series, takesThread, measure, range }) {
  const { rows, time, isComparison } = profile;
  const taken = Uint8Array.from(profile.threads, takesThread);
  const amounts = rows[measure];
  const after = new Float64Array(rows.count);
  const before = isComparison ? new Float64Array(rows.count) : null;
  const chosen = new Int32Array(rows.count);
  let count = 0;
  for (let row = 0; row < rows.count; row++) {
    if (!taken[rows.thread[row]] || !(isComparison || rows.series[row] === series)) continue;
    const weight = range
      ? weightBetween(time, time[measure], row, range.from, range.to)
      : amounts[row];
    if (!weight) continue;
    (isComparison && rows.series[row] !== AFTER ? before : after)[row] = weight;
    chosen[count++] = row;
  }
  return { rows: chosen.subarray(0, count), before, after };
}
