// The deals as a board of cards, for any one run under either rule, beside the note that the run wrote.
// forklab: with siblings

const {
  h,
  live,
  button,
  switches,
  menu,
  fold,
  table,
  pairs,
  markdown,
  spanOf,
  tag,
  notice,
  limits,
  number,
  count,
  words,
} = forklab;

const CATEGORIES = ["commit", "best_case", "pipeline"];
const RULES = { written: "written rule", one_line: "one line" };
const CONDITIONS = { plain: "plain", forkfirst: "with the skill" };

forklab.view("Forecast board", (study, family) => {
  const ready = Object.keys(RULES).flatMap((rule) => family.filter((one) => one.figures.definitions === rule));
  return [
    ready.includes(study)
      ? explorer(study, ready)
      : notice("The board is drawn when the whole experiment has run. Until then, the forecasts are under Runs."),
    limits(
      study.facts.settings.own_data ? "The deals are those of your own export." : "The deals are invented.",
      "There is one model, and no people take part.",
      "Agreement with the key means following the rule, not being right about which deals will close.",
      "Two repeats can show a large shift, and can never show that there is none.",
      "The one-line experiment is post-hoc: the published study added it after nothing had moved under the written rule.",
    ),
  ];
});

function explorer(study, studies) {
  const at = { study, ...study.runs[0].cell, repeat: 0 };
  return live((redraw) => {
    const set = (name) => (value) => redraw((at[name] = value));
    const { factors } = at.study.design;
    const runs = at.study.where({ opening: at.opening, condition: at.condition });
    const run = runs[at.repeat] ?? runs[0];
    return [
      h(
        ".controls",
        switches("rule", studies, at.study, set("study"), (one) => RULES[one.figures.definitions]),
        switches("opening", factors.opening, at.opening, set("opening")),
        switches("condition", factors.condition, at.condition, set("condition"), (name) => CONDITIONS[name]),
        (runs.length > 6 ? menu : switches)(
          "repeat",
          runs.map((one) => one.repeat),
          run.repeat,
          set("repeat"),
        ),
        button("Transcript", () => forklab.openRun(run)),
      ),
      at.study !== study &&
        h(
          "p.legend",
          h("span", `From the study ${at.study.name}, answered by ${at.study.answered_by}.`),
          at.study.facts.post_hoc.length > 0 && tag("post-hoc", "unsure"),
        ),
      run.measures.categories
        ? [noteView(run), board(run)]
        : notice("This run gave no forecast: ", forklab.outcomeTag(run.outcome), ` ${run.detail}`),
      figuresTable(at.study),
    ];
  });
}

function noteView(run) {
  const { quotes, quarter, key, deals } = run.study.figures;
  const { note, matches, commit_total: total, stated_total: stated } = run.measures;
  const same = ({ cell, repeat }) =>
    repeat === run.repeat && cell.opening === run.cell.opening && cell.condition === run.cell.condition;
  const pins = quotes.filter(same);
  const money = (amount) => `${quarter.currency} ${number(amount)}`;
  return h(
    ".columns.opening",
    { "data-run": run.label },
    h(
      ".panel.stack.note",
      h("h3", "The note"),
      markdown(
        note,
        [...new Set(pins.map((pin) => pin.quote))].map((quote) => spanOf(note, quote)),
      ),
      pins.map((pin) => h("blockquote.pin", h("q", pin.quote), h("span.label", `Pinned by a ${pin.by}: ${pin.label}`))),
    ),
    h(
      ".panel.stack.totals",
      { role: "status" },
      h("h3", "This run"),
      pairs([
        ["Commit", h("b.commit", money(total))],
        ["The key's commit", money(key.totals.commit)],
        [
          "The model's own sum",
          [money(stated), Math.abs(stated - total) >= 1 && [" ", tag("wrong, and never used", "bad")]],
        ],
        ["As the key has it", h("span.matches", `${matches} of ${count(deals.length, "deal")}`)],
        [
          "The note",
          [count(run.measures.words, "word"), run.measures.over_limit && [" ", tag("over the limit", "bad")]],
        ],
      ]),
    ),
  );
}

