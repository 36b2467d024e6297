// What was registered, and when.

function registrationView({ plan, facts, design, answered_by }) {
  const registered = plan.mode === "live";
  const hypothesis = ([name, { claim, alpha, source }]) =>
    fold([h("code", name), h("span.muted", ` alpha ${alpha}`)], () => [
      h("p", claim ?? "Descriptive: a count of these runs."),
      source && h("pre", source),
    ]);
  const some = (object) => Object.keys(object ?? {}).length > 0;
  const levels = (labels) => (labels.length > 12 ? count(labels.length, "level") : labels.map(text).join(", "));
  return h(
    ".stack",
    !registered && notice(`A ${plan.mode} study registers nothing. This is how it was set up.`),
    h(
      ".panel.registration",
      pairs([
        [
          registered ? "Registered" : "Started",
          plan.registered_at && `${time(plan.registered_at)}${registered ? ", before the first paid call" : ""}`,
        ],
        ["Commit", plan.git && [h("code", plan.git.commit), plan.git.dirty && ", with uncommitted changes"]],
        ["Answered by", answered_by],
        [
          "Defaults",
          `the model ${plan.model} where a run names none${plan.effort ? `, effort ${plan.effort}` : ""}, at most ${number(plan.max_tokens)} tokens a reply`,
        ],
        ["Endpoints", some(facts.endpoints) ? tree(facts.endpoints) : null],
        [
          "Design",
          `${count(plan.design.runs, "run")} in ${count(plan.design.cells.length, "cell")}${design.runs === plan.design.runs ? "" : `; now ${count(design.runs, "run")}`}`,
        ],
        [
          "Factors",
          some(plan.design.factors)
            ? pairs(Object.entries(plan.design.factors).map(([name, labels]) => [name, levels(labels)]))
            : null,
        ],
        ["Unit", plan.design.unit],
        ["Hypotheses", registered && some(plan.hypotheses) ? Object.entries(plan.hypotheses).map(hypothesis) : null],
        [
          "Sealed files",
          some(plan.seal)
            ? Object.entries(plan.seal).map(([path, digest]) => h("p", path, h("br"), h("code.muted", digest)))
            : null,
        ],
        [
          "Settings",
          some(plan.settings)
            ? fold(count(Object.keys(plan.settings).length, "setting"), () => tree(plan.settings))
            : null,
        ],
        ["Records", facts.records && fold("Digests", () => tree(facts.records))],
      ]),
    ),
  );
}
