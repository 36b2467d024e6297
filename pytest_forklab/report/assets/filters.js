// Which runs the grid shows: by study, factor, outcome and measure, and by a search in their transcripts.

const FILTER_KEYS = /^(study|level\..*|outcome|measure|is|min|max|search)$/s;
const MAX_MENU_VALUES = 12;
const ANY = Symbol("any");
const UNSEARCHED_KEYS = new Set(["type", "role", "id", "tool_use_id", "signature", "data", "cache_control", "caller"]);

const allRuns = chosen.flatMap((study) => study.runs);
const allFactors = distinct(chosen.flatMap((study) => Object.keys(study.design.factors)));
const allMeasures = shortMeasures(allRuns);
const searchTexts = new Map();
const searched = () => address().get("search")?.trim().toLowerCase() ?? "";

/** The text within a JSON value, without the names and ids that the API adds. */
function stringsIn(value, skipped = UNSEARCHED_KEYS) {
  if (value === null || typeof value !== "object") return value ?? "";
  return Object.entries(value)
    .filter(([key]) => !skipped.has(key))
    .map(([key, item]) => stringsIn(item, key === "input" ? new Set() : skipped))
    .join("\n");
}

/** Whether the run's transcript, measures or reason for failing holds `phrase`, which is in lower case. */
function runHolds(run, phrase) {
  const holds = (owner, read) => {
    if (!searchTexts.has(owner)) searchTexts.set(owner, read().toLowerCase());
    return searchTexts.get(owner).includes(phrase);
  };
  const [calls, tools, steps] = ["call", "tool", "step"].map((kind) => run.study.lines(run, kind));
  const said = () =>
    stringsIn([calls.map((call) => [call.messages, call.reply.content]), tools.map((tool) => tool.content)]) +
    stringsIn(
      [steps.map((step) => [step.arguments, step.value, step.error?.message]), run.measures, run.detail],
      new Set(),
    );
  const setups = calls.map((call) => run.study.setup(call));
  return holds(run, said) || setups.some((setup) => holds(setup, () => textOf(setup.system)));
}

/** A filter on what `of(run)` gives: a menu of its values. */
function valueFilter(label, key, of, values = distinct(allRuns.map(of))) {
  const { value, menu } = choice(key, [ANY, ...values], ANY);
  return {
    keeps: (run) => value === ANY || of(run) === value,
    control: () => values.length > 1 && menu(label, (option) => (option === ANY ? "any" : text(option))),
  };
}

/** A filter on a number that has too many values for a menu: its least or its most. */
function limitFilter(label, key, measure, holds) {
  const limit = Number.parseFloat(address().get(key));
  const onchange = (event) => setAddress({ [key]: event.target.value || null });
  const input = { type: "number", step: "any", value: address().get(key), "data-key": key, onchange };
  return {
    keeps: (run) => Number.isNaN(limit) || (measureOf(run, measure) !== null && holds(measureOf(run, measure), limit)),
    control: () => h("label.control", h("span.label", label), h("input", input)),
  };
}

function measureFilters(measure) {
  if (measure === null) return [];
  const of = (run) => measureOf(run, measure);
  const values = distinct(allRuns.map(of));
  if (values.length <= MAX_MENU_VALUES || !allMeasures.get(measure))
    return [
      valueFilter(
        `${measure} is`,
        "is",
        of,
        values.sort((a, b) => (a === null) - (b === null) || (a > b ? 1 : -1)),
      ),
    ];
  return [
    limitFilter("at least", "min", measure, (value, limit) => value >= limit),
    limitFilter("at most", "max", measure, (value, limit) => value <= limit),
  ];
}

/** As the address has them: the measure on show, the filters' controls, and the runs that they keep, cell by cell. */
function filtered() {
  const claimed = chosen.flatMap((study) => study.claimedTerms.flat()).find((term) => allMeasures.has(term.measure));
  const measure = choice("measure", [null, ...allMeasures.keys()], claimed?.measure ?? null, {
    id: (name) => name ?? "",
    resets: ["is", "min", "max"],
  });
  const byRun = [
    valueFilter("study", "study", (run) => run.study.label),
    ...allFactors.map((name) => valueFilter(name, `level.${name}`, (run) => run.cell[name] ?? null)),
    valueFilter("outcome of the run", "outcome", (run) => run.status),
  ];
  const byMeasure = measureFilters(measure.value);
  const [filters, phrase] = [[...byRun, ...byMeasure], searched()];
  const kept = allRuns.filter((run) => filters.every(({ keeps }) => keeps(run)) && (!phrase || runHolds(run, phrase)));
  return {
    measure: measure.value,
    runs: chosen.length > 1 ? [...grouped(kept, (run) => runKey(run.cell, 0)).values()].flat() : kept,
    controls: () => [
      byRun.map(({ control }) => control()),
      measure.menu("show on each run", (name) => name ?? "its outcome"),
      byMeasure.map(({ control }) => control()),
    ],
  };
}

/** It stays in place while the grid is drawn again, so that typing is not disturbed. */
function searchBox() {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => setAddress({ search: input.value || null }), 200);
  };
  const input = h("input", { type: "search", value: address().get("search"), oninput });
  watchAddress(/^search$/, () => (input.value = address().get("search") ?? ""));
  return h("label.control.search", h("span.label", "search the transcripts"), input);
}

/** Highlights the searched phrase within `root`, opening what hides it, and returns the element of its first place. */
function highlightSearch(root) {
  const phrase = searched();
  if (!phrase) return CSS.highlights?.clear();
  const pattern = new RegExp(phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const opened = expandAll(root);
  const ranges = [];
  for (const nodes = document.createTreeWalker(root, NodeFilter.SHOW_TEXT); nodes.nextNode();) {
    const node = nodes.currentNode;
    if (!node.parentElement.matches(".run :not(.options, .label, summary, summary *, button)")) continue;
    for (const { index, 0: match } of node.data.matchAll(pattern)) {
      node.parentElement.closest(".clipped")?.nextElementSibling.click();
      const [startOffset, endOffset] = [index, index + match.length];
      ranges.push(new StaticRange({ startContainer: node, startOffset, endContainer: node, endOffset }));
    }
  }
  for (const fold of opened) fold.open = ranges.some((range) => fold.contains(range.startContainer));
  if (CSS.highlights)
    CSS.highlights.set(
      "found",
      ranges.reduce((all, range) => all.add(range), new Highlight()),
    );
  return ranges[0]?.startContainer.parentElement;
}
