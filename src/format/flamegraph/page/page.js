// The controls, and the state that they share, which is kept in the address after the "#".

const LISTED_THREADS = 200;
const PATH_BUTTONS = 7;

/** Plain text matches in any case; text between slashes is a regular expression. */
function matcher(query) {
  const pattern = /^\/(.+)\/(i?)$/.exec(query);
  if (!pattern) {
    const lower = query.toLowerCase();
    return (name) => name.toLowerCase().includes(lower);
  }
  try {
    const expression = new RegExp(pattern[1], pattern[2]);
    return (name) => expression.test(name);
  } catch {
    return () => false;
  }
}

class Page {
  constructor(profile) {
    this.profile = profile;
    this.pinned = -1; // the function that was clicked in the table
    this.graph = new Graph();
    this.table = new FunctionTable(this);
    document.title = byId("title").textContent = byId("title").title = profile.title;
    this.listSeries();
    this.listThreads();
    this.defaults = {
      series: String(profile.isComparison ? -1 : profile.mainSeries),
      thread: "all",
      measure: profile.weighsPeriods ? "periods" : "samples",
      split: !profile.isComparison && this.threadNames > 1 ? "1" : "",
      invert: "",
      table: "1",
      theme: "",
      search: "",
      zoom: "",
    };
    this.listen();
    this.readAddress();
  }

  listSeries() {
    const options = this.profile.isComparison
      ? [
          ["Width: both", -1],
          ["Width: before", 0],
          ["Width: after", AFTER],
        ]
      : this.profile.series.map(({ event }, index) => [event, index]);
    byId("series").append(...options.map(([text, value]) => new Option(text, value)));
    byId("series").hidden = options.length < 2;
  }

  /** Offers the busiest thread names, processes and threads, as "field:value of the field". */
  listThreads() {
    const { rows, threads } = this.profile;
    const weights = this.profile.weighsPeriods ? rows.periods : rows.samples;
    // Events have unlike units, so it is a thread's shares of them that add up.
    const totals = new Float64Array(this.profile.series.length);
    for (let row = 0; row < rows.count; row++) totals[rows.series[row]] += weights[row];
    const shares = new Float64Array(threads.length);
    for (let row = 0; row < rows.count; row++)
      shares[rows.thread[row]] += weights[row] / (totals[rows.series[row]] || 1);
    const select = byId("thread");
    select.append(new Option("All threads", "all"));
    for (const [field, label] of [
      ["name", "Thread names"],
      ["pid", "Processes"],
      ["tid", "Threads"],
    ]) {
      const choices = new Map();
      threads.forEach((thread, index) => {
        const value = thread[field];
        if (!shares[index] || value === -1) return;
        const text =
          field === "name" ? value || "(unnamed thread)" : `${thread.name} (${field} ${value})`;
        const choice = choices.get(value) ?? { value, text, share: 0 };
        if (thread.tid === thread.pid) choice.text = text;
        choice.share += shares[index];
        choices.set(value, choice);
      });
      if (field === "name") this.threadNames = choices.size;
      if (choices.size < 2) continue;
      const busiest = [...choices.values()]
        .sort((a, b) => b.share - a.share)
        .slice(0, LISTED_THREADS);
      const group = select.appendChild(element("optgroup"));
      group.label =
        choices.size > LISTED_THREADS ? `${label}: the busiest ${LISTED_THREADS}` : label;
      group.append(...busiest.map(({ text, value }) => new Option(text, `${field}:${value}`)));
    }
    select.hidden = select.length < 2;
    byId("split").hidden = this.threadNames < 2;
  }

  listen() {
    for (const name of ["series", "thread", "measure"]) {
      byId(name).onchange = () => this.set({ [name]: byId(name).value });
    }
    for (const name of ["split", "invert", "table", "theme"])
      byId(name).onclick = () => this.toggle(name);
    byId("search").oninput = () => this.set({ search: byId("search").value });
    const { canvas } = this.graph;
    canvas.onmousemove = (event) => this.point(event);
    canvas.onmouseleave = () => this.point(null);
    canvas.onclick = (event) => {
      const box = this.graph.boxAt(event);
      if (box) this.zoom(box.node ?? box.crowd[0]);
    };
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("popstate", () => this.readAddress());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.set({});
  }

  readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const state = {};
    for (const [name, fallback] of Object.entries(this.defaults)) {
      const options = byId(name)?.options;
      const isValid = !options || [...options].some(({ value }) => value === given.get(name));
      state[name] = (isValid ? given.get(name) : null) ?? fallback;
    }
    this.apply(state);
  }

  /** Zooming is a step in the browser's history, so that Back undoes it. */
  set(changes) {
    const isStep = "zoom" in changes && changes.zoom !== this.state.zoom;
    if ("search" in changes) this.pinned = -1;
    this.apply({ ...this.state, ...changes });
    const changed = Object.entries(this.state).filter(
      ([name, value]) => value !== this.defaults[name],
    );
    try {
      history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(changed)}`);
    } catch {
      // A sandboxed frame has no history, and browsers limit how fast it may change.
    }
  }

  toggle(name) {
    if (name === "theme") this.set({ theme: isDark() ? "light" : "dark" });
    else
      this.set({ [name]: this.state[name] ? "" : "1", ...(name === "table" ? {} : { zoom: "" }) });
  }

  zoom(node) {
    if (!node) return;
    this.point(null);
    this.set({
      zoom: this.tree
        .pathTo(node)
        .slice(1)
        .map(({ frame }) => frame)
        .join("."),
    });
  }

  pin(index) {
    this.pinned = index === this.pinned ? -1 : index;
    this.mark();
    this.graph.draw();
  }

  hover(index) {
    if (index === this.graph.hovered) return;
    this.graph.hovered = index;
    this.graph.drawOutlines();
  }

  press(event) {
    if (event.key === "Escape") {
      const isSearching = this.state.search || this.pinned >= 0;
      byId("search").blur();
      return this.set(isSearching ? { search: "" } : { zoom: "" });
    }
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"))
      return;
    const siblings = this.focus.parent?.children ?? [];
    const action = {
      "/": () => byId("search").select(),
      i: () => this.toggle("invert"),
      s: () => this.threadNames > 1 && this.toggle("split"),
      t: () => this.toggle("table"),
      d: () => this.toggle("theme"),
      ArrowUp: () => this.zoom(this.focus.parent),
      ArrowDown: () => this.zoom(this.tree.children(this.focus)[0]),
      ArrowLeft: () => this.zoom(siblings[siblings.indexOf(this.focus) - 1]),
      ArrowRight: () => this.zoom(siblings[siblings.indexOf(this.focus) + 1]),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  apply(state) {
    const previous = this.state;
    const changed = (...names) => names.some((name) => state[name] !== previous?.[name]);
    this.state = state;
    if (changed("series", "thread", "measure", "invert", "split")) this.tree = this.buildTree();
    if (changed("search")) {
      const matches = state.search ? matcher(state.search) : null;
      this.found = matches && Uint8Array.from(this.profile.functions, ({ name }) => matches(name));
    }
    this.focus = this.tree.follow(state.zoom ? state.zoom.split(".").map(Number) : []);
    this.showControls();
    this.showPath();
    this.showLegend();
    this.mark();
    if (state.table) this.table.show(this.focus, this.found);
    this.graph.show(this.tree, this.focus);
    if (changed("zoom", "invert")) this.graph.reveal();
  }

  buildTree() {
    const { series, thread, measure, invert, split } = this.state;
    const field = thread.split(":")[0];
    const takesThread = (one) => thread === "all" || thread === `${field}:${one[field]}`;
    return new Tree(this.profile, {
      series: Number(series),
      takesThread,
      measure,
      inverted: !!invert,
      split: !!split,
    });
  }

  get series() {
    return this.profile.series[this.profile.isComparison ? AFTER : Number(this.state.series)];
  }

  amount(weight, withUnit = true) {
    const { unit, isBare } = this.series;
    const isSamples = this.state.measure === "samples" && !isBare;
    if (!isSamples && unit === "nanoseconds") return duration(weight);
    if (!withUnit) return wholeNumber(weight);
    if (!isSamples && unit !== "count") return `${wholeNumber(weight)} ${unit}`;
    return plural(weight, isSamples ? "sample" : "event");
  }

  change(weights) {
    return this.tree.share(weights, "after") - this.tree.share(weights, "before");
  }

  describe(weights) {
    const side = (name) =>
      `${percent(this.tree.share(weights, name))} (${this.amount(weights[name])})`;
    return this.profile.isComparison ? `${side("before")} \u2192 ${side("after")}` : side("after");
  }

  showControls() {
    const { state, tree } = this;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.dataset.theme = state.theme || (prefersDark ? "dark" : "light");
    for (const name of ["series", "thread", "measure", "search"]) {
      if (byId(name).value !== state[name]) byId(name).value = state[name];
    }
    for (const name of ["split", "invert", "table"])
      byId(name).setAttribute("aria-pressed", !!state[name]);
    byId("measure").options[1].text = this.series.unit === "nanoseconds" ? "Time" : "Periods";
    byId("measure").hidden = !!this.series.isBare;
    byId("functions").hidden = !state.table;
    const before = this.profile.isComparison ? `${this.amount(tree.root.before)} \u2192 ` : "";
    byId("summary").textContent =
      `${before}${this.amount(tree.root.after)} of ${this.series.event}`;
  }

  showPath() {
    const path = this.tree.pathTo(this.focus);
    const shown =
      path.length > PATH_BUTTONS ? [path[0], null, ...path.slice(2 - PATH_BUTTONS)] : path;
    const parts = shown.flatMap((node) => {
      if (!node) return ["\u203a", "\u00a0\u2026\u00a0"];
      const button = element("button", "", this.profile.functions[node.frame >> 1].name);
      button.onclick = () => this.zoom(node);
      return node.parent ? [this.state.invert ? "\u2039" : "\u203a", button] : [button];
    });
    byId("path").replaceChildren(...parts);
  }

  showLegend() {
    this.kinds ??= new Set(this.profile.functions.map(({ kind }) => kind));
    this.hasInlined ??= this.profile.stacks.frames.some((frame) => frame & 1);
    const kinds = ["user", "kernel", "JIT", "no name", "cut stack"].map((text, kind) => [
      text,
      kindColor(kind),
    ]);
    const items = this.profile.isComparison
      ? [
          ["smaller share", changeColor(-1)],
          ["same", changeColor(0)],
          ["larger share", changeColor(1)],
        ]
      : kinds.filter((_, kind) => this.kinds.has(kind));
    if (this.hasInlined) items.splice(1, 0, ["inlined", kindColor(Kind.user, true)]);
    byId("legend").replaceChildren();
    for (const [text, color] of items)
      byId("legend").appendChild(element("span")).append(swatch(color), text);
  }

  /** Makes the pinned function, or else what the search found, stand out. */
  mark() {
    let marked = this.found;
    if (this.pinned >= 0) {
      marked = new Uint8Array(this.profile.functions.length);
      marked[this.pinned] = 1;
    }
    this.graph.marked = marked;
    let text = this.focus.parent ? this.describe(this.focus) : "";
    if (marked) {
      const weights = this.tree.matching(this.focus, marked);
      text = weights.before + weights.after ? `Matched: ${this.describe(weights)}` : "No match";
    }
    byId("matches").textContent = text;
  }

  tipLines({ node, crowd }) {
    if (crowd)
      return [
        [`${plural(crowd.length, "frame")} too narrow to draw`],
        ["The table and the search find them"],
      ];
    const { name, module, file, kind } = this.profile.functions[node.frame >> 1];
    const lines = [[name], [`Total: ${this.describe(node)}`]];
    if (this.profile.isComparison) {
      lines.push([`${points(this.change(node))} points`, this.change(node) > 0 ? "more" : "less"]);
    } else if (!this.state.invert) {
      const below = this.tree.children(node).reduce((sum, child) => sum + child.after, 0);
      lines.push([`Self: ${this.describe({ after: Math.max(0, node.after - below) })}`]);
    }
    const remark =
      name === "[truncated]" ? "The outer frames of these stacks were not recorded" : "";
    const nature = [
      "",
      "kernel",
      "JIT code",
      "no symbol was found",
      remark,
      node.parent ? "thread name" : "",
    ][kind];
    const facts = new Set([node.frame & 1 ? "inlined" : "", nature, module, file]);
    return [...lines, [[...facts].filter(Boolean).join(" \u00b7 "), "quiet"]];
  }

  point(event) {
    const box = event && this.graph.boxAt(event);
    const tip = byId("tip");
    tip.hidden = !box;
    this.graph.canvas.style.cursor = box ? "pointer" : "";
    this.hover(box?.node ? box.node.frame >> 1 : -1);
    if (!box) return;
    tip.replaceChildren(
      ...this.tipLines(box).map(([text, className]) => element("div", className, text)),
    );
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
    const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
  }
}

const page = new Page(decodeProfile(JSON.parse(byId("profile").textContent)));
