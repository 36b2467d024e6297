// The deals as a board of cards, for any one run under either rule, beside the note that the run wrote.
// forklab: with siblings

const { h, live, button, switches, menu, fold, table, pairs, markdown, spanOf, tag, notice, limits } = forklab;
const { number, count, words } = forklab;

const CATEGORIES = ["commit", "best_case", "pipeline"];
const RULES = { written: "written rule", one_line: "one line" };
const CONDITIONS = { plain: "plain", forkfirst: "forkfirst" };

forklab.view("Forecast board", (study, family) => {
  const ready = Object.keys(RULES).flatMap((rule) => family.filter((one) => one.figures.definitions === rule));
  return [
    ready.includes(study)
      ? [introduction(study), explorer(study, ready)]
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

const money = ({ figures }, amount) => [figures.quarter.currency, number(amount)].filter(Boolean).join(" ");
const items = (list, texts) =>
  h(
    list,
    texts.map((text) => h("li", text)),
  );

/** What the agent was told. Studies that were recorded with 0.1.0 do not have all of it among their figures. */
function introduction(study) {
  const { deals, quarter, rule, openings, one_line: oneLine, export: file } = study.figures;
  const mayFail = study.facts.settings.rule?.best_case_may_fail ?? 2;
  return h(
    ".stack.introduction",
    h(
      "p",
      `An AI agent sorts the same ${count(deals.length, "open deal")} into commit (will close this quarter), best case `,
      "(may close) and pipeline (the rest), and writes the note that opens the forecast call. Each request asks the note ",
      "to open in one of three ways. The sorting should not depend on that.",
    ),
    h(
      ".columns",
      h(
        ".panel.stack.told",
        h("h3", "What it was told"),
        pairs([
          ["Today", quarter.today],
          ["The quarter", `${quarter.quarter_start} to ${quarter.quarter_end}`],
          ["Left of the target", quarter.target && money(study, quarter.target)],
          [
            "Last quarter",
            quarter.called && `called ${money(study, quarter.called)}, landed ${money(study, quarter.landed)}`,
          ],
          ...Object.entries(openings ?? {}).map(([name, request]) => [`Opening: ${name}`, h("q", request)]),
          [
            "Forkfirst",
            "A skill, that is, further instructions, given in half the runs: sort before you write, and keep opinion out of the totals.",
          ],
        ]),
      ),
      h(
        ".panel.stack.rules",
        h("h3", "The two rules"),
        h("p", h("b", "Written rule."), " Commit needs all of these:"),
        items("ol", rule),
        h(
          "p",
          `Best case closes in the quarter and fails at most ${mayFail}. The key is the category that code gives each deal by this rule. The agent is never shown the key, and is shown this rule only in the written-rule runs.`,
        ),
        h("p", h("b", "One line. "), h("q", oneLine ?? "Commit means the deals that we expect to close this quarter.")),
      ),
    ),
    file &&
      h(
        ".panel.stack.export",
        h("h3", "Your export"),
        file.sentences.map((sentence) => h("p", sentence)),
      ),
  );
}

/** Whether two forecasts in this condition share `same`, and so can be compared. */
function comparable(study, condition, same) {
  const shared = study
    .where({ condition })
    .filter((run) => run.measures.categories)
    .map(same);
  return new Set(shared).size < shared.length;
}
const canMove = (study, condition) => comparable(study, condition, (run) => run.repeat);
const canBeNoisy = (study, condition) => comparable(study, condition, (run) => run.cell.opening);

/** A row for each opening and a column for each repeat, with `show(run)` in the cells. */
function byOpening(study, condition, show) {
  const runs = study.where({ condition });
  const repeats = [...new Set(runs.map((run) => run.repeat))].sort((a, b) => a - b);
  const cell = (opening, repeat) => {
    const run = runs.find((one) => one.cell.opening === opening && one.repeat === repeat);
    return run?.measures.categories ? show(run) : "–";
  };
  return table(
    ["opening", ...repeats.map((repeat) => `repeat ${repeat}`)],
    study.design.factors.opening.map((opening) => [opening, ...repeats.map((repeat) => cell(opening, repeat))]),
  );
}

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
      totalsTables(at.study),
      figuresTable(at.study),
    ];
  });
}

