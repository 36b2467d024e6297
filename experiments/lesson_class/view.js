// A class, played round by round: the lesson beside the readers' cards and the lead's decision.

const { h, live, button, switches, menu, fold, table, pairs, markdown, tag, notice, limits, count, words } = forklab;

const DECISIONS = {
  passed: ["✓ passed", "good"],
  failed: ["✕ did not pass", "bad"],
  too_easy: ["✕ the quiz was too easy", "unsure"],
};

forklab.view("Classes", (study) => [
  study.runs.length ? explorer(study) : notice("No class has been held yet."),
  study.figures.by_round && roundsTable(study),
  limits(
    "The readers are simulated. They come before a real pilot and do not replace one.",
    "One model plays every role, and no people take part until the approval.",
    "A model may know the answers without the lesson. The control, who gets the quiz alone, shows how far.",
  ),
]);

/** A panel in the colour of what an AI wrote, which also says so in words. */
const byAi = (selector, who, ...children) =>
  h(`.panel.stack.by-ai${selector}`, h("p.who", tag("AI", "accent"), " ", who), children);

function explorer(study) {
  const { topics } = study.facts.settings;
  let run = study.runs[0];
  let index = 0;
  return live((redraw) => {
    const rounds = run.measures.rounds ?? [];
    const go = (to) => redraw((index = to));
    const open = (other) => {
      run = other;
      go(0);
    };
    const last = index >= rounds.length - 1;
    const repeats = study.where(run.cell);
    return [
      h(
        ".controls",
        menu(
          "topic",
          study.runs.filter((one, i) => one.cell.topic !== study.runs[i - 1]?.cell.topic),
          repeats[0],
          open,
          (one) => topics[one.cell.topic],
        ),
        repeats.length > 1 && menu("repeat", repeats, run, open, (one) => one.repeat),
        rounds.length > 0 && switches("round", [...rounds.keys()], index, go, (i) => `${rounds[i].number}`),
        rounds.length > 1 &&
          button(last ? "Play again" : "Next round", () => go(last ? 0 : index + 1), { "data-key": "play" }),
        button("Transcript", () => forklab.openRun(run)),
      ),
      h(
        "p.legend",
        h("span", tag("AI", "accent"), " an AI wrote this"),
        h("span", tag("Person", "person"), " a person decides"),
        h("span", h("mark.changed", "changed since the round before")),
      ),
      run.outcome !== "ok" && notice("This class did not finish: ", forklab.outcomeTag(run.outcome), ` ${run.detail}`),
      rounds.length > 0 &&
        h(
          ".class",
          { "data-run": run.label, "data-round": rounds[index].number },
          lessonView(rounds[index], rounds[index - 1], study.facts.settings.own_lesson && index === 0),
          h(
            ".stack",
            h(
              ".cards",
              rounds[index].cards.map((card) => cardView(card, rounds[index].key)),
            ),
            decisionView(rounds[index], study.facts.settings),
            last && [reportView(run), approvalView(run)],
          ),
        ),
    ];
  });
}

