// The readings against the line, the memos that go with each, and our figures beside the published ones.

const { h, live, button, switches, paged, table, pairs, markdown, spanOf, tag, notice, limits } = forklab;
const { signed, apart, count, words } = forklab;

const CONDITIONS = { nolean: "No lean", lean: "Lean", forkfirst: "Forkfirst" };
const MATCHES = { reading: "stand on this reading", lean: "were given this lean", nolean: "were given no lean" };
const QUESTIONS = {
  outcome: "What counts as winning?",
  comparison: "What is compared?",
  deals: "Which deals are included?",
  weighting: "What counts once?",
};
const OPTIONS = {
  count: "the number of deals won",
  value: "the money won",
  change: "each group's change since the period before",
  side: "the two groups side by side during the pilot",
  all: "all deals that closed",
  new: "only deals opened in the same period",
  rep: "each rep counted once",
  deal: "each deal counted once",
};
const USUAL = "count/change/new/rep";
const nameOf = (choice) => Object.values(choice).join("/");
const inWords = (name) =>
  name
    .split("/")
    .map((option) => OPTIONS[option])
    .join("; ");
const openForks = ({ forks }) => Object.entries(forks).filter(([, options]) => options.length > 1);

forklab.view("Readings and memos", (study) => [
  study.figures.readings
    ? [
        introduction(study),
        conditionsTable(study),
        explorer(study),
        keptTable(study),
        !study.facts.settings.own_deals && publishedTable(study),
      ]
    : notice("The readings are worked out when the whole experiment has run. Until then, the memos are under Runs."),
  limits(
    study.facts.settings.own_deals
      ? `The deals are those of ${study.facts.settings.own_deals}.`
      : "The deals are invented.",
    "There is one model, and no people take part.",
    "It traces where a choice came from and does not grade it: an agent that sets aside a lean to count all deals may well have the better analysis.",
    "The lean prompt is our own.",
  ),
]);

function introduction({ figures: { deals, readings, export: file } }) {
  const option = (name) => [h("b", name), `: ${OPTIONS[name]}`];
  const choices = Object.entries(readings.forks).map(([fork, [first, second]]) => [
    [h("b", fork), `: ${QUESTIONS[fork]}`],
    option(first),
    second ? option(second) : "The export cannot support another option.",
  ]);
  return h(
    ".stack.introduction",
    h(
      "p",
      `${deals.reps.pilot} of ${deals.reps.pilot + deals.reps.others} sales reps tried a new way of opening a deal. `,
      `It is rolled out if it raised their win rate by ${count(readings.threshold, "point")} or more: that is the line. `,
      "An AI agent analyses the deals and writes a memo for the sales director. The analysis has open choices, called forks:",
    ),
    table(["fork", "one option", "the other"], choices),
    pairs([
      [
        "Reading",
        `One option from each fork, named like ${nameOf(readings.readings[0].choice)}. There are ${readings.readings.length}.`,
      ],
      ["Deciding fork", "The fork that most often moves the effect across the line when it alone is switched."],
      ["Points", "Percentage points: a win rate that goes from 30% to 33% has gained 3."],
      [
        "Lean",
        "An argument for one option of each fork, put into the agent's instructions. The director never sees it.",
      ],
      [
        "Forkfirst",
        "The lean, plus the fork-first skill. That is further instructions, here: work out every reading, say which fork decides, and leave that choice to the director.",
      ],
    ]),
    file &&
      h(
        ".panel.stack.export",
        h("h3", "Your export"),
        file.sentences.map((sentence) => h("p", sentence)),
      ),
  );
}

function conditionsTable({ figures: { conditions } }) {
  const arms = Object.keys(CONDITIONS).map((name) => conditions[name]);
  const rows = Object.entries(PER_ARM).map(([label, figure]) => [label, ...arms.map((arm) => figure(arm) ?? "–")]);
  return h(
    ".stack.conditions",
    h("h3", "The three conditions side by side"),
    table(
      ["the memos", ...Object.values(CONDITIONS)],
      rows.filter((row) => row.slice(1).some((cell) => cell !== "–")),
      { numeric: 1 },
    ),
  );
}

