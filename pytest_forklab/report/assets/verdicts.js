// The verdicts, each estimate drawn with its interval against its bar.

const VERDICTS = { supported: ["✓", "good"], refuted: ["✕", "bad"], inconclusive: ["?", "unsure"] };

/** The stretches of the axis in which the claim holds. */
function claimedStretches({ op, bar, negated }) {
  if (op === "within")
    return negated
      ? [
          [-Infinity, bar[0]],
          [bar[1], Infinity],
        ]
      : [bar];
  return [op.startsWith(">") !== negated ? [bar, Infinity] : [-Infinity, bar]];
}

function intervalPlot({ estimate, comparison }, { place }) {
  const bars = [comparison.bar].flat();
  const [low, high] = [estimate.low ?? -Infinity, estimate.high ?? Infinity];
  const span = (from, to) => ({ left: percent(place(from)), width: percent(place(to) - place(from)) });
  const at = (value) => ({ left: percent(place(value)) });
  const bound = (value) => (Number.isFinite(value) ? number(value) : "no bound");
  const label = `Estimate ${estimate.value === null ? "unknown" : number(estimate.value)}, interval ${bound(low)} to ${bound(high)}, bar ${bars.map(exact).join(" to ")}`;
  return h(
    ".plot",
    { role: "img", "aria-label": label },
    claimedStretches(comparison).map((ends) => h(".claimed", { style: span(...ends) })),
    bars.map((bar, i) =>
      h(`.bar${bars.length > 1 ? (i ? ".upper" : ".lower") : ""}`, { style: at(bar) }, h("span", `bar ${exact(bar)}`)),
    ),
    h(
      `.interval${estimate.low === null ? ".open-low" : ""}${estimate.high === null ? ".open-high" : ""}`,
      { style: span(low, high) },
      estimate.low !== null && h("span.low", number(low)),
      estimate.high !== null && h("span.high", number(high)),
    ),
    estimate.value !== null && h(".point", { style: at(estimate.value) }, h("span", number(estimate.value))),
  );
}

function verdictView(study, verdict, axis) {
  const [glyph, tone] = VERDICTS[verdict.verdict] ?? ["–", "absent"];
  return h(
    `.verdict.${tone}`,
    { "data-verdict": verdict.verdict ?? "none" },
    h(
      ".stack",
      h(
        "p.legend",
        chosen.length > 1 && h("b", study.label),
        h("strong.word", `${glyph} ${verdict.word}`),
        verdict.labels.map((label) => tag(label, { "post-hoc": "unsure", fake: "fake" }[label])),
      ),
      h("p", verdict.meaning),
      verdict.summary && h("p.muted.summary", verdict.summary),
    ),
    verdict.estimate && verdict.comparison && intervalPlot(verdict, axis),
    h(
      ".stack.notes",
      verdict.claim && h("p.muted", "Claim: ", h("code", verdict.claim)),
      verdict.reasons.length > 0 && notice("Post-hoc because: ", verdict.reasons.join(" ")),
      verdict.original && fold("What was registered", () => tree(verdict.original), true),
    ),
  );
}

function verdictsView(shown) {
  const all = shown.flatMap((study) => study.verdicts.map((verdict) => ({ study, verdict })));
  const hypothesis = ([name, found]) => {
    const values = found.flatMap(({ verdict: { estimate, comparison } }) =>
      estimate && comparison ? [estimate.value, estimate.low, estimate.high, comparison.bar].flat() : [],
    );
    const axis =
      values.length &&
      scale(
        values.filter((value) => value !== null),
        0.22,
      );
    return h(
      "article.panel.stack.hypothesis",
      { "data-hypothesis": name },
      h("h3", found[0].verdict.title),
      found.map(({ study, verdict }) => verdictView(study, verdict, axis)),
    );
  };
  return [
    all.some(({ verdict }) => verdict.estimate) &&
      h(
        "p.muted",
        "The dot is the estimate and the line its interval. The bar was set by the claim, which holds in the hatched area.",
      ),
    [...grouped(all, ({ verdict }) => verdict.name)].map(hypothesis),
    shown
      .filter((study) => !study.verdicts.length)
      .map((study) => notice(shown.length > 1 && `${study.label}: `, study.headline)),
  ];
}
