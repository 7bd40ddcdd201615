// Draws the tree on a canvas that is only as tall as what is in view.

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 1;
const NEEDLE_WIDTH = 3;
const LEGIBLE_SHARE = 0.05;
const CONTEXT_ROWS = 2;
const FONT = "12px system-ui, sans-serif";

class Graph {
  constructor() {
    this.scroller = byId("graph");
    this.canvas = byId("canvas");
    this.levels = []; // of boxes: { node, x, width }, or { crowd, x, width } for narrow ones
    this.hovered = -1; // a function
    this.scroller.addEventListener("scroll", () => this.draw());
    byId("above").onclick = () => (this.scroller.scrollTop = 0);
    new ResizeObserver(() => {
      if (this.scroller.clientWidth !== this.width) this.layOut();
      this.draw();
    }).observe(this.scroller);
  }

  show({ tree, focus, marks, units }) {
    Object.assign(this, { tree, focus, marks, units });
    this.layOut();
  }

  layOut() {
    const { tree, focus } = this;
    this.width = this.scroller.clientWidth;
    this.scale = this.width / tree.size(focus);
    this.levels = tree.pathTo(focus).map((node) => [{ node, x: 0, width: this.width }]);
    for (let level = this.levels[focus.depth]; ; this.levels.push(level)) {
      const next = [];
      for (const box of level) if (box.node) this.addBoxesBelow(box, next);
      if (!(level = next).length) break;
    }
    this.largestChange = 0;
    if (tree.profile.isComparison) {
      for (const { node } of this.boxesInZoom())
        this.largestChange = Math.max(this.largestChange, Math.abs(this.changeOf(node)));
    }
    if (this.marks && !this.markedBoxes().some(({ width }) => width >= NEEDLE_WIDTH))
      this.addNeedle();
    byId("extent").style.height = `${this.levels.length * ROW_HEIGHT}px`;
  }

  addBoxesBelow({ node, x }, boxes) {
    const children = this.tree.children(node);
    let drawn = 0;
    for (const child of children) {
      const width = this.tree.size(child) * this.scale;
      if (width < NARROWEST_BOX) break;
      boxes.push({ node: child, x, width });
      x += width;
      drawn++;
    }
    if (drawn === children.length) return;
    const crowd = children.slice(drawn);
    const width = crowd.reduce((sum, child) => sum + this.tree.size(child), 0) * this.scale;
    if (width >= NARROWEST_BOX) boxes.push({ crowd, x, width });
  }

  boxesInZoom() {
    return this.levels.slice(this.focus.depth).flatMap((level) => level.filter(({ node }) => node));
  }

  markedBoxes() {
    return this.boxesInZoom().filter(({ node }) => this.marks.flags[node.frame >> 1]);
  }

  /** Where all that is marked is too narrow to see, draws the way to one match a little wider. */
  addNeedle() {
    const match = this.tree.firstMatch(this.focus, this.marks);
    let left = 0;
    for (const node of this.tree.pathTo(match).slice(this.focus.depth + 1)) {
      for (const sibling of node.parent.children) {
        if (sibling === node) break;
        left += this.tree.size(sibling) * this.scale;
      }
      if (this.tree.size(node) * this.scale >= NEEDLE_WIDTH) continue;
      const x = Math.min(left, this.width - NEEDLE_WIDTH);
      (this.levels[node.depth] ??= []).push({
        node,
        x,
        width: NEEDLE_WIDTH,
        isFlagged: node === match,
      });
    }
  }

  get rowsInView() {
    return Math.max(1, Math.floor(this.scroller.clientHeight / ROW_HEIGHT));
  }

  scrollToLevel(level) {
    this.scroller.scrollTop = (level - Math.min(CONTEXT_ROWS, this.rowsInView >> 2)) * ROW_HEIGHT;
  }

  /** A zoomed frame stays in view with what is under it. Only the whole graph skips its trunk. */
  revealFocus() {
    const top = this.focus.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (!this.focus.parent) this.scrollToLevel(this.tree.isInverted ? 0 : this.busiestLevel());
    else if (top < scrollTop || top > scrollTop + clientHeight / 3)
      this.scrollToLevel(this.focus.depth);
  }

  /** Where a screenful begins in which the wide frames fork or end the most. */
  busiestLevel() {
    const { tree, rowsInView } = this;
    const forks = this.levels.map((level) =>
      level.reduce((sum, { node, width }) => {
        if (!node || width < LEGIBLE_SHARE * this.width) return sum;
        const widest = tree.children(node)[0];
        return sum + (width - (widest ? tree.size(widest) * this.scale : 0)) / this.width;
      }, 0),
    );
    const sums = [0];
    for (const fork of forks) sums.push(sums.at(-1) + fork);
    const room = Math.max(1, rowsInView - CONTEXT_ROWS - 1);
    const screens = forks.map((_, top) => sums[Math.min(top + room, forks.length)] - sums[top]);
    const best = screens.reduce((a, b) => Math.max(a, b));
    let top = screens.findIndex((screen) => screen >= 0.75 * best);
    // The top of the graph, with the names of the threads, is worth a few dull rows.
    const firstFork = forks.findIndex((fork, level) => level >= top && fork >= LEGIBLE_SHARE);
    if (firstFork >= 0 && firstFork < top + room) top = firstFork;
    return top < rowsInView / 3 && screens[0] >= 0.75 * best ? 0 : top;
  }

