// A strip of activity for each thread, on which dragging selects a range of time.

const STRIP_HEIGHT = 20;
const SHORTEST_DRAG = 4;
const KEY_STEPS = 50;
/** A strip piles up these layers: what is marked, and then the rest by state. */
const LAYERS = 1 + STATES.length;

/** Ranges are { from, to } in slices. In the address they are seconds, as in "1.5-2". */
class Clock {
  constructor({ sliceNs, slices }) {
    Object.assign(this, { sliceNs, whole: { from: 0, to: slices } });
  }

  parse(text) {
    const [from, to] = (/^([\d.]+)-([\d.]+)$/.exec(text) ?? [])
      .slice(1)
      .map((seconds) => clamp(Math.round((seconds * 1e9) / this.sliceNs), 0, this.whole.to));
    return from < to ? { from, to } : null;
  }

  format({ from, to }) {
    return [from, to]
      .map((slice) => ((slice * this.sliceNs) / 1e9).toFixed(9).replace(/\.?0+$/, ""))
      .join("-");
  }

  /** The time of `slice`, with the places that it takes to tell steps of `step` slices apart. */
  label(slice, step = 1) {
    const [size, unit] = this.whole.to * this.sliceNs < 1e9 ? [1e6, "ms"] : [1e9, "s"];
    const places = Math.max(0, Math.ceil(-Math.log10((step * this.sliceNs) / size) - 1e-9));
    return `${((slice * this.sliceNs) / size).toFixed(places)} ${unit}`;
  }

  describe({ from, to }) {
    return `${this.label(from).split(" ")[0]}\u2013${this.label(to)}`;
  }

  /** The round number of slices, at least `least`, between two labels. */
  roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(Math.max(least, 1) * this.sliceNs));
    const steps = [1, 2, 5, 10, 20].map((factor) => (factor * power) / this.sliceNs);
    return steps.find((step) => step >= least && Number.isInteger(step));
  }
}

