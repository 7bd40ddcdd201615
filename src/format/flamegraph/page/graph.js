// Draws the tree on a canvas that is only as tall as what is in view.

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 1;
const TRUNK_SHARE = 0.95;
const FONT = "12px system-ui, sans-serif";

class Graph {
  constructor() {
    this.scroller = byId("graph");
    this.canvas = byId("canvas");
    this.levels = []; // of boxes: { node, x, width }, or { crowd, x, width } for narrow ones
    this.marked = null; // by function: a flag for those that stand out
    this.hovered = -1; // a function
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.tree && this.show(this.tree, this.focus)).observe(this.scroller);
  }

  show(tree, focus) {
    Object.assign(this, { tree, focus, width: this.scroller.clientWidth });
    this.levels = tree.pathTo(focus).map((node) => [{ node, x: 0, width: this.width }]);
    const scale = this.width / tree.size(focus);
    for (let level = this.levels[focus.depth]; ; this.levels.push(level)) {
      level = level.flatMap((box) => (box.node ? this.boxesBelow(box, scale) : []));
      if (!level.length) break;
    }
    byId("extent").style.height = `${this.levels.length * ROW_HEIGHT}px`;
    this.draw();
  }

  boxesBelow({ node, x }, scale) {
    const children = this.tree.children(node);
    const boxes = [];
    for (const child of children) {
      const width = this.tree.size(child) * scale;
      if (width < NARROWEST_BOX) break;
      boxes.push({ node: child, x, width });
      x += width;
    }
    const crowd = children.slice(boxes.length);
    const width = crowd.reduce((sum, child) => sum + this.tree.size(child), 0) * scale;
    if (width >= NARROWEST_BOX) boxes.push({ crowd, x, width });
    return boxes;
  }

  /** Scrolls to the focus, or past the trunk below it to where the stacks part. */
  reveal() {
    const fork = this.levels.findIndex((level) => level[0].width < TRUNK_SHARE * this.width);
    const top = Math.max(this.focus.depth, fork - 1) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top > scrollTop + clientHeight / 3)
      this.scroller.scrollTop = top - 3 * ROW_HEIGHT;
  }

  boxAt(event) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const level = Math.floor((event.clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT);
    return this.levels[level]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** Clears a canvas, and calls `paint` for each box in view. */
  paintOn(canvas, paint) {
    const height = Math.min(this.scroller.clientHeight, this.levels.length * ROW_HEIGHT);
    const top = this.scroller.scrollTop;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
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
  }

  /** These follow the pointer, so they have a canvas of their own. */
  drawOutlines() {
    this.paintOn(byId("outlines"), (pen, { node, x, width }, y) => {
      if (node && node.frame >> 1 === this.hovered)
        pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0), ROW_HEIGHT - 2);
    });
  }

  color(node) {
    const { tree, colors } = this;
    if (tree.profile.isComparison) {
      const [before, after] = [tree.share(node, "before"), tree.share(node, "after")];
      return changeColor((after - before) / (Math.max(before, after) || 1));
    }
    if (this.marked?.[node.frame >> 1]) return this.matchColor;
    const { kind, name } = tree.profile.functions[node.frame >> 1];
    if (!colors.has(node.frame))
      colors.set(node.frame, kindColor(kind, node.frame & 1, kind === Kind.group ? "" : name));
    return colors.get(node.frame);
  }

  drawBox(pen, { node, x, width }, y) {
    const index = node.frame >> 1;
    const isFaint = (this.marked && !this.marked[index]) || node.depth < this.focus.depth;
    pen.globalAlpha = isFaint ? 0.4 : 1;
    pen.fillStyle = this.color(node);
    pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    if (width < 24) return;
    pen.globalAlpha = isFaint ? 0.7 : 1;
    pen.fillStyle = this.ink;
    pen.font = node.frame & 1 ? `italic ${FONT}` : FONT;
    const { name, kind } = this.tree.profile.functions[index];
    const label = kind === Kind.remark && name === "[truncated]" ? `\u2702 ${name}` : name;
    pen.fillText(this.fit(pen, label, width - 8), x + 4, y + ROW_HEIGHT / 2);
  }

  /** Frames too narrow to tell apart are one hatched box. */
  drawCrowd(pen, { crowd, x, width }, y) {
    const isMarked = this.marked && crowd.some((node) => this.marked[node.frame >> 1]);
    pen.globalAlpha = this.marked && !isMarked ? 0.4 : 1;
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