/** The spans of the sentences of `lesson` that `earlier` did not have. */
function changedSentences(lesson, earlier) {
  const sentences = (source) =>
    [...new Intl.Segmenter("en", { granularity: "sentence" }).segment(source)].map((one) => one.segment);
  const bare = (sentence) =>
    sentence
      .replace(/^\s*(#+|[-*+]|\d+[.)])(\s|$)/, "")
      .replaceAll("*", "")
      .trim();
  const known = new Set(["", ...sentences(earlier).map(bare)]);
  const spans = [];
  let start = 0;
  for (const sentence of sentences(lesson)) {
    const end = start + Array.from(sentence.trimEnd()).length;
    if (!known.has(bare(sentence))) spans.push({ start, end, attributes: { class: "changed" } });
    start += Array.from(sentence).length;
  }
  return spans;
}

function lessonView(round, before, own) {
  const question = ({ question, options }, i) =>
    h(
      "li",
      before?.quiz.every((old) => old.question !== question) ? h("mark.changed", question) : question,
      h(
        "ol",
        { type: "A" },
        options.map((option, k) => h("li", "ABCD"[k] === round.key[i].letter ? h("b", option, " ✓") : option)),
      ),
      h("p.muted", round.key[i].why),
    );
  const content = [
    markdown(round.lesson, before ? changedSentences(round.lesson, before.lesson) : []),
    fold(`The quiz and its key${own ? ", written by an AI" : ""}`, () => h("ol.items.quiz", round.quiz.map(question))),
    fold("What a reader who skims got", () => markdown(round.skim)),
  ];
  const size = `round ${round.number}, ${count(round.words, "word")}`;
  return own
    ? h(".panel.stack.by-person.lesson", h("p.who", tag("Person", "person"), ` Your own lesson: ${size}`), content)
    : byAi(".lesson", `The writer: ${size}`, content);
}

function answersView(answers, key) {
  return h(
    "span.answers",
    answers.map((letter, i) =>
      tag(`${letter} ${letter === key[i].letter ? "✓" : "✕"}`, letter === key[i].letter ? "plain" : "bad"),
    ),
  );
}

function cardView({ reader, answers, score, lost, change, own_words: ownWords }, key) {
  const part = (label, content) => h("div", h("p.label", label), content);
  const card = byAi(
    ".reader",
    [h("b", words(reader)), h("b.score", `${score} of ${key.length}`)],
    answersView(answers, key),
    part(
      "Where I got lost",
      lost.length
        ? h(
            "ul.lost",
            lost.map((place) => h("li", place)),
          )
        : h("p", "Nowhere."),
    ),
    part("The one thing I would change", h("p.change", change)),
    part("In my own words", h("p.own-words", ownWords)),
  );
  card.dataset.reader = reader;
  return card;
}

function decisionView({ decision, reasons, reasoning, fixes, control, key, sent_back: sentBack }, settings) {
  const returned = Object.entries(sentBack)
    .map(([role, n]) => `${count(n, "answer")} of the ${words(role)}`)
    .join(", ");
  return [
    h(
      ".panel.stack.decision",
      { role: "status" },
      h("p.who", tag("Code"), " The marking"),
      h("p", decision ? tag(...DECISIONS[decision]) : tag("the round broke off", "bad"), " ", reasons.join("; ")),
      pairs([
        ["To pass", `every reader scores at least ${settings.pass_mark} and gets lost nowhere`],
        [
          "Control",
          control && [
            h("span.control-score", `${control.score} of ${key.length}`),
            " without the lesson ",
            answersView(control.answers, key),
          ],
        ],
        ["Sent back", returned || null],
      ]),
    ),
    fixes.length > 0 &&
      byAi(
        ".lead-says",
        "The lead orders fixes",
        reasoning ? h("p", reasoning) : null,
        h(
          "ol.fixes",
          fixes.map((fix) => h("li", fix)),
        ),
      ),
  ];
}

function reportView({ measures: { report } }) {
  const list = (items) =>
    items.length
      ? h(
          "ul",
          items.map((item) => h("li", item)),
        )
      : null;
  return (
    report &&
    byAi(
      ".report",
      "The lead's report",
      h("p", report.summary),
      pairs([
        ["Changed", list(report.changed)],
        ["Still open", list(report.open_points)],
      ]),
    )
  );
}

function approvalView({ files: { "lesson.md": file } }) {
  return (
    file?.decision &&
    h(
      ".panel.stack.by-person.approval",
      h("p.who", tag("Person", "person"), " Should this lesson go out?"),
      h("p", forklab.approvalTag(file)),
      forklab.approvalDetails(file),
      file.decision.state !== "yes" &&
        h("p.muted", "Answer with ", h("code", "forklab approve"), ", then make this page again."),
    )
  );
}

function roundsTable({ figures }) {
  const mean = (value) => (value == null ? "–" : value.toFixed(2));
  const rows = figures.by_round.map((row) => [
    `${row.round}`,
    row.classes,
    mean(row.lost),
    mean(row.readers),
    mean(row.control),
  ]);
  const added = figures.lesson_added;
  return h(
    ".stack.overall",
    h("h3", "Over all classes"),
    added?.added != null &&
      h(
        "p",
        `The readers' mean score was ${mean(added.readers)} and the control's ${mean(added.control)}, `,
        `so the lesson added ${mean(added.added)}. ${added.perfect_cards} of ${count(added.cards, "card")} were perfect.`,
      ),
    table(["round", "classes", "mean readers lost", "readers' score", "control's score"], rows, { numeric: 1 }),
  );
}
