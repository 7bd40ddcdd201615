// What a search finds, and what the page says of it.

/**
 * Plain text matches in any case, and text between slashes is a regular expression. Both look at
 * names and modules, unless "name:" or "module:" comes first. Throws for a bad expression.
 */
function matcher(query) {
  const [, field, text] = /^(?:(name|module):(?!:))?(.*)$/s.exec(query);
  const pattern = /^\/(.+)\/(i?)$/.exec(text);
  const expression = pattern && new RegExp(pattern[1], pattern[2]);
  const lower = text.toLowerCase();
  const fits = (value) =>
    expression ? expression.test(value) : value.toLowerCase().includes(lower);
  return ({ name, module }) =>
    (field !== "module" && fits(name)) || (field !== "name" && !!module && fits(module));
}

/** Functions that stand out: `flags` by function, and `byRow` the innermost such node of a row. */
function marksOf(profile, flags) {
  flags[profile.rootFrame >> 1] = 0;
  return { flags, byRow: profile.stacks.innermost(flags, profile.rows.node) };
}

/** { marks } for a query, or { problem }. */
function search(profile, query) {
  if (!query) return {};
  let matches;
  try {
    matches = matcher(query);
  } catch (error) {
    return { problem: `Bad regular expression: ${error.message.split(": ").pop().toLowerCase()}` };
  }
  return { marks: marksOf(profile, Uint8Array.from(profile.functions, matches)) };
}

/** The text for the status line, and the change of state that would show what it misses. */
function matchReport({ tree, focus, units }, marks) {
  const under = (node) => tree.weigh(tree.matching(node, marks));
  const isAny = ({ before, after }) => before + after > 0;
  const here = under(focus);
  if (isAny(here)) return { text: `Matched: ${units.describe(here)}` };
  const everywhere = under(tree.root);
  if (isAny(everywhere))
    return { text: `Outside the zoom: ${units.describe(everywhere)}`, remedy: { zoom: "" } };
  const { rows, isComparison } = tree.profile;
  const everything = { zoom: "", time: "", thread: "all" };
  const shown = tree.profile.series.indexOf(units.series);
  let other = null;
  for (let row = 0; row < rows.count; row++) {
    if (!marks.byRow[row] || !rows[units.measure][row]) continue;
    if (isComparison || rows.series[row] === shown) {
      return { text: "Only outside the chosen threads or time", remedy: everything };
    }
    other = rows.series[row];
  }
  if (other === null) return { text: "No match" };
  return {
    text: `Only in ${tree.profile.series[other].event}`,
    remedy: { ...everything, series: String(other) },
  };
}
