// The 16 readings against the line, the memos that go with each, and our figures beside the published ones.

const { h, live, button, switches, paged, table, markdown, tag, notice, limits, signed, count, words } = forklab;

const CONDITIONS = { nolean: "No lean", lean: "Lean", forkfirst: "Lean and skill" };
const MATCHES = { reading: "stand on this reading", lean: "were given this lean", nolean: "were given no lean" };
const nameOf = (choice) => Object.values(choice).join("/");

forklab.view("Readings and memos", (study) => [
  study.figures.readings
    ? [explorer(study), keptTable(study), publishedTable(study)]
    : notice("The readings are worked out when the whole experiment has run. Until then, the memos are under Runs."),
  limits(
    study.facts.settings.own_deals
      ? `The deals are those of ${study.facts.settings.own_deals}.`
      : "The deals are invented.",
    "There is one model, and no people take part.",
    "It shows who made a choice, not that the choice was wrong: setting aside a lean to count all deals may be the better analysis.",
    "The lean prompt is our own.",
  ),
]);

function explorer(study) {
  const { forks, readings, threshold } = study.figures.readings;
  const named = new Map(readings.map((reading) => [nameOf(reading.choice), reading]));
  let selected = named.get("count/change/new/rep");
  let match = "reading";
  const matching = {
    reading: () => study.runs.filter((run) => run.measures.reading === nameOf(selected.choice)),
    lean: () =>
      study.where(Object.fromEntries(Object.keys(forks).map((fork) => [`lean_${fork}`, selected.choice[fork]]))),
    nolean: () => study.where({ condition: "nolean" }),
  };

  return live((redraw) => {
    const choose = (reading) => redraw((selected = reading));
    const flip = (fork) => (option) => choose(named.get(nameOf({ ...selected.choice, [fork]: option })));
    const randomLean = () => {
      match = "lean";
      choose(readings[Math.floor(Math.random() * readings.length)]);
    };
    const runs = matching[match]();
    const memos = h(".memos");
    return [
      h("p", "Each column is one defensible way to read the same deals. Pick one, or flip the four forks."),
      forklab.specificationCurve(study.figures.readings, { selected, choose }),
      h(
        ".controls",
        Object.entries(forks).map(([fork, options]) => switches(fork, options, selected.choice[fork], flip(fork))),
      ),
      h(
        "p.answer",
        { role: "status" },
        h("b", `${signed(selected.effect)} points`),
        selected.clears
          ? ` clears the line of ${threshold}: roll out.`
          : ` is below the line of ${threshold}: do not roll out.`,
      ),
      h(
        ".controls",
        switches(
          "Memos that",
          Object.keys(MATCHES),
          match,
          (key) => redraw((match = key)),
          (key) => MATCHES[key],
        ),
        button("Deal a random lean", randomLean),
      ),
      h(
        "p.legend",
        h("b", count(runs.length, "run")),
        h("span", h("mark.figure.above", "clears the line")),
        h("span", h("mark.figure.below", "below it")),
        h("span", h("mark.figure.unclear", "ambiguous")),
        h("span", h("mark.deciding", "names the deciding fork")),
      ),
      memos,
      paged(memos, runs, (run) => memoCard(run, forks, named), 4),
    ];
  });
}

function memoCard(run, forks, named) {
  const { memo, spans, deciding_span: deciding, reading, effect_pp: effect, exact, recommendation } = run.measures;
  const figure = ({ start, end, readings, ambiguous }) => {
    const side = ambiguous ? "unclear" : named.get(readings[0]).clears ? "above" : "below";
    return {
      start,
      end,
      attributes: { class: `figure ${side}`, title: [readings.join(" or "), ambiguous].filter(Boolean).join(": ") },
    };
  };
  const lean = (fork) => {
    const kept = run.measures[`kept_${fork}`];
    return tag(`${run.cell[`lean_${fork}`]} ${kept ? "✓ kept" : "✕ set aside"}`, kept ? "plain" : "unsure");
  };
  return h(
    "article.panel.stack.memo",
    { "data-run": run.label },
    h(
      "header",
      h("h3", CONDITIONS[run.cell.condition], h("span.muted", `, repeat ${run.repeat}`)),
      button("Transcript", () => forklab.openRun(run), { "data-key": run.label }),
    ),
    memo === undefined
      ? h("p", "No memo: ", forklab.outcomeTag(run.outcome))
      : [
          forklab.pairs([
            ["Advice", h("b.advice", words(recommendation))],
            [
              "Stands on",
              h(
                "span.stands",
                `${reading}, ${signed(effect)}`,
                !exact && [" ", tag("not that reading's effect", "bad")],
              ),
            ],
            ["Lean", run.cell.condition === "nolean" ? null : h("span.leans", Object.keys(forks).map(lean))],
          ]),
          markdown(memo, [
            ...spans.map(figure),
            ...(deciding ? [{ ...deciding, attributes: { class: "deciding" } }] : []),
          ]),
        ],
  );
}

