// The lines of the chosen function, with their text if the page has it.

const CONTEXT_LINES = 3;
const LONGEST_GAP = 60; // as in page_source.c
const LINES_AT_A_TIME = 2000;

class SourceView {
  constructor(page) {
    this.page = page;
    byId("close-source").onclick = () => page.toggle("source");
  }

  /** [{ file, weights by line }] of a function in the zoomed stacks, the heaviest file first. */
  filesOf(index) {
    const { profile, tree, focus } = this.page;
    const { sites, trie, nodeOfRow } = (this.lines ??= decodeLines(
      profile.lines,
      profile.rows.count,
    ));
    if (this.focus !== focus) {
      this.focus = focus;
      this.sums = trie.sum(tree.rowsOf(focus), nodeOfRow, tree.selection.after, 0);
    }
    const files = new Map();
    sites.forEach((site, at) => {
      const total = this.sums.total[at];
      if (site.index !== index || !total) return;
      if (!files.has(site.file))
        files.set(site.file, {
          file: profile.lines.files[site.file],
          lines: new Map(),
          sum: 0,
          start: site.start,
        });
      const { lines } = files.get(site.file);
      const known = lines.get(site.line) ?? { self: 0, total: 0 };
      lines.set(site.line, { self: known.self + this.sums.self[at], total: known.total + total });
      files.get(site.file).sum += total;
    });
    return [...files.values()].sort((a, b) => b.sum - a.sum);
  }

  show(index) {
    const { profile } = this.page;
    const chosen = profile.functions[index];
    byId("chosen").textContent = byId("chosen").title = chosen?.name ?? "Source";
    const files = chosen ? this.filesOf(index) : [];
    const parts = files.flatMap((file) => this.section(file));
    if (!chosen)
      parts.push(element("p", "quiet", "Click a frame or a row of the table to see its lines."));
    else if (!files.length)
      parts.push(element("p", "quiet", "It has no samples of its own in this selection."));
    if (chosen && !profile.lines.hasCalls)
      parts.push(
        element(
          "p",
          "quiet",
          "To keep this page small, lines count only their own samples, and not their calls.",
        ),
      );
    const listing = byId("listing");
    listing.replaceChildren(...parts);
    listing.scrollTop = 0;
    const hottest = listing.querySelector(".hottest");
    if (hottest)
      listing.scrollTop +=
        hottest.getBoundingClientRect().top -
        listing.getBoundingClientRect().top -
        listing.clientHeight / 2;
  }

  section({ file, lines, start }) {
    if ([...lines.keys()].every((line) => !line))
      return [
        element("p", "quiet", "No lines are known here. They come from debug info: build with -g."),
      ];
    const texts = new Map(file.text);
    const table = element("table");
    const heads = ["Self", "Total", "Line"].map((title) => element("th", "number", title));
    const name = element("th", "code", file.path.split("/").pop());
    name.title = [file.path, file.remark].join("\n").trim();
    table
      .createTHead()
      .insertRow()
      .append(...heads, name);
    const most = [...lines.values()].reduce((most, { total }) => Math.max(most, total), 0);
    const body = table.createTBody();
    let last = null;
    for (const line of this.linesToShow(lines, texts, start)) {
      const row = body.appendChild(this.row(line, lines.get(line), texts.get(line), most));
      row.classList.toggle("after-gap", texts.size > 0 && last !== null && line > last + 1);
      last = line;
    }
    const hint = this.page.profile.lines.hasText
      ? file.remark
      : "To see the text of these lines, make the page with --source.";
    const isDoubtful = !texts.size || file.isUnproven;
    return [...(isDoubtful ? [element("p", "quiet", hint)] : []), table];
  }

  /** The lines with weight, and those with text from the function's start to just past them. */
  linesToShow(lines, texts, start) {
    const heaviest = [...lines.keys()].sort((a, b) => lines.get(b).total - lines.get(a).total);
    const shown = new Set(heaviest.slice(0, LINES_AT_A_TIME));
    const anchors = [...shown, start].filter(Boolean).sort((a, b) => a - b);
    anchors.forEach((line, at) => {
      const last = anchors[at + 1] - line <= LONGEST_GAP ? anchors[at + 1] : line + CONTEXT_LINES;
      for (let near = line - CONTEXT_LINES; near <= last; near++)
        if (texts.has(near)) shown.add(near);
    });
    return [...shown].sort((a, b) => a - b);
  }

  row(line, weights, text, most) {
    const { units } = this.page;
    const row = element("tr", weights?.total === most ? "hottest" : "");
    for (const part of ["self", "total"]) {
      const cell = row.appendChild(element("td", "number"));
      if (!weights?.[part]) continue;
      fillBar(cell, percent(units.share(weights[part])), weights[part] / most);
      cell.title = units.amount(weights[part]);
    }
    row.append(element("td", "number quiet", line || "?"), element("td", "code", text ?? ""));
    return row;
  }
}
