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
  [220, 14, 88, 25],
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

/** `change` is from -1, for what vanished, to 1, for what is new. */
function changeColor(change) {
  const strength = Math.sqrt(Math.abs(change));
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
const plural = (count, noun) => `${wholeNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(2)}%`;

function points(change) {
  const digits = Math.abs(100 * change).toFixed(2);
  return digits === "0.00" ? digits : (change > 0 ? "+" : "\u2212") + digits;
}

function duration(nanoseconds) {
  const units = [
    [3.6e12, "h"],
    [6e10, "min"],
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "\u00b5s"],
  ];
  const unit = units.find(([size]) => nanoseconds >= size);
  return unit ? `${(nanoseconds / unit[0]).toFixed(2)} ${unit[1]}` : `${nanoseconds} ns`;
}
