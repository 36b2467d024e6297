// The table of cases by arm, sorted by change. An arm is a level of a factor, or one of two studies.

const CASE_KEYS = /^cases\./;
const MAX_ARM_COLUMNS = 6;
const FEWEST_CASES = 4;
const STUDY = Symbol("study");

const comparedRuns = compared.flatMap((study) => study.runs);
const levelOf = (run, factor) => (factor === STUDY ? run.study.label : (run.cell[factor] ?? null));
const factorName = (factor) => (factor === STUDY ? "study" : factor);

function levelsOf(factor, among = compared) {
  if (factor === STUDY) return among.map((study) => study.label);
  return distinct(among.flatMap((study) => study.design.factors[factor] ?? []));
}

/** What a study sets against each other: the arms of its first claim that has two, or else its smallest factor. */
function mainContrast(study) {
  const factors = Object.keys(study.design.factors).filter((name) => study.design.factors[name].length > 1);
  for (const [to, from] of study.claimedTerms.filter((terms) => terms.length === 2)) {
    const differs = (name) => to.where[name] && from.where[name] && !to.where[name].includes(from.where[name][0]);
    const factor = factors.find(differs);
    if (factor) return { factor, from: from.where[factor][0], to: to.where[factor][0], measure: to.measure };
  }
  const size = (name) => (name === study.design.unit ? Infinity : study.design.factors[name].length);
  return { factor: factors.sort((a, b) => size(a) - size(b))[0] };
}

/** The table as the address has it, or null where the design has no cases or the runs nothing to compare. */
function caseTable() {
  const main = mainContrast(chosen[0]);
  const factors = allFactors.filter((name) => levelsOf(name).length > 1);
  const measures = [...allMeasures].filter(([, numeric]) => numeric).map(([name]) => name);
  const [resets, id] = [["cases.from", "cases.to"], (factor) => (factor === STUDY ? "" : factor)];
  const armOptions = [...(compared.length > 1 ? [STUDY] : []), ...(factors.length > 1 ? factors : [])];
  const arm = choice("cases.arm", armOptions, compared.length > 1 ? STUDY : main.factor, { id, resets });
  const size = (name) => (name === chosen[0].design.unit ? Infinity : levelsOf(name).length);
  const others = factors.filter((name) => name !== arm.value).sort((a, b) => size(b) - size(a));
  if (!others.length || !measures.length) return null;
  if (compared.length === 1 && factors.every((name) => size(name) < FEWEST_CASES)) return null;

  const by = choice("cases.by", others, others[0]);
  const claimed = [main, ...chosen[0].claimedTerms.flat()].find((one) => measures.includes(one.measure));
  const measure = choice("cases.measure", measures, claimed?.measure ?? measures[0]);
  const arms = levelsOf(arm.value);
  const usual = arm.value === main.factor && "from" in main ? [main.from, main.to] : arms;
  const [from, to] = [choice("cases.from", arms, usual[0]), choice("cases.to", arms, usual[1])];
  const first = choice("cases.first", ["falls", "rises"], "falls");

  const summed = (runs) => {
    const values = runs.map((run) => measureOf(run, measure.value)).filter((value) => value !== null);
    return { runs, values, mean: values.length ? sum(values) / values.length : null };
  };
  const rows = [...grouped(comparedRuns, (run) => levelOf(run, by.value))].map(([level, runs]) => {
    const byArm = grouped(runs, (run) => levelOf(run, arm.value));
    const side = (one) => summed(byArm.get(one) ?? []);
    const [before, after] = [side(from.value), side(to.value)];
    const change = before.mean === null || after.mean === null ? null : Number((after.mean - before.mean).toFixed(10));
    return { level, side, before, after, change };
  });
  const direction = first.value === "falls" ? 1 : -1;
  rows.sort((a, b) => (a.change === null) - (b.change === null) || direction * (a.change - b.change));
  return { arm, by, measure, from, to, first, arms, rows, pooled: others.filter((name) => name !== by.value) };
}

/** The runs that a row opens: one of each arm, alike in all else, and of those the pair that best shows the change. */
function casePair({ before, after, change }, arm, measure) {
  const key = (run) => runKey(arm === STUDY ? run.cell : { ...run.cell, [arm]: null }, run.repeat);
  const partners = new Map(after.runs.map((run) => [key(run), run]));
  const pairs = before.runs.map((run) => [run, partners.get(key(run))]).filter(([, partner]) => partner);
  const shows = (pair) => {
    const [a, b] = pair.map((run) => measureOf(run, measure));
    return a === null || b === null ? -Infinity : Math.sign(change) * (b - a);
  };
  if (!pairs.length) return [before.runs[0], after.runs[0]].filter(Boolean);
  return pairs.reduce((best, pair) => (shows(pair) > shows(best) ? pair : best));
}

function casesView() {
  return addressed(CASE_KEYS, () => {
    const { arm, by, measure, from, to, first, arms, rows, pooled } = caseTable();
    const yesOrNo = comparedRuns.some((run) => typeof measureOf(run, measure.value) === "boolean");
    const changes = rows.map((row) => row.change).filter((change) => change !== null);
    const smallest = changes.reduce((least, change) => Math.min(least, Math.abs(change) || Infinity), Infinity);
    const digits =
      smallest === Infinity ? 1 : Math.min(6, apart([0, yesOrNo ? 100 * smallest : smallest], Number(!yesOrNo)));
    const figure = ({ runs, values, mean }) => {
      if (!runs.length) return "–";
      const shown = yesOrNo ? `${sum(values)} of ${values.length}` : values.length && fixed(mean, digits);
      const lacking = runs.length - values.length;
      return [values.length > 0 && `${shown} `, lacking > 0 && h("span.muted", `(${lacking} missing)`)];
    };
    const columns = arms.length <= MAX_ARM_COLUMNS ? arms : [from.value, to.value];
    const cells = (row) => [
      row.before.runs.length + row.after.runs.length
        ? button(text(row.level), () => showRuns(casePair(row, arm.value, measure.value), "cases"), { class: "case" })
        : text(row.level),
      ...columns.map((one) => figure(row.side(one))),
      row.change === null ? "–" : h(row.change ? "b" : "span.muted", signed(row.change * (yesOrNo ? 100 : 1), digits)),
    ];
    const counted = (holds) => number(changes.filter(holds).length);
    return [
      h(
        ".controls",
        by.menu("a row for each"),
        arm.menu("a column for each", factorName),
        measure.menu("measure"),
        arms.length > 2 && [from.menu("change from"), to.menu("change to")],
        first.menu("first the largest"),
      ),
      h(
        "p",
        { role: "status" },
        h(
          "b",
          `From ${text(from.value)} to ${text(to.value)}, ${words(measure.value)} fell in ${counted((change) => change < 0)} of ${count(changes.length, "case")} and rose in ${counted((change) => change > 0)}. `,
        ),
        h(
          "span.muted",
          pooled.length > 0 && `Each row pools ${pooled.join(" and ")}. `,
          "One case's change may be chance. Open a case to read both runs.",
        ),
      ),
      table([by.value, ...columns.map(text), yesOrNo ? "change in points" : "change in the mean"], rows, {
        cells,
        numeric: 1,
        step: 15,
      }),
    ];
  });
}
