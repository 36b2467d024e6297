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

const outcomeLook = (outcome) => OUTCOMES[outcome] ?? ["?", "unsure"];

/** A run's glyph and tone. One that the cap or a person stopped is not there yet, which is no failure. */
function runLook(run) {
  if (run.outcome === "ok" && run.detail) return ["!", "bad"];
  return outcomeLook(["cap", "stopped"].includes(run.cause) ? "missing" : run.outcome);
}

function outcomeTag(outcome) {
  const [glyph, tone] = outcomeLook(outcome);
  return tag(`${glyph} ${words(outcome)}`, tone);
}

function statusTag(run) {
  const [glyph, tone] = runLook(run);
  return tag(`${glyph} ${run.status}`, tone);
}

function runButton(run, measure) {
  const [glyph, tone] = runLook(run);
  const value = measureOf(run, measure);
  const shown = value === null ? null : shortened(text(value), 24);
  const label = `${run.label}: ${run.status}${shown === null ? "" : `, ${measure} ${shown}`}`;
  return h(
    `button.chip.${tone}${value === true ? ".yes" : ""}`,
    { type: "button", title: label, "aria-label": label, "data-run": run.label, onclick: () => openRun(run) },
    shown === null ? glyph : tone === "plain" ? shown : `${glyph} ${shown}`,
  );
}

/** Why runs have no answer, summed. */
function reasonsView(study) {
  const cells = ({ status, count, reason }) => [status, number(count), h("span.prose", reason)];
  return (
    study.reasons.length > 0 &&
    fold(
      [chosen.length > 1 && `${study.label}: `, "Why runs have no result"],
      () => h(".reasons", table(["outcome", "runs", "reason"], study.reasons, { cells, step: 8 })),
      true,
    )
  );
}

function gridView() {
  const grid = addressed(FILTER_KEYS, () => {
    const { runs, measure, controls } = filtered();
    const rows = [];
    for (const run of runs) {
      const [row, first] = [rows.at(-1), rows.at(-1)?.[0]];
      const same = first?.study === run.study && allFactors.every((name) => first.cell[name] === run.cell[name]);
      if (same && row.length < RUNS_IN_A_ROW) row.push(run);
      else rows.push([run]);
    }
    const cells = (row) => [
      ...allFactors.map((name) => text(row[0].cell[name])),
      ...(chosen.length > 1 ? [row[0].study.label] : []),
      h(
        ".chips",
        row.map((run) => runButton(run, measure)),
      ),
    ];
    const clear = () =>
      setAddress(
        Object.fromEntries([...address().keys()].filter((key) => FILTER_KEYS.test(key)).map((key) => [key, null])),
      );
    return [
      h(".controls", controls()),
      h(
        "p.legend",
        { role: "status" },
        h("b", `${number(runs.length)} of ${count(allRuns.length, "planned run")}`),
        [...grouped(runs, (run) => run.status).values()].map((some) =>
          h("span", statusTag(some[0]), ` ${number(some.length)}`),
        ),
        runs.length < allRuns.length && button("Clear the filters", clear),
      ),
      h(".grid", table([...allFactors, ...(chosen.length > 1 ? ["study"] : []), "runs"], rows, { cells, step: 40 })),
    ];
  });
  const toolErrors = (study) =>
    study.tool_errors && h("p.muted", chosen.length > 1 && `${study.label}: `, study.tool_errors);
  return [chosen.map(reasonsView), chosen.map(toolErrors), searchBox(), grid];
}
