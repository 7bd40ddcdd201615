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
    if (top < scrollTop || top > scrollTop + clientHeight / 3) this.scroller.scrollTop = top - 3 * ROW_HEIGHT;
  }

  boxAt(event) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const level = Math.floor((event.clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT);
    return this.levels[level]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  draw() {
    const height = Math.min(this.scroller.clientHeight, this.levels.length * ROW_HEIGHT);
    const top = this.scroller.scrollTop;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    this.ink = isDark() ? "#f4f5f7" : "#1c1410";
    for (let level = Math.floor(top / ROW_HEIGHT); level * ROW_HEIGHT < top + height; level++) {
      for (const box of this.levels[level] ?? []) {
        (box.node ? this.drawBox : this.drawCrowd).call(this, pen, box, level * ROW_HEIGHT - top);
      }
    }
  }

  color(node) {
    const { tree } = this;
    const { kind, name } = tree.profile.functions[node.frame >> 1];
    if (!tree.profile.isComparison) return kindColor(kind, node.frame & 1, kind === Kind.group ? "" : name);
    const [before, after] = [tree.share(node, "before"), tree.share(node, "after")];
    return changeColor((after - before) / (Math.max(before, after) || 1));
  }

  drawBox(pen, { node, x, width }, y) {
    const index = node.frame >> 1;
    const isMarked = this.marked?.[index];
    const drawnWidth = width > 3 ? width - 1 : width;
    const isFaint = (this.marked && !isMarked) || node.depth < this.focus.depth;
    pen.globalAlpha = isFaint ? 0.4 : 1;
    pen.fillStyle = isMarked && !this.tree.profile.isComparison ? matchColor() : this.color(node);
    pen.fillRect(x, y, drawnWidth, ROW_HEIGHT - 1);
    pen.globalAlpha = isFaint ? 0.7 : 1;
    pen.fillStyle = pen.strokeStyle = this.ink;
    if (index === this.hovered) pen.strokeRect(x + 0.5, y + 0.5, drawnWidth - 1, ROW_HEIGHT - 2);
    if (width < 24) return;
    pen.font = node.frame & 1 ? `italic ${FONT}` : FONT;
    const { name, kind } = this.tree.profile.functions[index];
    const label = kind === Kind.remark && name === "[truncated]" ? `\u2702 ${name}` : name;
    pen.fillText(this.fit(pen, label, width - 8), x + 4, y + ROW_HEIGHT / 2);
  }

  /** Frames too narrow to tell apart are one hatched box. */
  drawCrowd(pen, { crowd, x, width }, y) {
    const isMarked = this.marked && crowd.some((node) => this.marked[node.frame >> 1]);
    pen.globalAlpha = this.marked && !isMarked ? 0.4 : 1;
    pen.fillStyle = isMarked ? matchColor() : kindColor(Kind.unnamed);
    for (let at = 0; at < width; at += 2) pen.fillRect(x + at, y, 1, ROW_HEIGHT - 1);
  }

  fit(pen, text, room) {
    let length = Math.min(text.length, Math.ceil(room / 3));
    const cut = () => (length < text.length ? `${text.slice(0, length)}\u2026` : text);
    for (let width; length > 0 && (width = pen.measureText(cut()).width) > room; ) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
    }
    return length > 0 ? cut() : "";
  }
}