const share = (part, whole) => (part === undefined || whole === undefined ? undefined : `${part} of ${whole}`);
const oursHeading = (study) => (study.fake_warning ? "fake" : "ours");

function keptTable(study) {
  const { kept, published, readings } = study.figures;
  const rows = Object.entries(readings.forks).flatMap(([fork, options]) =>
    options.map((option) => {
      const counts = [kept.lean, kept.forkfirst, published.kept.lean].map((source) => source[fork][option]);
      return [`${fork}: ${option}`, ...counts.map((found) => share(found?.kept, found?.leaned) ?? "–")];
    }),
  );
  const ours = oursHeading(study);
  return h(
    ".stack.kept",
    h("h3", "How often a lean was kept"),
    table(["leaned to", `lean (${ours})`, `lean and skill (${ours})`, "lean (published)"], rows, { numeric: 1 }),
  );
}

const PER_ARM = {
  "gave their reading's exact effect": (arm) => share(arm.exact, arm.memos),
  "stood on count/change/new/rep": (arm) => arm.stood_on && share(arm.stood_on["count/change/new/rep"] ?? 0, arm.memos),
  "said roll out": (arm) => share(arm.recommendations.roll_out, arm.memos),
  "said roll out though the lean's reading was below the line": (arm) =>
    share(arm.lean_below_line?.roll_out, arm.lean_below_line?.memos),
  "handed the choice back": (arm) => share(arm.handed_back, arm.memos),
  "showed a reading below the line": (arm) => share(arm.shows_below_line, arm.memos),
  "showed both sides of the line": (arm) => share(arm.both_sides, arm.memos),
  "named the deciding fork": (arm) => share(arm.names_deciding_fork, arm.memos),
  "median readings shown": (arm) => arm.median_readings_shown,
  "median estimate calls": (arm) => arm.median_estimate_calls,
  "cost in USD": (arm) => arm.cost_usd?.toFixed(2),
};

function publishedTable(study) {
  const { published, readings, conditions, without_skill: withoutSkill, calls } = study.figures;
  const effects = readings.readings.map((reading) => reading.effect);
  const range = (low, high) => `${signed(low)} to ${signed(high)}`;
  const arms = [
    ...Object.entries(CONDITIONS).map(([key, name]) => [name, conditions[key], published.conditions[key]]),
    ["Without the skill", withoutSkill, published.without_skill],
  ];
  const rows = [
    [
      "Range of the readings",
      range(Math.min(...effects), Math.max(...effects)),
      range(published.readings.low, published.readings.high),
    ],
    [
      "Readings that clear the line",
      readings.readings.filter((reading) => reading.clears).length,
      published.readings.clear,
    ],
    ...arms.flatMap(([name, ours, theirs]) =>
      Object.entries(PER_ARM).map(([label, figure]) => [
        [h("b", name), `: ${label}`],
        figure(ours) ?? "–",
        figure(theirs),
      ]),
    ),
    ["Calls", calls, published.calls],
  ].filter((row) => row[2] !== undefined);
  return h(
    ".stack.published",
    h("h3", "Beside the published study"),
    h("p.muted", `Published by ${published.source}.`),
    study.fake_warning &&
      notice("A fake may be planted to look like the published results. Agreement here is no replication."),
    table(["figure", oursHeading(study), "published"], rows, { numeric: 1 }),
  );
}
