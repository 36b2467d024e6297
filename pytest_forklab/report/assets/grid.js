// The design as a grid: a row for each cell, and a button for each of its runs.

const OUTCOMES = {
  ok: ["●", "plain"],
  refused: ["⊘", "unsure"],
  truncated: ["◐", "unsure"],
  no_submission: ["∅", "unsure"],
  error: ["✕", "bad"],
  not_needed: ["–", "absent"],
  missing: ["○", "absent"],
};
const RUNS_IN_A_ROW = 48;
const ANY = Symbol("any");

function outcomeTag(outcome) {
  const [glyph, tone] = OUTCOMES[outcome] ?? ["?", "unsure"];
  return tag(`${glyph} ${words(outcome)}`, tone);
}

function runButton(run, measure) {
  const failed = run.outcome === "ok" && run.detail;
  const [glyph, tone] = failed ? ["!", "bad"] : (OUTCOMES[run.outcome] ?? ["?", "unsure"]);
  const value = run.measures[measure];
  const shown = typeof value === "number" ? number(value) : text(value).slice(0, 24);
  const label = `${run.label}: ${failed ? "failed an assert" : words(run.outcome)}${value == null ? "" : `, ${measure} ${shown}`}`;
  return h(
    `button.chip.${tone}${value === true ? ".yes" : ""}`,
    { type: "button", title: label, "aria-label": label, "data-run": run.label, onclick: () => openRun(run) },
    value == null ? glyph : failed ? `! ${shown}` : shown,
  );
}

function gridView(shown) {
  const runs = shown.flatMap((study) => study.runs);
  const factors = distinct(shown.flatMap((study) => Object.keys(study.design.factors)));
  const short = (value) => value !== null && typeof value !== "object" && String(value).length <= 24;
  const measures = new Set();
  for (const run of runs) for (const name in run.measures) if (short(run.measures[name])) measures.add(name);
  const filters = [
    ...factors.map((name) => ({ name, of: (run) => run.cell[name] ?? null })),
    { name: "outcome of the run", of: (run) => run.outcome },
  ].map((filter) => ({ ...filter, options: distinct(runs.map(filter.of)), value: ANY }));
  const tested = shown.flatMap((study) => study.verdicts).map((one) => one.estimate?.spec?.terms[0].measure);
  let measure = tested.find((name) => measures.has(name)) ?? null;

  return live((redraw) => {
    const kept = runs.filter((run) => filters.every(({ of, value }) => value === ANY || of(run) === value));
    const rows = [];
    for (const cell of grouped(kept, (run) => runKey(run.cell, 0)).values()) {
      for (const own of grouped(cell, (run) => run.study).values()) {
        for (let i = 0; i < own.length; i += RUNS_IN_A_ROW) rows.push(own.slice(i, i + RUNS_IN_A_ROW));
      }
    }
    const cells = (row) => [
      ...factors.map((name) => text(row[0].cell[name])),
      ...(shown.length > 1 ? [row[0].study.label] : []),
      h(
        ".chips",
        row.map((run) => runButton(run, measure)),
      ),
    ];
    const filterMenu = (filter) =>
      menu(
        filter.name,
        [ANY, ...filter.options],
        filter.value,
        (value) => redraw((filter.value = value)),
        (value) => (value === ANY ? "any" : text(value)),
      );
    return [
      h(
        ".controls",
        filters.filter((filter) => filter.options.length > 1).map(filterMenu),
        menu(
          "show on each run",
          [null, ...measures],
          measure,
          (name) => redraw((measure = name)),
          (name) => name ?? "its outcome",
        ),
      ),
      h(
        "p.legend",
        { role: "status" },
        h("b", `${number(kept.length)} of ${count(runs.length, "planned run")}`),
        [...grouped(kept, (run) => run.outcome)].map(([outcome, some]) =>
          h("span", outcomeTag(outcome), ` ${number(some.length)}`),
        ),
        kept.some((run) => run.outcome === "ok" && run.detail) && tag("! failed an assert", "bad"),
      ),
      h(".grid", table([...factors, ...(shown.length > 1 ? ["study"] : []), "runs"], rows, { cells, step: 40 })),
    ];
  });
}
