// The controls, and the state that they share, which is kept in the address after the "#".

const LONGEST_PATH = 12;

class Page {
  constructor(profile) {
    this.profile = profile;
    this.clock = profile.time && new Clock(profile.time);
    this.graph = new Graph();
    this.table = new FunctionTable(this);
    this.threadMenu = new ThreadMenu(profile);
    this.timeline = profile.time && new Timeline(this);
    this.source = profile.lines && new SourceView(this);
    document.title = byId("title").textContent = byId("title").title = profile.title;
    byId("remark").textContent = profile.hasUntimed
      ? "Some samples have no time, and are in no selection of time."
      : "";
    byId("split").hidden = this.threadMenu.names < 2;
    byId("source").hidden = !this.source;
    this.listSeries();
    this.defaults = {
      series: String(profile.isComparison ? -1 : profile.mainSeries),
      thread: "all",
      measure: profile.weighsPeriods ? "periods" : "samples",
      split: !profile.isComparison && this.threadMenu.names > 1 ? "1" : "",
      invert: "",
      table: "1",
      source: profile.lines?.hasText ? "1" : "",
      strips: "1",
      theme: "",
      search: "",
      zoom: "",
      time: "",
      view: "",
      sort: this.table.sorts[0],
      mark: "",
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

  listen() {
    for (const name of ["series", "thread", "measure"]) {
      byId(name).onchange = () => this.set({ [name]: byId(name).value });
    }
    for (const name of ["split", "invert", "table", "source", "theme"])
      byId(name).onclick = () => this.toggle(name);
    byId("search").oninput = () => this.set({ search: byId("search").value, mark: "" });
    const { canvas } = this.graph;
    canvas.onmousemove = (event) => this.point(event);
    canvas.onmouseleave = () => this.point(null);
    canvas.onclick = (event) => {
      const box = this.graph.boxAt(event);
      if (box) this.zoom(box.node ?? box.crowd[0]);
    };
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("popstate", () => this.readAddress());
    new ResizeObserver(() => this.showPath()).observe(byId("path"));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.apply(this.state, "theme");
  }

  isValid(name, value) {
    const isOffered = () => [...byId(name).options].some((option) => option.value === value);
    const isTime = () => this.clock?.parse(value);
    const check = {
      series: isOffered,
      measure: isOffered,
      time: isTime,
      view: isTime,
      thread: () => this.threadMenu.texts.has(value),
      sort: () => this.table.sorts.includes(value),
      mark: () => /^\d+$/.test(value) && value < this.profile.rootFrame >> 1,
      source: () => this.source,
    }[name];
    return value !== null && (!check || check());
  }

  readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const state = { ...this.defaults };
    for (const name in state)
      if (this.isValid(name, given.get(name))) state[name] = given.get(name);
    this.keyStep = null;
    this.apply(state);
  }

  /**
   * A change of the state named `step` is a step in the browser's history, so that Back undoes it.
   * A run of such changes `byKey` is one step.
   */
  set(changes, step = null, byKey = false) {
    if (Object.entries(changes).every(([name, value]) => value === this.state[name])) return;
    const isStep = step && !(byKey && this.keyStep === step);
    if (step) this.keyStep = byKey ? step : null;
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
    if (name === "theme") return this.set({ theme: isDark() ? "light" : "dark" });
    const isNewTree = name === "split" || name === "invert";
    this.set({ [name]: this.state[name] ? "" : "1", ...(isNewTree && { zoom: "" }) });
  }

  zoom(node, byKey = false) {
    if (!node) return;
    this.point(null);
    const frames = this.tree.pathTo(node).map(({ frame }) => frame);
    this.set({ zoom: frames.slice(1).join(".") }, "zoom", byKey);
  }

  /** The function of the marked row, or -1. */
  get marked() {
    return this.state.mark ? Number(this.state.mark) : -1;
  }

  toggleMark(index) {
    this.set({ mark: index === this.marked ? "" : String(index) });
  }

  hover(index) {
    if (index === this.graph.hovered) return;
    this.graph.hovered = index;
    this.graph.drawOutlines();
  }

  /** Undoes one thing at a time. */
  escape() {
    const { search, mark, zoom } = this.state;
    byId("search").blur();
    if (this.timeline?.drag) this.timeline.cancelDrag();
    else if (search || mark) this.set({ search: "", mark: "" });
    else if (zoom) this.set({ zoom: "" }, "zoom");
    else this.set({ time: "", view: "" }, "time");
  }

  press(event) {
    if (event.key === "Escape") return this.escape();
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (event.target.matches("input, select")) return;
    if (event.key.startsWith("Arrow") && event.target.closest("#details")) return;
    const siblings = this.focus.parent?.children ?? [];
    const action = {
      "/": () => byId("search").select(),
      i: () => this.toggle("invert"),
      s: () => this.threadMenu.names > 1 && this.toggle("split"),
      t: () => this.toggle("table"),
      c: () => this.source && this.toggle("source"),
      d: () => this.toggle("theme"),
      ArrowUp: () => this.zoom(this.focus.parent, true),
      ArrowDown: () => this.zoom(this.tree.children(this.focus)[0], true),
      ArrowLeft: () => this.zoom(siblings[siblings.indexOf(this.focus) - 1], true),
      ArrowRight: () => this.zoom(siblings[siblings.indexOf(this.focus) + 1], true),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** Shows `state`, doing only the work that its changes call for. `stale` counts as changed. */
  apply(state, stale = null) {
    const previous = this.state;
    const changed = (...names) =>
      names.some((name) => name === stale || state[name] !== previous?.[name]);
    this.state = state;
    const isNewTree = changed("series", "thread", "measure", "time", "invert", "split");
    if (isNewTree) this.buildTree();
    const focus = this.tree.follow(state.zoom ? state.zoom.split(".").map(Number) : []);
    const isNewFocus = focus !== this.focus;
    this.focus = focus;
    if (changed("search")) this.found = search(this.profile, state.search);
    if (changed("search", "mark")) this.marks = state.mark ? this.marksOfRow() : this.found.marks;
    this.showControls();
    this.showMatches();
    this.showPath();
    if (isNewFocus || changed("theme")) this.showLegend();
    this.timeline?.show(changed);
    this.showDetails(isNewFocus, changed);
    if (isNewFocus || changed("search", "mark")) this.graph.show(this);
    if (isNewFocus || changed("zoom")) this.graph.revealFocus();
    // A frame that was just clicked stays in view, wherever the marks are.
    const isClick = previous && changed("zoom") && state.zoom;
    if (this.marks && !isClick && (isNewFocus || changed("search", "mark")))
      this.graph.revealMarks();
    this.graph.draw();
  }

  buildTree() {
    const { profile, state } = this;
    const series = Number(state.series);
    this.range = this.clock?.parse(state.time);
    const selection = selectRows(profile, {
      series,
      takesThread: takesThread(state.thread),
      measure: state.measure,
      range: this.range,
    });
    this.tree = new (state.invert ? CallerTree : CalleeTree)(profile, selection, {
      series,
      split: !!state.split,
    });
    const shown = profile.series[profile.isComparison ? AFTER : series];
    this.units = new Units(profile, shown, state.measure, this.tree.root);
  }

  marksOfRow() {
    const flags = new Uint8Array(this.profile.functions.length);
    flags[this.marked] = 1;
    return marksOf(this.profile, flags);
  }

  showControls() {
    const { state, tree, units } = this;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.dataset.theme = state.theme || (prefersDark ? "dark" : "light");
    for (const name of ["series", "measure", "search"]) {
      if (byId(name).value !== state[name]) byId(name).value = state[name];
    }
    this.threadMenu.show(state.thread);
    for (const name of ["split", "invert", "table", "source"])
      byId(name).setAttribute("aria-pressed", !!state[name]);
    byId("search").setAttribute("aria-invalid", !!this.found.problem);
    byId("measure").options[1].text = units.series.unit === "nanoseconds" ? "Time" : "Periods";
    byId("measure").hidden = !!units.series.isBare;
    let amount = units.amount(tree.root.after);
    if (this.profile.isAbsolute) amount = units.describe(tree.root);
    else if (this.profile.isComparison)
      amount = `${units.amount(tree.root.before)} \u2192 ${amount}`;
    const { event } = units.series;
    byId("summary").textContent = event === "samples" ? amount : `${amount} of ${event}`;
  }

  showMatches() {
    const { focus, tree, units } = this;
    let report = { text: focus.parent ? units.describe(focus) : "" };
    if (this.marks) report = matchReport(this, this.marks);
    else if (this.found.problem) report = { text: this.found.problem };
    if (!tree.order.length && !report.remedy) report = { text: "No samples in this selection" };
    byId("matches").textContent = report.text;
    byId("remedy").hidden = !report.remedy;
    byId("remedy").onclick = () => this.set(report.remedy, "zoom");
  }

  /** The way to the zoomed frame. Steps are left out from the middle until the rest fits. */
  showPath() {
    const sign = this.state.invert ? "\u2039" : "\u203a";
    const path = this.tree.pathTo(this.focus);
    const [root, ...steps] = [path[0], ...path.slice(1).slice(-LONGEST_PATH)].map((node) => {
      const button = element("button", "", this.profile.functions[node.frame >> 1].name);
      button.title = button.textContent;
      button.onclick = () => this.zoom(node);
      return button;
    });
    const nav = byId("path");
    const hadFocus = nav.contains(document.activeElement);
    nav.classList.remove("tight");
    for (; ; steps.shift()) {
      const gap = steps.length < path.length - 1 ? [sign, "\u00a0\u2026\u00a0"] : [];
      nav.replaceChildren(root, ...gap, ...steps.flatMap((step) => [sign, step]));
      if (steps.length < 2 || nav.scrollWidth <= nav.clientWidth) break;
    }
    nav.classList.add("tight");
    if (hadFocus) nav.lastChild.focus();
  }

  showLegend() {
    const { profile } = this;
    this.kinds ??= new Set(profile.functions.map(({ kind }) => kind));
    this.hasInlined ??= profile.stacks.frame.some((frame) => frame & 1);
    const changes = profile.isAbsolute
      ? ["shrank", "same", "grew"]
      : ["smaller share", "same", "larger share"];
    const items = profile.isComparison
      ? changes.map((text, at) => [text, changeColor(at - 1)])
      : KIND_NAMES.map((text, kind) => [text, kindColor(kind)]).filter(
          (_, kind) => this.kinds.has(kind) && !STATES.includes(kind),
        );
    if (this.hasInlined) items.unshift(["inlined", kindColor(Kind.user, true)]);
    const fill = (id, entries) =>
      byId(id).replaceChildren(
        ...entries.map(([text, color]) => {
          const item = element("span");
          item.append(swatch(color), text);
          return item;
        }),
      );
    fill("legend", items);
    fill("totals", profile.isComparison ? [] : this.stateTotals());
  }

  /** How the zoomed stacks divide into user, kernel and waiting time, by their innermost frames. */
  stateTotals() {
    const { units } = this;
    const sums = this.tree.statesUnder(this.focus);
    const kinds = STATES.filter((kind) => this.kinds.has(kind) || kind === Kind.user);
    // A recording of user space alone does not show that the kernel took no time.
    if (kinds.length < 2) return this.kinds.has(Kind.user) ? [["user", kindColor(Kind.user)]] : [];
    return kinds.map((kind) => {
      const sum = sums[STATES.indexOf(kind)];
      const amount = units.isTime && sum ? ` (${units.amount(sum)})` : "";
      return [`${KIND_NAMES[kind]} ${percent(units.share(sum))}${amount}`, kindColor(kind)];
    });
  }

  /** The table, and the source of the marked function or else of the zoomed one. */
  showDetails(isNewFocus, changed) {
    const { state, focus } = this;
    const isFunction = focus.frame < this.profile.rootFrame;
    const chosen = state.mark ? this.marked : isFunction ? focus.frame >> 1 : -1;
    const showsSource = !!state.source && (chosen >= 0 || !this.defaults.source || !state.table);
    byId("functions").hidden = !state.table;
    byId("lines").hidden = !showsSource;
    byId("details").hidden = !state.table && !showsSource;
    if (state.table && (isNewFocus || changed("table", "search", "sort", "theme")))
      this.table.show();
    if (state.table && changed("mark")) this.table.revealMark();
    if (showsSource && (isNewFocus || changed("source", "mark", "table"))) this.source.show(chosen);
  }

  tipLines({ node, crowd }) {
    if (crowd)
      return [
        [`${plural(crowd.length, "frame")} too narrow to draw`],
        ["The table and the search find them"],
      ];
    const { units } = this;
    const { name, module, file, kind } = this.profile.functions[node.frame >> 1];
    const lines = [[name], [`Total: ${units.describe(node)}`]];
    if (this.profile.isComparison) {
      const change = units.change(node.before, node.after);
      lines.push([units.changeText(change), change > 0 ? "more" : change < 0 ? "less" : ""]);
    } else if (!this.state.invert) {
      const below = this.tree.children(node).reduce((sum, child) => sum + child.after, 0);
      lines.push([`Self: ${units.describe({ after: Math.max(0, node.after - below) })}`]);
    }
    const nature = {
      [Kind.kernel]: "kernel",
      [Kind.jit]: "JIT code",
      [Kind.unnamed]: "no symbol was found",
      [Kind.remark]:
        name === "[truncated]" ? "The outer frames of these stacks were not recorded" : "",
      [Kind.running]: "On a CPU, where no sample was taken",
      [Kind.untraced]: "The records that would tell were lost",
      [Kind.preempted]: "Ready to run, but waiting for a CPU",
      [Kind.blocked]: "Asleep, or waiting for a lock or for I/O",
      [Kind.group]: node.parent ? "thread name" : "",
    }[kind];
    const inlined = node.inlined === 1 ? "inlined" : node.inlined ? "sometimes inlined" : "";
    const facts = new Set([inlined, nature, module, file]);
    return [...lines, [[...facts].filter(Boolean).join(" \u00b7 "), "quiet"]];
  }

  point(event) {
    const box = event && this.graph.boxAt(event);
    this.graph.canvas.style.cursor = box ? "pointer" : "";
    this.hover(box?.node ? box.node.frame >> 1 : -1);
    showTip(event, box && this.tipLines(box));
  }
}

const page = new Page(decodeProfile(JSON.parse(byId("profile").textContent)));