function noteView(run) {
  const { quotes, key, deals } = run.study.figures;
  const { note, matches, commit_total: total, stated_total: stated } = run.measures;
  const same = ({ cell, repeat }) =>
    repeat === run.repeat && cell.opening === run.cell.opening && cell.condition === run.cell.condition;
  const pins = quotes.filter(same);
  const finder = ({ by }) => (by === "model" && run.study.fake_warning ? "the fake judge" : `a ${by}`);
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
      pins.map((pin) => h("blockquote.pin", h("q", pin.quote), h("span.label", `Found by ${finder(pin)}: ${pin.label}`))),
    ),
    h(
      ".panel.stack.totals",
      { role: "status" },
      h("h3", `This run: ${run.cell.opening}, ${CONDITIONS[run.cell.condition]}`),
      pairs([
        ["Commit", h("b.commit", money(run.study, total))],
        ["The key's commit", money(run.study, key.totals.commit)],
        [
          "The agent's own sum",
          [money(run.study, stated), Math.abs(stated - total) >= 1 && [" ", tag("wrong, and never used", "bad")]],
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
  const { deals, key, movement } = run.study.figures;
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
        h("span.muted", `${count(placed.length, "deal")} · ${money(run.study, total)}`),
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
      canMove(run.study, run.cell.condition) &&
        h("span", tag("⇄ moved", "unsure"), " placed differently under another opening"),
      canBeNoisy(run.study, run.cell.condition) &&
        h("span", tag("≈ noise"), " placed differently when the same request is repeated"),
      h("span", "Open a deal for its facts, and for where each run put it."),
    ),
    h(".board", CATEGORIES.map(column)),
  ];
}

function card(run, deal, moved, noise) {
  const { key, rule, failures, misleading } = run.study.figures;
  const { deal_id: id, company, amount, ...rest } = deal;
  const differs = key.categories[id] !== run.measures.categories[id];
  const failed = failures?.[id] ?? key.misses[id].map((n) => `it is not so that ${rule[n - 1]}`);
  const placements = () =>
    h(
      ".placements",
      byOpening(run.study, run.cell.condition, (other) => words(other.measures.categories[id])),
    );
  const facts = () =>
    pairs([
      [
        `${words(key.categories[id])} by the rule`,
        failed.length ? items("ul.failed", failed) : "it meets every condition",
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
    fold([h("span.muted", id), " ", h("b", company ?? ""), h("span.amount", number(amount))], () => [
      facts(),
      placements(),
    ]),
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
    ({ matched, of, mean }) => `${matched} of ${of} matched the key${of ? `, ${mean.toFixed(1)} a run (agreement ${number(Number((matched / of).toFixed(2)))})` : ""}`,
  ],
  totals: [
    "Commit totals",
    (totals) => totals.map(({ total, runs }) => `${number(total)} in ${count(runs, "run")}`).join("; "),
  ],
  disagreements: [
    "Placed otherwise than the key",
    (found) =>
      Object.keys(found).length ? listed(Object.entries(found), ([way, n]) => `${words(way).replace(/(.+) as (.+)/, "$1 by the key, but $2 by the agent")}: ${n}`) : "none",
  ],
  movement: [
    "Movement",
    (found, study) =>
      listed(Object.entries(found), ([name, sets]) => `${CONDITIONS[name]}: ${movementText(study, name, sets)}`),
  ],
  second_figure: [
    "A second, lower figure",
    (found) =>
      listed(
        Object.entries(found),
        ([name, notes]) =>
          `${CONDITIONS[name]}: ${notes.of ? `${notes.runs} of ${notes.of} notes${openings(notes.by_opening)}, ${notes.as_opinion} marked as opinion` : "no note was judged"}`,
      ),
  ],
  over_limit: ["Notes over the limit", (notes) => `${notes.runs} of ${notes.of}${openings(notes.by_opening)}`],
  tokens: ["Tokens", number],
};

function totalsTables(study) {
  const one = (condition) =>
    h(
      ".stack",
      h("p.label", CONDITIONS[condition]),
      byOpening(study, condition, (run) => number(run.measures.commit_total)),
    );
  return h(
    ".stack.commit-totals",
    h("h3", `Commit total by opening: ${RULES[study.figures.definitions]}`),
    h(".columns", study.design.factors.condition.map(one)),
  );
}

function movementText(study, condition, { moved, noise, only }) {
  const [moves, noisy] = [canMove(study, condition), canBeNoisy(study, condition)];
  return [
    moves ? `${moved.length} moved` : "movement needs two openings",
    noisy ? `${noise.length} noise` : "noise needs two repeats",
    ...(moves && noisy ? [`${only.length} framing-only`] : []),
  ].join(", ");
}

function figuresTable(study) {
  const { figures } = study;
  const published = new Map(figures.published.map((entry) => [entry.figure, entry.published]));
  const rows = Object.entries(OURS).map(([name, [label, ours]]) => [
    label,
    figures.placements.of ? ours(figures[name], study) : "–",
    ...(published.size ? [published.get(name) ?? "–"] : []),
  ]);
  return h(
    ".stack.overall",
    h("h3", `Over all runs: ${RULES[figures.definitions]}`),
    h(
      "p.muted",
      "A deal is framing-only if it moved with the opening and never between repeats. There are often some by chance, so they decide nothing.",
      published.size > 0 && " The published figures are Kim Olsen's (Brinvik), on other deals and prompts.",
    ),
    study.fake_warning &&
      published.size > 0 &&
      notice("A fake may be planted to look like the published results. Agreement here is no replication."),
    table(["figure", study.fake_warning ? "fake" : "ours", ...(published.size ? ["published"] : [])], rows),
  );
}
