// One run in full: its transcript, and beside it its judges, measures, recorded steps and files.

function stepView(study, step) {
  const files = Object.entries(step.files ?? {});
  return h(
    ".panel.stack.step",
    h("p", h("code", step.name), h("span.muted", ` ${number(step.seconds)} s`)),
    step.error ? notice(h("span.prose", `It raised ${step.error.type}: ${step.error.message}`)) : null,
    fold("Arguments and value", () => tree({ arguments: step.arguments, value: step.value })),
    files.length > 0 && [h("span.label", "Files that it changed"), files.map((file) => stepFileView(study, file))],
  );
}

function runView(run) {
  const conversations = run.study.conversations(run);
  const [trial, judges, earlier] = ["trial", "judge", "earlier"].map((kind) =>
    conversations.filter((one) => kind === (one.earlier ? "earlier" : one.scorer ? "judge" : "trial")),
  );
  const errors = run.study.lines(run, "error");
  const steps = run.study.lines(run, "step").filter((step) => !isFinished(run) || run.step_ids.includes(step.id));
  const files = Object.entries(run.files);
  const list = (some, open) =>
    some.map((one) => fold(conversationTitle(run, one), () => conversationView(run, one), open));
  return h(
    "article.run",
    { "data-run": run.label },
    h(
      "header.stack",
      h("h3", run.label, " ", statusTag(run)),
      h(
        "p.muted",
        run.study.name,
        run.outcome !== "missing" && ` · USD ${dollars(run.cost_usd)}`,
        run.judge_cost_usd ? `, and ${dollars(run.judge_cost_usd)} for judges` : null,
        run.seconds ? ` · ${number(run.seconds)} s` : null,
      ),
      run.detail ? notice(h("span.prose", run.detail)) : null,
    ),
    h(
      ".stack.transcript",
      h("h4", "Transcript"),
      run.study.calls
        ? trial.length
          ? list(trial, trial.length <= 3)
          : h("p.muted", "This run has no recorded call.")
        : notice("Transcripts are left out of this page."),
      errors.length > 0 &&
        fold(`${count(errors.length, "failed attempt")}, never counted as an answer`, () =>
          table(
            ["at", "type", "status", "message"],
            errors.map((line) => [time(line.at), line.type, text(line.status), line.message]),
          ),
        ),
      earlier.length > 0 &&
        fold(`${count(earlier.length, "earlier conversation")} that this run no longer uses`, () => list(earlier)),
    ),
    h(
      "aside.stack",
      judges.length > 0 && [h("h4", "Judges"), judges.map((one) => judgeView(run, one))],
      h("h4", "Measures"),
      h(".panel.measures", tree(run.measures)),
      steps.length > 0 && [h("h4", "Recorded steps"), steps.map((step) => stepView(run.study, step))],
      files.length > 0 && [h("h4", "Saved files"), h(".stack.files", files.map(fileView))],
    ),
  );
}
