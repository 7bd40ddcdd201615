// The sortable table of the zoomed frame and the functions under it.

const ROWS_AT_A_TIME = 100;
const PARTS = [
  ["Self", "self"],
  ["Total", "total"],
];
const ORDER_SIGNS = { down: "\u25be", up: "\u25b4", size: "\u00b1" };
const ORDER_HINTS = { down: "highest first", up: "lowest first", size: "largest change first" };

/**
 * A column has a `key` to sort functions by, a way to `fill` a cell, and the `orders` that its
 * heading goes through. The classes "roomy" and "wide" leave it out of a narrow table.
 */
class FunctionTable {
  constructor(page) {
    this.page = page;
    this.columns = [
      ...(page.profile.isComparison ? this.changeColumns() : this.plainColumns()),
      ...this.nameColumns(),
    ];
    this.sorts = this.columns.flatMap(({ id, orders }) => orders.map((order) => `${id}.${order}`));
    for (const column of this.columns) {
      column.header = element("th");
      column.header.append(element("button", "", column.title));
      column.header.onclick = () => page.set({ sort: `${column.id}.${this.nextOrder(column)}` });
      byId("columns").append(column.header);
    }
    byId("more").onclick = () => {
      const first = this.limit;
      this.render(this.limit * 4);
      this.focusRow(byId("rows").children[first]);
    };
    byId("rows").onmouseleave = () => page.hover(-1);
    byId("rows").onkeydown = (event) => this.press(event);
  }

  plainColumns() {
    return PARTS.flatMap(([title, part]) => {
      const key = (index) => this.after[part][index];
      const fillAmount = (cell, index) =>
        (cell.textContent = this.page.units.amount(key(index), false));
      const fillShare = (cell, index) => {
        const share = this.page.units.share(key(index));
        fillBar(cell, percent(share), share);
      };
      const orders = ["down", "up"];
      return [
        { id: part, title, className: "number roomy", orders, key, fill: fillAmount },
        {
          id: `${part}-share`,
          title: `${title} %`,
          className: "number",
          orders,
          key,
          fill: fillShare,
        },
      ];
    });
  }

  changeColumns() {
    return PARTS.flatMap(([title, part]) => {
      const key = (index) =>
        this.page.units.change(this.before[part][index], this.after[part][index]);
      const fill = (cell, index) => {
        cell.textContent = this.page.units.changeText(key(index), false);
        if (/[1-9]/.test(cell.textContent)) cell.classList.add(key(index) > 0 ? "more" : "less");
      };
      const orders = ["size", "down", "up"];
      return [
        { id: `${part}-change`, title: `${title} change`, className: "number", orders, key, fill },
        ...["before", "after"].map((side) => this.sideColumn(title, part, side)),
      ];
    });
  }

  sideColumn(title, part, side) {
    const key = (index) => this[side][part][index];
    const fill = (cell, index) => {
      const { units, profile } = this.page;
      const share = units.share(key(index), side);
      fillBar(cell, profile.isAbsolute ? units.amount(key(index), false) : percent(share), share);
    };
    const className = part === "self" ? "number roomy" : "number wide";
    return {
      id: `${part}-${side}`,
      title: `${title} ${side}`,
      className,
      orders: ["down", "up"],
      key,
      fill,
    };
  }

  nameColumns() {
    const of = (index) => this.page.profile.functions[index];
    const fillName = (cell, index) => {
      const name = cell.appendChild(element("div"));
      name.append(swatch(kindColor(of(index).kind)), of(index).name);
      cell.title = [of(index).name, of(index).module].join("\n").trim();
    };
    const fillModule = (cell, index) =>
      cell.append(element("div", "", (cell.title = of(index).module)));
    const orders = ["up", "down"];
    const className = this.page.profile.isComparison ? "module wide" : "module roomy";
    return [
      // Functions are numbered in the order of their names.
      {
        id: "name",
        title: "Function",
        className: "name",
        orders,
        key: (index) => index,
        fill: fillName,
      },
      {
        id: "module",
        title: "Module",
        className,
        orders,
        key: (index) => of(index).module,
        fill: fillModule,
      },
    ];
  }

  nextOrder(column) {
    const at = column === this.sortedBy ? column.orders.indexOf(this.order) + 1 : 0;
    return column.orders[at % column.orders.length];
  }

