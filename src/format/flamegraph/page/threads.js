// The menu of threads. A choice is "all", or "field:value of the field".

const LISTED_THREADS = 200;
const THREAD_FIELDS = [
  ["name", "Thread names"],
  ["pid", "Processes"],
  ["tid", "Threads"],
];

function takesThread(choice) {
  const field = choice.split(":")[0];
  return (thread) => choice === "all" || choice === `${field}:${thread[field]}`;
}

/** The threads as [{ value, name, text, share, members }] by one `field`, the busiest first. */
function groupThreads(threads, field, shares) {
  const groups = new Map();
  threads.forEach((thread, index) => {
    if (!shares[index] || thread[field] === -1) return;
    const value = `${field}:${thread[field]}`;
    if (!groups.has(value)) groups.set(value, { value, share: 0, members: [], rank: -1 });
    const group = groups.get(value);
    group.share += shares[index];
    group.members.push(index);
    // A process goes by its main thread, and a thread by the name under which it did the most.
    const rank = shares[index] * (field === "pid" && thread.tid === thread.pid ? 2 ** 64 : 1);
    if (rank <= group.rank) return;
    group.rank = rank;
    group.name = thread.name || "(unnamed thread)";
    group.text = field === "name" ? group.name : `${group.name} (${field} ${thread[field]})`;
  });
  return [...groups.values()].sort((a, b) => b.share - a.share);
}

class ThreadMenu {
  constructor(profile) {
    const { rows, threads } = profile;
    const weights = profile.weighsPeriods ? rows.periods : rows.samples;
    // Events have unlike units, so it is a thread's shares of them that add up.
    const totals = new Float64Array(profile.series.length);
    for (let row = 0; row < rows.count; row++) totals[rows.series[row]] += weights[row];
    const shares = new Float64Array(threads.length);
    for (let row = 0; row < rows.count; row++)
      shares[rows.thread[row]] += weights[row] / (totals[rows.series[row]] || 1);
    this.select = byId("thread");
    this.select.append(new Option("All threads", "all"));
    this.texts = new Map([["all", ""]]);
    for (const [field, label] of THREAD_FIELDS) {
      const choices = groupThreads(threads, field, shares);
      if (field === "name") this.names = choices.length;
      for (const { value, text } of choices) this.texts.set(value, text);
      if (choices.length < 2) continue;
      const group = this.select.appendChild(element("optgroup"));
      group.label =
        choices.length > LISTED_THREADS ? `${label}: the busiest ${LISTED_THREADS}` : label;
      group.append(
        ...choices.slice(0, LISTED_THREADS).map(({ text, value }) => new Option(text, value)),
      );
    }
  }

  /** A strip or an address may choose a thread that the menu does not list. */
  show(choice) {
    if (![...this.select.options].some(({ value }) => value === choice))
      this.select.append(new Option(this.texts.get(choice), choice));
    this.select.value = choice;
    this.select.hidden = this.select.length < 2;
  }
}