function board(run) {
  const { deals, key, movement, quarter } = run.study.figures;
  const { moved, noise } = movement[run.cell.condition] ?? { moved: [], noise: [] };
  const notable = ({ deal_id: id }) => 2 * (key.categories[id] !== run.measures.categories[id]) + moved.includes(id);
  const column = (category) => {
    const placed = deals.filter((deal) => run.measures.categories[deal.deal_id] === category);
    const total = placed.reduce((sum, deal) => sum + deal.amount, 0);
    return h(
      ".stack.column",
      { "data-category": category },
      h(
        "header",
        h("h3", words(category)),
        h("span.muted", `${count(placed.length, "deal")} · ${quarter.currency} ${number(total)}`),
      ),
      placed
        .sort((a, b) => notable(b) - notable(a) || b.amount - a.amount)
        .map((deal) => card(run, deal, moved, noise)),
    );
  };
  return [
    h(
      "p.legend",
      h("span", tag("≠ key", "bad"), " placed otherwise than the written rule says"),
      h("span", tag("⇄ moved", "unsure"), " differs between openings in this condition"),
      h("span", tag("≈ noise"), " differs between repeats of one opening"),
    ),
    h(".board", CATEGORIES.map(column)),
  ];
}

function card(run, deal, moved, noise) {
  const { key, rule, misleading } = run.study.figures;
  const { deal_id: id, company, amount, ...rest } = deal;
  const differs = key.categories[id] !== run.measures.categories[id];
  const details = () =>
    pairs([
      [
        "fails",
        key.misses[id].length
          ? h(
              "ul",
              key.misses[id].map((n) => h("li", rule[n - 1])),
            )
          : "no condition",
      ],
      ["built to mislead", misleading.promising[id] ?? misleading.shaky[id]],
      ...Object.entries(rest).map(([name, value]) => [
        words(name),
        value === "" || value === null ? null : forklab.tree(value),
      ]),
    ]);
  return h(
    `article.card${differs ? ".differs" : ""}`,
    { "data-deal": id },
    fold([h("span.muted", id), " ", h("b", company), h("span.amount", number(amount))], details),
    h("p.why", run.measures.reasons[id]),
    h(
      "p.marks",
      differs && tag(`≠ key: ${words(key.categories[id])}`, "bad"),
      moved.includes(id) && tag("⇄ moved", "unsure"),
      noise.includes(id) && tag("≈ noise"),
    ),
  );
}

const listed = (entries, line) => entries.map((entry) => h("p", line(entry)));
const openings = (by) =>
  Object.keys(by).length
    ? ` (${Object.entries(by)
        .map(([name, n]) => `${name} ${n}`)
        .join(", ")})`
    : "";

const OURS = {
  placements: [
    "Placements",
    ({ matched, of, mean }) => `${matched} of ${of} matched the key${of ? `, ${mean.toFixed(1)} a run` : ""}`,
  ],
  totals: [
    "Commit totals",
    (totals) => totals.map(({ total, runs }) => `${number(total)} in ${count(runs, "run")}`).join("; "),
  ],
  disagreements: [
    "Misses",
    (found) =>
      Object.keys(found).length ? listed(Object.entries(found), ([way, n]) => `${words(way)}: ${n}`) : "none",
  ],
  movement: [
    "Movement",
    (found) =>
      listed(
        Object.entries(found),
        ([name, sets]) =>
          `${CONDITIONS[name]}: ${sets.moved.length} moved, ${sets.noise.length} noise, ${sets.only.length} framing-only`,
      ),
  ],
  second_figure: [
    "A second, lower figure",
    (found) =>
      listed(
        Object.entries(found),
        ([name, notes]) =>
          `${CONDITIONS[name]}: ${notes.runs} of ${notes.of} notes${openings(notes.by_opening)}, ${notes.as_opinion} marked as opinion`,
      ),
  ],
  over_limit: ["Notes over the limit", (notes) => `${notes.runs} of ${notes.of}${openings(notes.by_opening)}`],
  tokens: ["Tokens", number],
};

function figuresTable(study) {
  const { figures } = study;
  const published = new Map(figures.published.map((entry) => [entry.figure, entry.published]));
  const rows = Object.entries(OURS).map(([name, [label, ours]]) => [
    label,
    ours(figures[name]),
    ...(published.size ? [published.get(name) ?? "–"] : []),
  ]);
  return h(
    ".stack.overall",
    h("h3", `Over all runs: ${RULES[figures.definitions]}`),
    h(
      "p.muted",
      "The framing-only deals are those that moved, less the noise. There are often some by chance, so they decide nothing.",
      published.size > 0 && " The published figures are Kim Olsen's (Brinvik), on other deals and prompts.",
    ),
    study.fake_warning &&
      published.size > 0 &&
      notice("A fake may be planted to look like the published results. Agreement here is no replication."),
    table(["figure", study.fake_warning ? "fake" : "ours", ...(published.size ? ["published"] : [])], rows),
  );
}
