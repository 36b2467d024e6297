// The window in which one run is read, or two side by side.

/** Of `runs`, the one that shares most of its study, levels and repeat with `run`. */
function nearest(runs, run) {
  const levels = Object.entries(run.cell);
  const score = (other) =>
    2 * levels.filter(([name, level]) => other.cell[name] === level).length +
    (other.repeat === run.repeat) +
    (other.study === run.study);
  return runs.reduce((best, other) => (score(other) > score(best) ? other : best));
}

/** A menu for the study, each factor and the repeat. A choice leads to the nearest run that has it. */
function runPicker(run, choose, key) {
  const pick = (label, options, current, runs, name) =>
    options.length > 1 &&
    menu(label, options, current, (value) => choose(nearest(runs(value), run)), name, `${key} ${label}`);
  const repeats = run.study.where(run.cell);
  return h(
    ".controls",
    pick(
      "study",
      studies.filter((study) => study.runs.length),
      run.study,
      (study) => study.runs,
      (study) => study.name,
    ),
    Object.keys(run.study.design.factors).map((factor) =>
      pick(factor, distinct(run.study.runs.map((one) => one.cell[factor])), run.cell[factor], (level) =>
        run.study.where({ [factor]: level }),
      ),
    ),
    pick(
      "repeat",
      repeats.map((other) => other.repeat),
      run.repeat,
      (repeat) => repeats.filter((other) => other.repeat === repeat),
    ),
  );
}

/** The run most worth comparing with: the same one in the other study, or else one that differs in one factor. */
function counterpart(run) {
  const other = chosen.find((study) => study !== run.study && study.runs.length);
  if (other) return nearest(other.runs, run);
  const elsewhere = run.study.runs.filter((one) => runKey(one.cell, 0) !== runKey(run.cell, 0));
  return nearest(elsewhere.length ? elsewhere : run.study.runs.filter((one) => one !== run), run);
}

/** Opens one run, or two side by side. */
function openRun(...runs) {
  const dialog = document.getElementById("run");
  fill(
    dialog,
    live((redraw) => {
      const set = (index) => (run) => {
        runs[index] = run;
        redraw();
      };
      const all = runs[0].study.runs;
      const step = (by) => () => set(0)(all.at((all.indexOf(runs[0]) + by) % all.length));
      const compare = () => {
        runs = runs.length > 1 ? [runs[0]] : [runs[0], counterpart(runs[0])];
        redraw();
      };
      const side = (children) => h(runs.length > 1 ? ".columns" : "div", children);
      return [
        h(
          ".top",
          fakeBanner(distinct(runs.map((run) => run.study))),
          h(
            ".toolbar",
            button("Previous", step(-1)),
            button("Next", step(1)),
            (all.length > 1 || chosen.length > 1) && button("Compare", compare, { "aria-pressed": runs.length > 1 }),
            button("Close", () => dialog.close()),
          ),
        ),
        h(
          ".stack.sheet",
          side(runs.map((run, index) => runPicker(run, set(index), index))),
          runs.length > 1 && promptDifference(runs),
          side(runs.map(runView)),
        ),
      ];
    }),
  );
  dialog.showModal();
}