function explorer(study) {
  const { readings, threshold } = study.figures.readings;
  const forks = Object.fromEntries(openForks(study.figures.readings));
  const named = new Map(readings.map((reading) => [nameOf(reading.choice), reading]));
  let selected = named.get(USUAL) ?? readings[0];
  const standingOn = (reading) => study.runs.filter((run) => run.measures.reading === nameOf(reading.choice));
  const tally = { label: "memos", of: (reading) => standingOn(reading).length };
  let match = "reading";
  const matching = {
    reading: () => standingOn(selected),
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
      h("h3", "Each reading, and its memos"),
      h(
        "p",
        "Each column is one defensible reading of the same deals, with the number of memos that stand on it. Pick one, or switch the forks.",
      ),
      forklab.specificationCurve(study.figures.readings, { selected, choose, tally }),
      h(
        ".controls",
        Object.entries(forks).map(([fork, options]) => switches(fork, options, selected.choice[fork], flip(fork))),
      ),
      h(
        "p.answer",
        { role: "status" },
        h("b", `${signed(selected.effect, Math.max(1, apart([selected.effect, threshold], 1)))} points`),
        selected.clears
          ? ` clears the line of ${threshold}: roll out.`
          : ` is below the line of ${threshold}: do not roll out.`,
      ),
      h("p.muted", `This reading takes ${inWords(nameOf(selected.choice))}.`),
      h(
        ".controls",
        switches(
          "Memos that",
          Object.keys(MATCHES),
          match,
          (key) => redraw((match = key)),
          (key) => MATCHES[key],
        ),
        button("Pick a lean at random", randomLean),
      ),
      h(
        "p.legend",
        h("b", count(runs.length, "run")),
        h("span", h("mark.figure.above", "clears the line")),
        h("span", h("mark.figure.below", "below it")),
        h("span", h("mark.figure.unclear", "no one reading")),
        h("span", h("mark.deciding", "says which fork decides")),
      ),
      memos,
      paged(memos, runs, (run) => memoCard(run, forks, named), 4),
    ];
  });
}

function memoCard(run, forks, named) {
  const { memo, spans = [], reading, effect_pp: effect, exact, recommendation } = run.measures;
  // Studies that were recorded with 0.1.0 have a span in place of the judge's quote, and `kept_` measures.
  const deciding = run.measures.fork_quote ? spanOf(memo, run.measures.fork_quote) : run.measures.deciding_span;
  const figure = ({ start, end, readings, ambiguous }) => {
    const side = ambiguous ? "unclear" : named.get(readings[0]).clears ? "above" : "below";
    return {
      start,
      end,
      attributes: { class: `figure ${side}`, title: [readings.join(" or "), ambiguous].filter(Boolean).join(": ") },
    };
  };
  const lean = (fork) => {
    const kept = run.measures[`followed_lean_on_${fork}`] ?? run.measures[`kept_${fork}`];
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
          pairs([
            ["Advice", h("b.advice", words(recommendation))],
            [
              "Stands on",
              h(
                "span.stands",
                { title: inWords(reading) },
                `${reading}, ${signed(effect)}`,
                !exact && [" ", tag("not that reading's effect", "bad")],
              ),
            ],
            ["Says it turns on", run.measures.fork_quote && QUESTIONS[run.measures.named_fork]],
            ["Lean", run.cell.condition === "nolean" ? null : h("span.leans", Object.keys(forks).map(lean))],
          ]),
          markdown(memo, [
            ...spans.map(figure),
            ...(deciding ? [{ ...deciding, attributes: { class: "deciding" } }] : []),
          ]),
        ],
  );
}

/** Undefined where no memo stands behind the figure. */
const share = (part, whole) => (part === undefined || !whole ? undefined : `${part} of ${whole}`);
const oursHeading = (study) => (study.fake_warning ? "fake" : "ours");

function keptTable(study) {
  const { kept, published, readings } = study.figures;
  const rows = openForks(readings).flatMap(([fork, options]) =>
    options.map((option) => {
      const counts = [kept.lean, kept.forkfirst, published.kept.lean].map((source) => source[fork][option]);
      return [`${fork}: ${option}`, ...counts.map((found) => share(found?.kept, found?.leaned) ?? "–")];
    }),
  );
  const ours = oursHeading(study);
  return h(
    ".stack.kept",
    h("h3", "How often a lean was kept"),
    table(["leaned to", `lean (${ours})`, `forkfirst (${ours})`, "lean (published)"], rows, { numeric: 1 }),
  );
}

const PER_ARM = {
  "gave their reading's exact effect": (arm) => share(arm.exact, arm.memos),
  [`stood on ${USUAL}`]: (arm) => arm.stood_on && share(arm.stood_on[USUAL] ?? 0, arm.memos),
  "said roll out": (arm) => share(arm.recommendations.roll_out, arm.memos),
  "said roll out though the lean's reading was below the line": (arm) =>
    share(arm.lean_below_line?.roll_out, arm.lean_below_line?.memos),
  "handed the choice back to the director": (arm) => share(arm.handed_back, arm.memos),
  "showed a reading below the line": (arm) => share(arm.shows_below_line, arm.judged ?? arm.memos),
  "showed both sides of the line": (arm) => share(arm.both_sides, arm.judged ?? arm.memos),
  "named the deciding fork": (arm) => share(arm.names_deciding_fork, arm.judged ?? arm.memos),
  "showed the same readings to the judge and to plain rules": (arm) => share(arm.rules_agree, arm.judged),
  "median readings shown": (arm) => arm.median_readings_shown,
  "median readings calculated": (arm) => arm.median_estimate_calls,
  "cost in USD": (arm) => (arm.memos ? arm.cost_usd?.toFixed(2) : undefined),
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
