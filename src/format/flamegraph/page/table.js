// The sortable table of the functions under the zoomed frame.

const ROWS_AT_A_TIME = 100;

class FunctionTable {
  /** `page` gives the tree and the number format, and hears of clicks and hovering. */
  constructor(page) {
    this.page = page;
    this.columns = [
      ...(page.profile.isComparison ? this.changeColumns() : this.plainColumns()),
      ...this.nameColumns(),
    ];
    this.sortedBy = this.columns[0];
    this.descending = true;
    for (const column of this.columns) {
      column.header = element("th", column.className);
      column.header.append(element("button", "", column.title));
      column.header.onclick = () => this.sortBy(column);
      byId("columns").append(column.header);
    }
    byId("more").onclick = () => this.render(this.limit * 4);
    byId("rows").onmouseleave = () => page.hover(-1);
  }

  shareColumn(title, part, side) {
    const key = (entry) => this.page.tree.share(entry[part], side);
    const fill = (cell, entry) => {
      cell.textContent = percent(key(entry));
      cell.classList.add("bar");
      cell.style.setProperty("--share", percent(key(entry)));
    };
    return { title, className: "number wide", key, fill };
  }

  plainColumns() {
    return [
      ["Self", "self"],
      ["Total", "total"],
    ].flatMap(([title, part]) => {
      const key = (entry) => entry[part].after;
      const fill = (cell, entry) => (cell.textContent = this.page.amount(key(entry), false));
      return [
        { title, className: "number", key, fill },
        this.shareColumn(`${title} %`, part, "after"),
      ];
    });
  }

  changeColumns() {
    return [
      ["Self", "self"],
      ["Total", "total"],
    ].flatMap(([title, part]) => {
      const change = (entry) => this.page.change(entry[part]);
      const fill = (cell, entry) => {
        cell.textContent = points(change(entry));
        if (cell.textContent !== "0.00") cell.classList.add(change(entry) > 0 ? "more" : "less");
      };
      return [
        {
          title: `${title} change`,
          className: "number wide",
          key: (entry) => Math.abs(change(entry)),
          fill,
        },
        this.shareColumn(`${title} before`, part, "before"),
        this.shareColumn(`${title} after`, part, "after"),
      ];
    });
  }

  nameColumns() {
    const of = (entry) => this.page.profile.functions[entry.index];
    const fillName = (cell, entry) => {
      cell.append(swatch(kindColor(of(entry).kind)), of(entry).name);
      cell.title = of(entry).name;
    };
    const fillModule = (cell, entry) => (cell.textContent = of(entry).module);
    return [
      {
        title: "Function",
        className: "name",
        isText: true,
        key: (entry) => entry.index,
        fill: fillName,
      },
      {
        title: "Module",
        className: "module",
        isText: true,
        key: (entry) => of(entry).module,
        fill: fillModule,
      },
    ];
  }

  sortBy(column) {
    this.descending = column === this.sortedBy ? !this.descending : !column.isText;
    this.sortedBy = column;
    this.render(ROWS_AT_A_TIME);
  }

  /** `found` has a flag for each function that the search found, or is null. */
  show(focus, found) {
    this.entries = focus.functions ??= this.page.tree.functionsUnder(focus);
    this.found = found;
    this.render(ROWS_AT_A_TIME);
  }

  render(limit) {
    this.limit = limit;
    const sign = this.descending ? -1 : 1;
    const listed = this.entries
      .filter((entry) => !this.found || this.found[entry.index])
      .map((entry) => ({ entry, key: this.sortedBy.key(entry) }))
      .sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key)));
    for (const { header } of this.columns) header.removeAttribute("aria-sort");
    this.sortedBy.header.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    const rows = document.createDocumentFragment();
    for (const { entry } of listed.slice(0, limit)) rows.append(this.row(entry));
    byId("rows").replaceChildren(rows);
    byId("more").hidden = listed.length <= limit;
    byId("more").textContent = `Show more (${wholeNumber(listed.length - limit)} left)`;
  }

  row(entry) {
    const row = element("tr");
    for (const column of this.columns)
      column.fill(row.appendChild(element("td", column.className)), entry);
    row.setAttribute("aria-selected", entry.index === this.page.pinned);
    row.onmouseenter = () => this.page.hover(entry.index);
    row.onclick = () => {
      this.page.pin(entry.index);
      for (const other of byId("rows").children) {
        other.setAttribute("aria-selected", other === row && entry.index === this.page.pinned);
      }
    };
    return row;
  }
}