  classOf(column) {
    // What the table is sorted by is never left out.
    const isChosen = column === this.sortedBy && column !== this.columns[0];
    return isChosen ? `${column.className} sorted` : column.className;
  }

  show() {
    const { tree, focus, found, state } = this.page;
    const { before, after } = tree.selection;
    if (this.focus !== focus) {
      this.focus = focus;
      this.after = tree.functionsUnder(focus, after);
      this.before = before && tree.functionsUnder(focus, before);
    }
    const [id, order] = state.sort.split(".");
    Object.assign(this, { order, sortedBy: this.columns.find((column) => column.id === id) });
    this.list(found.marks?.flags);
    this.showHeadings();
    this.render(ROWS_AT_A_TIME);
    byId("functions").scrollTop = 0;
  }

  list(flags) {
    const { before, after, order } = this;
    const [listed, keys] = [[], new Array(after.total.length).fill(0)];
    for (let index = 0; index < keys.length; index++) {
      if ((flags && !flags[index]) || !(after.total[index] || before?.total[index])) continue;
      listed.push(index);
      keys[index] = this.sortedBy.key(index);
    }
    const sign = order === "up" ? 1 : -1;
    const total = (index) =>
      before
        ? Math.abs(this.page.units.change(before.total[index], after.total[index]))
        : after.total[index];
    this.listed = listed.sort(
      (a, b) =>
        (order === "size" && Math.abs(keys[b]) - Math.abs(keys[a])) ||
        sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])) ||
        total(b) - total(a),
    );
  }

  showHeadings() {
    for (const column of this.columns) {
      const { header } = column;
      header.className = this.classOf(column);
      header.title = `Sort: ${ORDER_HINTS[this.nextOrder(column)]}`;
      header.removeAttribute("aria-sort");
      header.firstChild.dataset.sign = column === this.sortedBy ? ORDER_SIGNS[this.order] : "";
    }
    const spoken = { down: "descending", up: "ascending", size: "other" }[this.order];
    this.sortedBy.header.setAttribute("aria-sort", spoken);
  }

  render(limit) {
    this.limit = limit;
    const hadFocus = byId("rows").contains(document.activeElement);
    const shown = this.listed.slice(0, limit);
    if (this.listed.includes(this.page.marked, limit)) shown.push(this.page.marked);
    const rows = document.createDocumentFragment();
    for (const index of shown) rows.append(this.row(index));
    byId("rows").replaceChildren(rows);
    const left = this.listed.length - shown.length;
    byId("more").hidden = !left;
    byId("more").textContent = `Show more (${wholeNumber(left)} left)`;
    const stop = this.showMark();
    if (hadFocus) stop?.focus({ preventScroll: true });
  }

  row(index) {
    const row = Object.assign(element("tr"), { index });
    for (const column of this.columns)
      column.fill(row.appendChild(element("td", this.classOf(column))), index);
    row.onmouseenter = row.onfocus = () => this.page.hover(index);
    row.onclick = () => this.page.toggleMark(index);
    return row;
  }

  /** The Tab key stops at one row only: the marked one, or else the first. Gives that row. */
  showMark() {
    const rows = [...byId("rows").children];
    const marked = rows.find(({ index }) => index === this.page.marked);
    const stop = marked ?? rows.find((row) => row === document.activeElement) ?? rows[0];
    for (const row of rows) {
      row.setAttribute("aria-selected", row === marked);
      row.tabIndex = row === stop ? 0 : -1;
    }
    return stop;
  }

  revealMark() {
    if (this.listed.includes(this.page.marked, this.limit)) this.render(this.limit);
    this.showMark();
    byId("rows").querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }

  focusRow(row) {
    if (!row) return;
    for (const other of byId("rows").children) other.tabIndex = other === row ? 0 : -1;
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
  }

  press(event) {
    const rows = [...byId("rows").children];
    const screen = Math.floor(byId("functions").clientHeight / event.target.offsetHeight) - 1;
    const steps = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -screen,
      PageDown: screen,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in steps)
      this.focusRow(rows[clamp(rows.indexOf(event.target) + steps[event.key], 0, rows.length - 1)]);
    else if (event.key === "Enter" || event.key === " ") event.target.click();
    else return;
    event.preventDefault();
  }
}
