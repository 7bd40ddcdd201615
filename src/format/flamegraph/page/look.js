// Colours, numbers and elements. Names reach the document only as text nodes.

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

const byId = (id) => document.getElementById(id);
const isDark = () => document.documentElement.dataset.theme === "dark";

// By kind: hue, saturation, and lightness in the light and in the dark theme.
const KIND_COLORS = [
  [18, 90, 68, 39],
  [200, 70, 70, 38],
  [105, 50, 66, 31],
  [30, 8, 78, 34],
  [262, 60, 78, 48],
  [48, 70, 70, 34],
  [345, 72, 70, 42],
  [172, 24, 76, 30],
  [262, 20, 70, 40],
  [220, 14, 88, 25],
];

const KIND_NAMES = [
  "user",
  "kernel",
  "JIT",
  "no name",
  "cut stack",
  "running",
  "preempted",
  "blocked",
  "untraced",
];

function kindColor(kind, inlined = false, name = "") {
  const [hue, saturation, light, dark] = KIND_COLORS[kind];
  let variation = 0;
  for (let i = 0; i < name.length; i++) variation = (variation * 31 + name.charCodeAt(i)) % 65521;
  // A dark yellow is mud, so the dark theme keeps to the redder hues.
  if (isDark())
    return `hsl(${hue - 6 + (variation % 18)} ${0.8 * saturation}% ${inlined ? 26 : dark}%)`;
  return `hsl(${hue + (variation % 26)} ${saturation}% ${inlined ? 86 : light}%)`;
}

/** `change` is from -1 to 1, as a part of the largest change in the graph. */
function changeColor(change) {
  const strength = Math.abs(change) ** 0.7;
  const lightness = isDark() ? 26 + 16 * strength : 88 - 24 * strength;
  return `hsl(${change > 0 ? 6 : 214} ${(isDark() ? 70 : 90) * strength}% ${lightness}%)`;
}

const matchColor = () => (isDark() ? "hsl(318 62% 44%)" : "hsl(318 88% 72%)");

function swatch(color) {
  const square = element("i", "swatch");
  square.style.background = color;
  return square;
}

const wholeNumber = new Intl.NumberFormat("en-US").format;
const twoPlaces = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
}).format;
const plural = (count, noun) => `${wholeNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(2)}%`;

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** Puts the sign of `value` before its `digits`, unless they are all zeros. */
const signed = (value, digits) =>
  (/[1-9]/.test(digits) ? (value > 0 ? "+" : "\u2212") : "") + digits;

function duration(nanoseconds) {
  const units = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "\u00b5s"],
  ];
  const unit = units.find(([size]) => nanoseconds >= size);
  if (!unit) return nanoseconds ? `${nanoseconds} ns` : "0";
  return `${twoPlaces(nanoseconds / unit[0])} ${unit[1]}`;
}

/** Says weights in the unit of one event, and as shares of `whole`. */
class Units {
  constructor(profile, series, measure, whole) {
    Object.assign(this, { profile, series, measure, whole });
    this.isSamples = measure === "samples" && !series.isBare;
    this.isTime = !this.isSamples && series.unit === "nanoseconds";
  }

  amount(weight, withUnit = true) {
    if (this.isTime) return duration(weight);
    if (!withUnit) return wholeNumber(weight);
    if (!this.isSamples && this.series.unit !== "count")
      return `${wholeNumber(weight)} ${this.series.unit}`;
    return plural(weight, this.isSamples || this.series.event === "samples" ? "sample" : "event");
  }

  share(weight, side = "after") {
    return weight / (this.whole[side] || 1);
  }

  /** In the unit of the weights where the two sides have the same, and otherwise in shares. */
  change(before, after) {
    return this.profile.isAbsolute
      ? after - before
      : this.share(after) - this.share(before, "before");
  }

  changeText(change, withUnit = true) {
    if (this.profile.isAbsolute) return signed(change, this.amount(Math.abs(change), withUnit));
    return signed(change, Math.abs(100 * change).toFixed(2)) + (withUnit ? " points" : "");
  }

  describe({ before, after }) {
    const side = (weight, name) => `${percent(this.share(weight, name))} (${this.amount(weight)})`;
    if (!this.profile.isComparison) return side(after);
    if (!this.profile.isAbsolute) return `${side(before, "before")} \u2192 ${side(after)}`;
    const growth = before ? signed(after - before, percent(Math.abs(after / before - 1))) : "new";
    return `${this.amount(before, false)} \u2192 ${this.amount(after)} (${growth})`;
  }
}

/** Shows `lines` of [text, class] beside the pointer, or nothing. */
function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map(([text, className]) => element("div", className, text)));
  tip.style.left = "0";
  tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 8)}px`;
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight;
  tip.style.top = `${Math.max(0, top)}px`;
}

/** Sizes and clears a canvas, and gives a pen that draws in CSS pixels. */
function penFor(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** A cell with a bar behind its text, as long as `share` of the cell. */
function fillBar(cell, text, share) {
  cell.textContent = text;
  cell.classList.add("bar");
  cell.style.setProperty("--share", percent(share));
}
