// The verdicts. Their words and their figures' rounding come from Python, so they read the same everywhere.

const VERDICTS = { supported: ["✓", "good"], refuted: ["✕", "bad"], inconclusive: ["?", "unsure"] };

function verdictView(study, verdict, axis) {
  const [glyph, tone] = verdict.error ? ["!", "bad"] : (VERDICTS[verdict.verdict] ?? ["–", "absent"]);
  const details = () => [
    pairs([
      ["Test", h("code", verdict.name)],
      ["Claim", verdict.claim && h("code", verdict.claim)],
      ["Method", verdict.estimate && `${verdict.estimate.method}, alpha ${verdict.alpha} for each end`],
    ]),
  ];
  return h(
    `.stack.verdict.${tone}`,
    { "data-verdict": verdict.verdict ?? "none" },
    h(
      "p.legend",
      chosen.length > 1 && h("b", study.label),
      h("strong.word", `${glyph} ${verdict.word}`),
      verdict.labels.map((label) => tag(label, { "post-hoc": "unsure", fake: "fake" }[label])),
      h("span.muted", verdict.meaning),
    ),
    verdict.result.length > 0 && h("p.result", verdict.result.join("\n")),
    verdict.picture &&
      h(
        ".columns.pictures",
        verdict.picture.sides.length > 0 && sidesPlot(study, verdict),
        intervalPlot(verdict, axis),
      ),
    verdict.scope.length > 0 && h("p.muted.scope", verdict.scope.join(" ")),
    verdict.history.length > 0 && notice(verdict.history.join(" ")),
    verdict.original
      ? fold("What was registered", () => h("pre", verdict.original.source ?? verdict.original.claim), true)
      : null,
    fold("The claim as code", details),
  );
}

/** The cases that changed against the baseline. Each opens in both studies. */
function changesView(study, { name, headings, rows, note }, index) {
  const { measure, worse, better_cases } = study.facts.baseline.changes[index];
  const open = ({ cell, before, after }) => {
    const [earlier, now] = [studies[study.baseline], study].map((one) => ({ runs: one.where(cell) }));
    showRuns(casePair({ before: earlier, after: now, change: after - before }, STUDY, measure));
  };
  const cases = [...worse, ...better_cases].map((one, i) => [one, rows[i]]);
  const cells = ([one, [direction, label, ...rest]]) => [
    direction,
    study.baseline === null ? label : button(label, () => open(one), { class: "case" }),
    ...rest,
  ];
  return h(
    ".stack.changes",
    h("h3", name),
    rows.length > 0 && table(headings, cases, { cells, step: 10 }),
    note ? h("p.muted", note) : null,
  );
}

function verdictsView() {
  const all = chosen.flatMap((study) => study.verdicts.map((verdict) => ({ study, verdict })));
  const hypothesis = (found) => {
    const values = found
      .flatMap(({ verdict: { picture, estimate, comparison } }) =>
        picture ? [estimate.value, estimate.low, estimate.high, comparison.bar].flat() : [],
      )
      .filter((value) => value !== null);
    return h(
      "article.panel.stack.hypothesis",
      { "data-hypothesis": found[0].verdict.name },
      h("h3", found[0].verdict.title),
      found.map(({ study, verdict }) => verdictView(study, verdict, values.length && axisOf(found, values))),
    );
  };
  const sameClaim = grouped(all, ({ verdict }) => JSON.stringify([verdict.name, verdict.title, verdict.claim]));
  return [
    [...sameClaim.values()].map(hypothesis),
    chosen.map((study) => study.changes.map((changes, i) => changesView(study, changes, i))),
    chosen
      .filter((study) => !study.verdicts.length)
      .map((study) => notice(chosen.length > 1 && `${study.label}: `, study.headline)),
  ];
}