  /** Scrolls to the widest marked frame, unless one nearly as wide is in view. */
  revealMarks() {
    const boxes = this.markedBoxes();
    if (!boxes.length) return;
    const widest = boxes.reduce((best, box) => (box.width > best.width ? box : best));
    const { scrollTop, clientHeight } = this.scroller;
    const isInView = ({ node: { depth } }) =>
      depth * ROW_HEIGHT >= scrollTop && (depth + 1) * ROW_HEIGHT <= scrollTop + clientHeight;
    const least = Math.max(widest.width / 2, NEEDLE_WIDTH);
    if (!boxes.some((box) => box.width >= least && isInView(box)))
      this.scrollToLevel(widest.node.depth);
  }

  boxAt(event) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const level = Math.floor((event.clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT);
    return this.levels[level]?.findLast(
      (box) =>
        (x >= box.x && x < box.x + box.width) ||
        (x >= box.flag?.x && x < box.flag.x + box.flag.width),
    );
  }

  /** Clears a canvas, and calls `paint` for each box in view. */
  paintOn(canvas, paint) {
    const height = Math.min(this.scroller.clientHeight, this.levels.length * ROW_HEIGHT);
    const top = this.scroller.scrollTop;
    const pen = penFor(canvas, this.width, height);
    pen.textBaseline = "middle";
    pen.strokeStyle = this.ink;
    for (let level = Math.floor(top / ROW_HEIGHT); level * ROW_HEIGHT < top + height; level++) {
      for (const box of this.levels[level] ?? []) paint(pen, box, level * ROW_HEIGHT - top);
    }
  }

  draw() {
    this.ink = isDark() ? "#f4f5f7" : "#1c1410";
    this.matchColor = matchColor();
    this.colors = new Map(); // by frame
    this.paintOn(this.canvas, (pen, box, y) =>
      box.node ? this.drawBox(pen, box, y) : this.drawCrowd(pen, box, y),
    );
    this.drawOutlines();
    const above = Math.round(this.scroller.scrollTop / ROW_HEIGHT);
    byId("above").hidden = !above;
    byId("above").textContent = `\u2191 ${plural(above, "row")}`;
  }

  /** These follow the pointer, so they have a canvas of their own. */
  drawOutlines() {
    this.paintOn(byId("outlines"), (pen, { node, x, width }, y) => {
      if (node && node.frame >> 1 === this.hovered)
        pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0), ROW_HEIGHT - 2);
    });
  }

  changeOf(node) {
    return this.units.change(node.before, node.after);
  }

  color(node) {
    const { tree, colors } = this;
    if (tree.profile.isComparison)
      return changeColor(clamp(this.changeOf(node) / (this.largestChange || 1), -1, 1));
    if (this.marks?.flags[node.frame >> 1]) return this.matchColor;
    const { kind, name } = tree.profile.functions[node.frame >> 1];
    const key = (node.frame & ~1) + (node.inlined === 1);
    if (!colors.has(key)) colors.set(key, kindColor(kind, key & 1, kind > Kind.remark ? "" : name));
    return colors.get(key);
  }

  drawBox(pen, box, y) {
    const { node, x, width } = box;
    const index = node.frame >> 1;
    const isMarked = this.marks?.flags[index];
    const isFaint = (this.marks && !isMarked) || node.depth < this.focus.depth;
    pen.globalAlpha = isFaint ? 0.4 : 1;
    pen.fillStyle = this.color(node);
    pen.fillRect(x, y, width > NEEDLE_WIDTH ? width - 1 : width, ROW_HEIGHT - 1);
    if (isMarked && this.tree.profile.isComparison) {
      pen.fillStyle = this.matchColor; // its own colour says how it changed
      pen.fillRect(x, y + ROW_HEIGHT - 4, Math.max(width - 1, 1), 3);
    }
    if (box.isFlagged) this.drawFlag(pen, box, y);
    if (width < 24) return;
    pen.globalAlpha = isFaint ? 0.7 : 1;
    pen.fillStyle = this.ink;
    pen.font = node.inlined === 1 ? `italic ${FONT}` : FONT;
    const { name, kind } = this.tree.profile.functions[index];
    const label = kind === Kind.remark && name === "[truncated]" ? `\u2702 ${name}` : name;
    pen.fillText(this.fit(pen, label, width - 8), x + 4, y + ROW_HEIGHT / 2);
  }

  /** The name of a needle, on the side where there is room. */
  drawFlag(pen, box, y) {
    pen.font = FONT;
    const isLeft = box.x > this.width / 2;
    const name = this.fit(
      pen,
      this.tree.profile.functions[box.node.frame >> 1].name,
      this.width / 2 - 40,
    );
    const text = isLeft ? `${name} \u25b8` : `\u25c2 ${name}`;
    const width = pen.measureText(text).width + 8;
    box.flag = { x: isLeft ? box.x - width - 1 : box.x + NEEDLE_WIDTH + 1, width };
    pen.fillStyle = this.matchColor;
    pen.fillRect(box.flag.x, y, width, ROW_HEIGHT - 1);
    pen.fillStyle = this.ink;
    pen.fillText(text, box.flag.x + 4, y + ROW_HEIGHT / 2);
  }

  /** Frames too narrow to tell apart are one hatched box. */
  drawCrowd(pen, { crowd, x, width }, y) {
    const isMarked = this.marks && crowd.some((node) => this.marks.flags[node.frame >> 1]);
    pen.globalAlpha = this.marks && !isMarked ? 0.4 : 1;
    pen.fillStyle = isMarked ? this.matchColor : kindColor(Kind.unnamed);
    for (let at = 0; at < width; at += 2) pen.fillRect(x + at, y, 1, ROW_HEIGHT - 1);
  }

  fit(pen, text, room) {
    let length = Math.min(text.length, Math.ceil(room / 3));
    const cut = () => (length < text.length ? `${text.slice(0, length)}\u2026` : text);
    for (let width; length > 0 && (width = pen.measureText(cut()).width) > room;) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
    }
    return length > 0 ? cut() : "";
  }
}