class Timeline {
  constructor(page) {
    Object.assign(this, {
      page,
      time: page.profile.time,
      clock: page.clock,
      scroller: byId("strips"),
    });
    byId("timeline").hidden = false;
    this.scroller.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => {
      if (byId("axis").clientWidth !== this.width) this.redraw();
      else this.render();
    }).observe(this.scroller);
    this.scroller.onpointerdown = (event) => this.startDrag(event);
    this.scroller.onpointermove = (event) => (this.drag ? this.moveDrag(event) : this.point(event));
    this.scroller.onpointerup = (event) => this.endDrag(event);
    this.scroller.onpointercancel = () => this.cancelDrag();
    this.scroller.onpointerleave = () => showTip(null, null);
    this.scroller.onkeydown = (event) => this.press(event);
    byId("fold").onclick = () => page.toggle("strips");
    byId("magnify").onclick = () => page.set({ view: page.state.time }, "view");
    byId("all-time").onclick = () => page.set({ time: "", view: "" }, "time");
  }

  /** Makes a strip for each thread that has weight in the event, the one that ran most first. */
  listStrips() {
    const { profile, state, units } = this.page;
    const { rows, threads } = profile;
    const rowsOfThread = threads.map(() => []);
    const busy = new Float64Array(threads.length);
    const all = [];
    for (let row = 0; row < rows.count; row++) {
      const weight = rows[units.measure][row];
      if (rows.series[row] !== Number(state.series) || !weight) continue;
      all.push(row);
      rowsOfThread[rows.thread[row]].push(row);
      busy[rows.thread[row]] += STATES[rows.state[row]] === Kind.blocked ? weight * 1e-9 : weight;
    }
    const field = threads.some(({ tid }) => tid !== -1) ? "tid" : "name";
    this.strips = groupThreads(threads, field, busy).map((group) => ({
      ...group,
      rows: group.members.flatMap((thread) => rowsOfThread[thread]),
    }));
    const isAlone = this.strips.length === 1 && this.strips[0].rows.length === all.length;
    const name = isAlone ? this.strips.pop().name : "All threads";
    this.overview = { value: "all", name, text: name, rows: all, isSum: !isAlone };
    this.meanPeriod = this.findMeanPeriod(all);
  }

  /** Of the samples of a clock, in nanoseconds; or 0. */
  findMeanPeriod(chosen) {
    const { rows } = this.page.profile;
    let [samples, periods] = [0, 0];
    for (const row of chosen) {
      if (STATES[rows.state[row]] >= Kind.preempted) continue;
      samples += rows.samples[row];
      periods += rows.periods[row];
    }
    return this.page.units.series.unit === "nanoseconds" && samples ? periods / samples : 0;
  }

  show(changed) {
    const { state, range } = this.page;
    if (changed("series", "measure")) this.listStrips();
    byId("fold").hidden = !this.strips.length;
    byId("fold").textContent =
      `${state.strips ? "\u25be" : "\u25b8"} ${plural(this.strips.length, "thread")}`;
    byId("fold").setAttribute("aria-expanded", !!state.strips);
    byId("threads").hidden = !state.strips;
    byId("threads").style.height = `${this.strips.length * STRIP_HEIGHT}px`;
    byId("magnify").hidden = !range || state.time === state.view;
    byId("all-time").hidden = !range && !state.view;
    if (changed("series", "measure", "view", "search", "mark", "theme")) this.redraw();
    if (changed("thread")) this.revealThread();
    this.render();
    this.showRange(range);
  }

  get view() {
    return this.clock.parse(this.page.state.view) ?? this.clock.whole;
  }

  placeOf(slice) {
    const { from, to } = this.view;
    return clamp((slice - from) / (to - from), 0, 1);
  }

  showRange(range) {
    const { clock, scroller } = this;
    scroller.classList.toggle("has-range", !!range);
    for (const edge of ["from", "to"])
      scroller.style.setProperty(`--${edge}`, percent(this.placeOf((range ?? this.view)[edge])));
    const length = ({ from, to }) => duration((to - from) * clock.sliceNs);
    byId("range").textContent = range
      ? `${clock.describe(range)} (${length(range)})`
      : `${length(clock.whole)} \u00b7 drag to select a time`;
  }

  redraw() {
    const { from, to } = this.view;
    this.width = byId("axis").clientWidth;
    // A column of only a sample or two would flicker between empty and full.
    const smooth = Math.min((3 * this.meanPeriod) / this.time.sliceNs, (to - from) / 20);
    this.step = Math.max(1, Math.round(Math.max(smooth, (2 * (to - from)) / (this.width || 1))));
    for (const strip of [this.overview, ...this.strips]) strip.element = strip.columns = null;
    this.tallest = 0;
    this.drawAxis();
    byId("overview").replaceChildren(this.elementOf(this.overview));
    this.render();
  }

  drawAxis() {
    const { from, to } = this.view;
    const room = 8 * this.clock.label(to).length + 16;
    const step = this.clock.roundStep(((to - from) * room) / (this.width || 1));
    byId("axis").replaceChildren();
    for (let slice = Math.ceil(from / step) * step; slice < to; slice += step) {
      const tick = element("span", "", this.clock.label(slice, step));
      tick.style.left = percent(this.placeOf(slice));
      if ((1 - this.placeOf(slice)) * this.width > 7 * tick.textContent.length)
        byId("axis").append(tick);
    }
  }

  /** Only the strips in view are in the document. */
  render() {
    const { scrollTop, clientHeight } = this.scroller;
    const { state, profile } = this.page;
    const first = Math.floor(scrollTop / STRIP_HEIGHT);
    const shown = state.strips
      ? this.strips.slice(first, first + 1 + clientHeight / STRIP_HEIGHT)
      : [];
    const takes = takesThread(state.thread);
    const elements = shown.map((strip, at) => {
      const row = this.elementOf(strip);
      row.style.top = `${(first + at) * STRIP_HEIGHT}px`;
      row.classList.toggle(
        "left-out",
        !strip.members.some((index) => takes(profile.threads[index])),
      );
      row.firstChild.setAttribute("aria-pressed", strip.value === state.thread);
      return row;
    });
    const list = byId("threads");
    // Those that stay are not moved, which would end a touch on them.
    for (const row of [...list.children]) if (!elements.includes(row)) row.remove();
    list.append(...elements.filter((row) => !row.parentNode));
  }

  elementOf(strip) {
    if (strip.element) return strip.element;
    const label = Object.assign(element("button", "label"), { title: strip.text, tabIndex: -1 });
    label.append(element("span", "", strip.name));
    if (strip.value.startsWith("tid:")) label.append(element("small", "", strip.value.slice(4)));
    label.onclick = () => {
      this.scroller.focus({ preventScroll: true });
      this.page.set({ thread: this.page.state.thread === strip.value ? "all" : strip.value });
    };
    const track = Object.assign(element("div", "track"), { strip });
    this.paint(strip, track.appendChild(element("canvas")));
    strip.element = element("div", "strip");
    strip.element.append(label, track);
    return strip.element;
  }

  /** The weight of each layer in each column of a strip. */
  columnsOf(strip) {
    const { time, step, view } = this;
    const { marks, profile, units } = this.page;
    const amounts = time[units.measure];
    const count = Math.ceil((view.to - view.from) / step);
    const sums = new Float64Array(LAYERS * count);
    const ramps = new Float64Array(LAYERS * count); // how what long spans add changes there
    for (const row of strip.rows) {
      const layer = marks?.byRow[row] ? 0 : 1 + profile.rows.state[row];
      for (let span = time.starts[row], end = time.starts[row + 1]; span < end; span++) {
        const from = Math.max(time.first[span], view.from) - view.from;
        const to = Math.min(time.first[span] + time.length[span], view.to) - view.from;
        if (from >= to) continue;
        const each = amounts[span] / time.length[span];
        const first = (from / step) | 0;
        const last = ((to - 1) / step) | 0;
        sums[LAYERS * first + layer] += each * (Math.min(to, (first + 1) * step) - from);
        if (last === first) continue;
        sums[LAYERS * last + layer] += each * (to - last * step);
        ramps[LAYERS * (first + 1) + layer] += each * step;
        ramps[LAYERS * last + layer] -= each * step;
      }
    }
    for (let at = LAYERS; at < sums.length; at++) sums[at] += ramps[at] += ramps[at - LAYERS];
    return sums;
  }

  heightsOf(strip) {
    strip.columns ??= this.columnsOf(strip);
    const heights = new Float64Array(strip.columns.length / LAYERS);
    strip.columns.forEach((weight, at) => (heights[(at / LAYERS) | 0] += weight));
    return heights;
  }

  /** The weight that fills a column: for a clock, a thread that is busy all the time. */
  fullHeight(strip) {
    const { units } = this.page;
    const columnNs = this.step * this.time.sliceNs;
    const busy = units.isTime ? columnNs : this.meanPeriod && columnNs / this.meanPeriod;
    if (strip.isSum) return Math.max(busy, ...this.heightsOf(strip));
    if (busy) return busy;
    const peers = this.strips.length ? this.strips.slice(0, LISTED_THREADS) : [strip];
    return (this.tallest ||= Math.max(...peers.map((peer) => Math.max(...this.heightsOf(peer)))));
  }

  paint(strip, canvas) {
    const height = (strip === this.overview ? 1.5 : 1) * STRIP_HEIGHT - 2;
    const pen = penFor(canvas, this.width, height);
    const colors = [matchColor(), ...STATES.map((kind) => kindColor(kind))];
    const full = this.fullHeight(strip);
    const edge = (column) =>
      Math.round(this.placeOf(this.view.from + column * this.step) * this.width);
    this.heightsOf(strip).forEach((sum, column) => {
      if (sum < 0.01) return;
      const scale = Math.max(height / Math.max(sum, full), 1.5 / sum);
      for (let layer = 0, bottom = height; layer < LAYERS; layer++) {
        const size = strip.columns[LAYERS * column + layer] * scale;
        if (size < 0.01) continue;
        pen.globalAlpha = this.page.marks && layer ? 0.4 : 1;
        pen.fillStyle = colors[layer];
        pen.fillRect(edge(column), (bottom -= size), edge(column + 1) - edge(column), size);
      }
    });
  }

  revealThread() {
    const top =
      STRIP_HEIGHT * this.strips.findIndex(({ value }) => value === this.page.state.thread);
    const room = this.scroller.clientHeight - byId("ruler").offsetHeight - STRIP_HEIGHT;
    if (top >= 0) this.scroller.scrollTop = clamp(this.scroller.scrollTop, top - room, top);
  }

  sliceAt(event) {
    const { left, width } = byId("axis").getBoundingClientRect();
    const { from, to } = this.view;
    return from + clamp((event.clientX - left) / width, 0, 1) * (to - from);
  }

  point(event) {
    const strip = event.pointerType === "mouse" && event.target.closest(".track")?.strip;
    if (!strip) return showTip(null, null);
    const { view, step } = this;
    const column = Math.floor((Math.min(this.sliceAt(event), view.to - 1) - view.from) / step);
    const from = view.from + column * step;
    const names = ["marked", ...STATES.map((kind) => KIND_NAMES[kind])];
    const amounts = names.flatMap((name, layer) => {
      const weight = Math.round(strip.columns[LAYERS * column + layer]);
      return weight > 0 ? [[`${name}: ${this.page.units.amount(weight)}`]] : [];
    });
    showTip(event, [
      [strip.text],
      [this.clock.describe({ from, to: Math.min(from + step, view.to) }), "quiet"],
      ...amounts,
    ]);
  }

  /** Taking hold of an edge of the range moves that edge. */
  startDrag(event) {
    if (event.button || !event.target.closest(".track, #axis")) return;
    const { range } = this.page;
    const slice = this.sliceAt(event);
    const reach =
      ((event.pointerType === "mouse" ? 4 : 12) * (this.view.to - this.view.from)) / this.width;
    const isNear = (edge) => range && Math.abs(range[edge] - slice) <= reach;
    const anchor = isNear("to") ? range.from : isNear("from") ? range.to : Math.round(slice);
    this.drag = { x: event.clientX, anchor, range: null };
    this.scroller.setPointerCapture(event.pointerId);
    showTip(null, null);
  }

  moveDrag(event) {
    const { drag } = this;
    if (!drag.range && Math.abs(event.clientX - drag.x) < SHORTEST_DRAG) return;
    const slice = Math.round(this.sliceAt(event));
    const from = Math.min(slice, drag.anchor, this.view.to - 1);
    this.showRange((drag.range = { from, to: Math.max(slice, drag.anchor, from + 1) }));
  }

  endDrag(event) {
    if (!this.drag) return;
    this.moveDrag(event);
    const { range } = this.drag;
    this.drag = null;
    this.page.set({ time: range ? this.clock.format(range) : "" }, "time");
  }

  cancelDrag() {
    this.drag = null;
    this.showRange(this.page.range);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (across) this.moveRange(across, event.shiftKey);
    else if (down) this.moveThread(down);
    else if (event.key === "Enter" && this.page.range) byId("magnify").click();
    else return;
    event.preventDefault();
  }

  /** Moves the range, or with `isResize` its end. The first key selects the first tenth. */
  moveRange(direction, isResize) {
    const { view } = this;
    const step = this.clock.roundStep((view.to - view.from) / KEY_STEPS);
    let { from, to } = this.page.range ?? {
      from: view.from,
      to: Math.min(view.to, view.from + 5 * step),
    };
    if (this.page.range && isResize) {
      to = clamp(to + direction * step, Math.min(from + step, to), view.to);
    } else if (this.page.range) {
      const shift = clamp(direction * step, view.from - from, view.to - to);
      [from, to] = [from + shift, to + shift];
    }
    this.page.set({ time: this.clock.format({ from, to }) }, "time", true);
  }

  moveThread(direction) {
    const choices = ["all", ...this.strips.map(({ value }) => value)];
    const at = Math.max(0, choices.indexOf(this.page.state.thread)) + direction;
    this.page.set({ thread: choices[clamp(at, 0, choices.length - 1)] });
  }
}
