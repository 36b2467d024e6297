// A class, played round by round: the lesson beside the readers' cards and the lead's decision.

const { h, live, button, switches, menu, fold, table, pairs, markdown, tag, notice, limits, count, words } = forklab;

const DECISIONS = {
  passed: ["✓ passed", "good"],
  failed: ["✕ did not pass", "bad"],
  too_easy: ["✕ the quiz was too easy", "unsure"],
};
const RESULTS = { passed: ["✓ passed", "good"], out_of_rounds: ["✕ ran out of rounds", "bad"] };

forklab.view("Classes", (study) => [
  h(
    "p",
    "An AI writes a short lesson and a quiz. AI readers, each playing a different kind of person, take it and say where ",
    "they got lost. An AI lead orders fixes, until a round passes or the rounds run out. Then a person decides whether ",
    "the lesson goes out. One topic, from its first draft to that decision, is a class.",
  ),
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
      study.runs.length > 1 && classList(study, run, open),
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
        h("span", h("mark.lost-here", "a reader got lost here")),
        index > 0 && h("span", h("mark.changed", "new or changed since the round before")),
        index > 0 && h("span", h("mark.moved", "moved")),
      ),
      run.outcome !== "ok" && notice("This class did not finish: ", forklab.outcomeTag(run.outcome), ` ${run.detail}`),
      run.outcome === "ok" && !rounds.length && notice(`No class was held. ${run.detail}`),
      rounds.length > 0 &&
        h(
          ".class",
          { "data-run": run.label, "data-round": rounds[index].number },
          h(
            ".stack",
            last && editedView(run),
            lessonView(rounds[index], rounds[index - 1], study.facts.settings.own_lesson && index === 0),
          ),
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

function classList(study, current, open) {
  const row = (run) => {
    const { rounds = [], result } = run.measures;
    const file = run.files["lesson.md"];
    const name = `${study.facts.settings.topics[run.cell.topic]}, repeat ${run.repeat}`;
    return [
      button(name, () => open(run), { "data-key": `class ${run.label}`, "aria-pressed": run === current }),
      result ? tag(...RESULTS[result]) : run.outcome === "ok" ? tag("not held") : forklab.outcomeTag(run.outcome),
      rounds.length || "–",
      file?.decision ? forklab.approvalTag(file) : "–",
    ];
  };
  return h(".classes", table(["class", "result", "rounds", "a person's decision"], study.runs.map(row)));
}

/** Each sentence's span, and its words without Markdown's marks. */
function sentences(source) {
  let start = 0;
  const found = [];
  for (const { segment } of new Intl.Segmenter("en", { granularity: "sentence" }).segment(source)) {
    const text = segment.replace(/^\s*(#+|[-*+]|\d+[.)])(\s|$)/, "").trim();
    const [indent, bare] = [segment.length - segment.trimStart().length, text.replaceAll("*", "")];
    if (bare) found.push({ start: start + indent, end: start + Array.from(segment.trimEnd()).length, bare, text });
    start += Array.from(segment).length;
  }
  return found;
}

/** For each sentence of `now` that is in the longest sequence which `before` also has, its index there. */
function commonSequence(now, before) {
  const longest = Array.from({ length: now.length + 1 }, () => new Uint16Array(before.length + 1));
  for (let i = now.length - 1; i >= 0; i--)
    for (let k = before.length - 1; k >= 0; k--)
      longest[i][k] =
        now[i].bare === before[k].bare ? longest[i + 1][k + 1] + 1 : Math.max(longest[i + 1][k], longest[i][k + 1]);
  const partners = new Map();
  for (let i = 0, k = 0; i < now.length && k < before.length;)
    if (now[i].bare === before[k].bare) partners.set(i++, k++);
    else if (longest[i + 1][k] >= longest[i][k + 1]) i++;
    else k++;
  return partners;
}

/** The spans of `lesson` that are new, changed or moved, and the sentences of `earlier` that are gone. */
function changes(lesson, earlier) {
  const [now, before] = [sentences(lesson), sentences(earlier)];
  const partners = commonSequence(now, before);
  const matched = new Set(partners.values());
  const left = before.filter((_, k) => !matched.has(k));
  const opensLine = (source, { start }) => /(^|\n)\s*(\d+[.)] )?$/.test(Array.from(source).slice(0, start).join(""));
  const kindOf = (sentence, i) => {
    if (partners.has(i)) {
      // The words are the same, but what is bold and what opens a paragraph decide what a skimmer sees.
      const old = before[partners.get(i)];
      if (old.text !== sentence.text) return "changed";
      return opensLine(lesson, sentence) !== opensLine(earlier, old) && "moved";
    }
    const from = left.findIndex((old) => old.bare === sentence.bare);
    if (from >= 0) left.splice(from, 1);
    return from >= 0 ? "moved" : "changed";
  };
  const spans = now.map((one, i) => ({ start: one.start, end: one.end, attributes: { class: kindOf(one, i) } }));
  return { spans: spans.filter((span) => span.attributes.class), removed: left.map((old) => old.bare) };
}

/** In studies that were recorded with 0.1.0, a place is free text that may hold a quote. */
const placeOf = (place) => (typeof place === "string" ? { why: place } : place);

/** The spans of `source` at which readers got lost. A quote from the skim copy has other marks, and jumps at "…". */
function lostSpans(source, cards) {
  const spanOf = (part, title) => {
    const pieces = part.match(/[\p{L}\p{N}]+/gu);
    const loose = pieces && new RegExp(pieces.join("[^\\p{L}\\p{N}]*"), "iu").exec(source)?.[0];
    const found = pieces && source.includes(part.trim()) ? part.trim() : loose;
    return found ? [{ ...forklab.spanOf(source, found), attributes: { class: "lost-here", title } }] : [];
  };
  return cards.flatMap(({ reader, lost }) =>
    lost.map(placeOf).flatMap(({ quote, why }) => {
      const quoted = quote ?? why.match(/["“](.+?)["”]/)?.[1] ?? "";
      return quoted.split("…").flatMap((part) => spanOf(part, `${words(reader)}: ${why}`));
    }),
  );
}

function quizView({ quiz, key, cards }, before) {
  const question = ({ question, options }, i) => {
    const old = before?.quiz.findIndex((one) => one.question === question) ?? -1;
    const changed = (is, content) => (before && is ? h("mark.changed", content) : content);
    const paper = `${i + 1}. ${question}\n${options.join("\n")}`;
    const lost = cards.filter((card) => card.lost.some(({ quote }) => quote && paper.includes(quote)));
    const option = (text, k) => {
      const right = "ABCD"[k] === key[i].letter;
      const same = old >= 0 && before.quiz[old].options[k] === text && right === ("ABCD"[k] === before.key[old].letter);
      return h("li", changed(!same, right ? h("b", text, " ✓") : text));
    };
    return h(
      "li",
      changed(old < 0, question),
      lost.map(({ reader }) => [" ", h("mark.lost-here", `${words(reader)} got lost here`)]),
      h("ol", { type: "A" }, options.map(option)),
      h("p.muted", key[i].why),
    );
  };
  return h("ol.items.quiz", quiz.map(question));
}

function lessonView(round, before, own) {
  const { spans, removed } = changes(round.lesson, (before ?? round).lesson);
  const quiz = quizView(round, before);
  const notes = [
    own && "written by an AI",
    quiz.querySelector(".changed") && "changed",
    quiz.querySelector(".lost-here") && "a reader got lost in it",
  ];
  const content = [
    markdown(round.lesson, [...spans, ...lostSpans(round.lesson, round.cards)]),
    removed.length > 0 &&
      h(
        ".removed",
        h("p.label", "Removed or reworded since the round before"),
        removed.map((text) => h("p", h("del", text))),
      ),
    fold(["The quiz and its key", ...notes.filter(Boolean)].join("; "), () => quiz),
    fold("What a reader who skims got", () => markdown(round.skim, lostSpans(round.skim, round.cards))),
  ];
  const size = `round ${round.number}, ${count(round.words, "word")}`;
  return own
    ? h(".panel.stack.by-person.lesson", h("p.who", tag("Person", "person"), ` Your own lesson: ${size}`), content)
    : byAi(".lesson", `The writer: ${size}`, content);
}

/** A person's decision is about the file as it is now, so an edited one stands above the writer's last draft. */
function editedView({ files: { "lesson.md": file } }) {
  return (
    file?.decision?.edited &&
    file.text !== null &&
    h(
      ".panel.stack.by-person.edited",
      h("p.who", tag("Person", "person"), " The lesson as edited after the class. The readers did not see this text."),
      h("p", forklab.approvalTag(file)),
      markdown(file.text),
    )
  );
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
            lost.map(placeOf).map(({ quote, why }) => h("li", quote && [h("q", quote), " "], why)),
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
  const [byCode, byLead] = decision === "too_easy" ? [fixes[0], fixes.slice(1)] : [undefined, fixes];
  return [
    h(
      ".panel.stack.decision",
      { role: "status" },
      h("p.who", tag("Code"), " The marking"),
      h("p", decision ? tag(...DECISIONS[decision]) : tag("the round broke off", "bad"), " ", reasons.join("; ")),
      pairs([
        [
          "To pass",
          `every reader scores at least ${settings.pass_mark} and gets lost nowhere${settings.source ? ", and the lesson keeps to its source" : ""}`,
        ],
        [
          "Control",
          control && [
            h("span.control-score", `${control.score} of ${key.length}`),
            " without the lesson ",
            answersView(control.answers, key),
          ],
        ],
        ["Sent back", returned || null],
        ["Code orders", byCode && h("span.code-fix", byCode)],
      ]),
    ),
    byLead.length > 0 &&
      byAi(
        ".lead-says",
        "The lead orders fixes",
        reasoning ? h("p", reasoning) : null,
        h(
          "ol.fixes",
          byLead.map((fix) => h("li", fix)),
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
      h(
        "p",
        forklab.approvalTag(file),
        file.decision.edited && file.text !== null && " (the edited text, not the writer's)",
      ),
      forklab.approvalDetails(file),
      file.decision.state !== "yes" &&
        file.text !== null &&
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
        `Of 5, the readers scored ${mean(added.readers)} on average and the control, who had no lesson, ${mean(added.control)}, `,
        `so the lesson added ${mean(added.added)}. ${added.perfect_cards} of ${count(added.cards, "card")} had every answer right, which does not mean that the reader was never lost.`,
      ),
    table(["round", "classes", "readers lost, on average", "readers' score of 5", "control's score of 5"], rows, {
      numeric: 1,
    }),
  );
}
