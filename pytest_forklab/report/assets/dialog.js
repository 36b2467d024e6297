// The window in which one run is read, or two side by side. The address says which.

const RUN_KEYS = /^(run|with|order)$/;
const REPEAT = Symbol("repeat");
const dialog = document.getElementById("run");

/** Where a run stands in its study, in a factor or among the repeats. */
const coordinate = (run, axis) =>
  axis === REPEAT ? run.repeat : axis === STUDY ? run.study : (run.cell[axis] ?? null);

/** Of `runs`, the one that shares most of its levels, repeat and study with `run`. */
function nearest(runs, run) {
  const levels = Object.entries(run.cell);
  const score = (other) =>
    3 * levels.filter(([name, level]) => other.cell[name] === level).length +
    (other.repeat === run.repeat) +
    (other.study === run.study);
  return runs.reduce((best, other) => (score(other) > score(best) ? other : best));
}

/** A menu for the study, each factor and the repeat. A choice leads to the nearest run that has it. */
function runPicker(run, choose, key) {
  const pick = (label, axis, runs, name) => {
    const options = distinct(runs.map((one) => coordinate(one, axis)));
    const go = (value) =>
      choose(
        nearest(
          runs.filter((one) => coordinate(one, axis) === value),
          run,
        ),
      );
    return options.length > 1 && menu(label, options, coordinate(run, axis), go, name, `${key} ${label}`);
  };
  return h(
    ".controls",
    pick(
      "study",
      STUDY,
      studies.flatMap((study) => study.runs),
      (study) => study.label,
    ),
    Object.keys(run.study.design.factors).map((factor) => pick(factor, factor, run.study.runs)),
    pick("repeat", REPEAT, run.study.where(run.cell)),
  );
}

/** The run to compare with: the same case in the other study, or else in the other arm. Null if there is no other run. */
function counterpart(run) {
  const other = compared.find((study) => study !== run.study && study.runs.length);
  if (other) return nearest(other.runs, run);
  const { factor, from, to } = mainContrast(run.study);
  const rest = run.study.runs.filter((one) => one !== run);
  const otherArms = rest.filter((one) => one.cell[factor] !== run.cell[factor]);
  const opposite = otherArms.filter((one) => one.cell[factor] === (run.cell[factor] === from ? to : from));
  const found = [opposite, otherArms, rest].find((some) => some.length);
  return found ? nearest(found, run) : null;
}

/** What Next and Previous go through: the first run of each stop, and a function from a stop's number to its runs. */
function sequence([first, second]) {
  const cases = address().get("order") === "cases" && caseTable();
  if (cases) {
    const rows = cases.rows.filter((row) => row.before.runs.length + row.after.runs.length);
    const index = rows.findIndex((row) => row.level === levelOf(first, cases.by.value));
    return { index, length: rows.length, at: (i) => casePair(rows[i], cases.arm.value, cases.measure.value) };
  }
  // A comparison stays the same comparison: each side keeps whatever sets it apart from the other.
  const axes = second ? [STUDY, ...Object.keys({ ...first.cell, ...second.cell })] : [];
  const held = axes.filter((axis) => coordinate(first, axis) !== coordinate(second, axis));
  if (second && !held.length) held.push(REPEAT);
  const like = (model) => (run) => held.every((axis) => coordinate(run, axis) === coordinate(model, axis));
  const kept = filtered().runs;
  const runs = (kept.includes(first) ? kept : first.study.runs).filter(like(first));
  const at = (i) => (second ? [runs[i], nearest(second.study.runs.filter(like(second)), runs[i])] : [runs[i]]);
  return { index: runs.indexOf(first), length: runs.length, at };
}

/** Shows these runs. Opening the window is a step that Back undoes; moving within it is none. */
function showRuns([first, second], order = null) {
  addressedRuns();
  setAddress({ run: first.address, with: second?.address ?? null, order }, !dialog.open);
}

/** Opens one run, or two side by side. */
const openRun = (...runs) => showRuns(runs);

function runsInAddress() {
  const keys = address();
  return keys.has("run") ? ["run", "with"].map((key) => addressedRuns().get(keys.get(key))).filter(Boolean) : [];
}

function dialogContent() {
  const runs = runsInAddress();
  const close = button("Close", () => dialog.close());
  if (!runs.length) return h(".stack.sheet", notice(`This page has no run named ${address().get("run")}.`), close);
  const { index, length, at } = sequence(runs);
  const step = (label, by) =>
    button(label, () => showRuns(at((index + by + length) % length), address().get("order")), { disabled: length < 2 });
  const compare = () => showRuns(runs.length > 1 ? [runs[0]] : [runs[0], counterpart(runs[0])]);
  const side = (children) => h(runs.length > 1 ? ".columns" : "div", children);
  return [
    h(
      ".top",
      fakeBanner(distinct(runs.map((run) => run.study))),
      h(
        ".toolbar",
        step("Previous", -1),
        step("Next", 1),
        h("span.muted.position", `${number(index + 1)} of ${number(length)}`),
        (runs[0].study.runs.length > 1 || compared.length > 1) &&
          button("Compare", compare, { "aria-pressed": runs.length > 1 }),
        close,
      ),
    ),
    h(
      ".stack.sheet",
      side(runs.map((run, i) => runPicker(run, (other) => showRuns(runs.with(i, other)), i))),
      runs.length > 1 && promptDifference(runs),
      side(runs.map(runView)),
    ),
  ];
}

function startDialog() {
  let redraw;
  dialog.append(live((again) => ((redraw = again), address().has("run") && dialogContent())));
  const show = () => {
    if (!address().has("run")) return dialog.close();
    if (!dialog.open) dialog.showModal();
    dialog.scrollTo(0, 0);
    highlightSearch(dialog)?.scrollIntoView({ block: "nearest" });
  };
  watchAddress(RUN_KEYS, () => (redraw(), show()));
  dialog.addEventListener("close", () => {
    if (dialog.open || !address().has("run")) return;
    if (history.state?.pushed) history.back();
    else setAddress({ run: null, with: null, order: null });
  });
  show();
}
