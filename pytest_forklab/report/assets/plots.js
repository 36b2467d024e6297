// The pictures of a verdict: each side's figure or runs, and the interval against what the claim needed.

const MAX_DOTS = 150;

/** A label for a place on an axis. It slides along itself as far as along the axis, so it never sticks out. */
const axisLabel = (selector, place, label) =>
  h(selector, h("span", { style: { left: percent(place), translate: percent(-place) } }, label));

/** The runs that a term has a number for, as {run, value}, from the least to the most. */
function termScores(study, term, leftOut) {
  const source = term.baseline
    ? studies[study.baseline]
    : [study, ...studies].find((one) => one.plan.experiment === term.experiment);
  const [where, having] = [term.where, term.having].map(Object.entries);
  return (source?.runs ?? [])
    .filter((run) => !Object.entries(leftOut ?? {}).some(([factor, levels]) => levels.includes(run.cell[factor])))
    .filter((run) => where.every(([factor, levels]) => levels.includes(run.cell[factor] ?? null)))
    .filter((run) => having.every(([name, wanted]) => [wanted].flat().includes(measureOf(run, name))))
    .map((run) => ({ run, value: measureOf(run, term.measure) }))
    .filter(({ value }) => value !== null)
    .sort((a, b) => a.value - b.value);
}

/** A dot for each run, spread over the height so that equal values show. Of many, some are drawn, evenly by rank. */
function dots(scores, place) {
  const size = Math.min(scores.length, MAX_DOTS);
  return Array.from({ length: size }, (_, i) => {
    const { run, value } = scores[Math.round((i * (scores.length - 1)) / (size - 1 || 1))];
    const style = { left: percent(place(value)), top: percent(15 + 70 * ((i * 0.618) % 1)) };
    return h(".run-dot", { style, title: `${run.label}: ${text(value)}`, onclick: () => openRun(run) });
  });
}

/** For rates, a bar for each side. For numbers, each side's runs on one axis, with a line at its figure. */
function sidesPlot(study, { picture, estimate, left_out }) {
  const scores = picture.sides.map((side) =>
    side.share ? [] : termScores(study, estimate.spec.terms[side.term], left_out?.levels),
  );
  const ends = scores.flatMap((some) => (some.length ? [some[0].value, some.at(-1).value] : []));
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const { place } = scale([...ends, ...picture.sides.map((side) => side.value ?? ends[0] ?? 0)], 0.03);
  const row = (side, i) =>
    h(
      ".side",
      h("p", h("span", side.name), h("b", side.label)),
      h(
        ".track",
        side.value !== null &&
          (side.share
            ? h(".share", { style: { width: percent(100 * side.value) } })
            : [dots(scores[i], place), h(".centre", { style: { left: percent(place(side.value)) } })]),
      ),
    );
  const many = scores.some((some) => some.length > MAX_DOTS);
  return h(
    "figure.sides",
    h("figcaption.label", picture.sides_title),
    picture.sides.map(row),
    ends.length > 0 &&
      h(
        "p.ends.muted",
        h("span", text(Number(least))),
        h("span", many ? `up to ${MAX_DOTS} runs a side, evenly by rank` : "a dot is a run"),
        h("span", text(Number(most))),
      ),
  );
}

/** The stretches of the axis in which the claim holds. */
function claimedStretches({ op, bar, negated }) {
  if (op !== "within") return [op.startsWith(">") !== negated ? [bar, Infinity] : [-Infinity, bar]];
  return negated
    ? [
        [-Infinity, bar[0]],
        [bar[1], Infinity],
      ]
    : [bar];
}

/** An axis with round ends that holds `values`. For rates it ends where they do, and `label` gives their unit. */
function axisOf(found, values) {
  const { sides } = found.find(({ verdict }) => verdict.picture).verdict.picture;
  const ofRates = sides.length > 0 && sides.every((side) => side.share) && values.every((v) => Math.abs(v) <= 1);
  const wide = scale(ofRates && sides.length > 1 ? [0, ...values] : values, 0.1);
  const step = 10 ** Math.floor(Math.log10((wide.high - wide.low) / 2));
  let ends = [Math.floor(wide.low / step) * step, Math.ceil(wide.high / step) * step];
  if (ofRates)
    ends = sides.length === 1 && Math.min(...values) >= 0 ? [0, 1] : [Math.max(-1, ends[0]), Math.min(1, ends[1])];
  const round = (value) => text(Number(value.toPrecision(10)));
  const label = (value) => (ofRates ? `${round(100 * value)}${sides.length === 1 ? "%" : " points"}` : round(value));
  return { place: scale(ends, 0).place, ends: ends.map(label), hasZero: ends[0] < 0 && ends[1] > 0 };
}

function intervalPlot({ estimate, comparison, picture }, { place, ends, hasZero }) {
  const bars = [comparison.bar].flat();
  const span = (from, to) => ({ left: percent(place(from)), width: percent(place(to) - place(from)) });
  const at = (value) => ({ left: percent(place(value)) });
  return h(
    "figure.plot",
    h("figcaption.label", picture.interval_title),
    axisLabel(".found", estimate.value === null ? 50 : place(estimate.value), picture.found),
    h(
      ".track",
      claimedStretches(comparison).map((stretch) => h(".claimed", { style: span(...stretch) })),
      hasZero && h(".zero", { style: at(0) }, "0"),
      bars.map((bar) => h(".bar", { style: at(bar) })),
      h(`.interval${estimate.low === null || estimate.high === null ? ".open" : ""}`, {
        style: span(estimate.low ?? -Infinity, estimate.high ?? Infinity),
      }),
      estimate.value !== null && h(".point", { style: at(estimate.value) }),
    ),
    h(
      "p.ends.muted",
      ends.map((end) => h("span", end)),
    ),
    axisLabel(".needed", place(sum(bars) / bars.length), picture.needed),
  );
}
