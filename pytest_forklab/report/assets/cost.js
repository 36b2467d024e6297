// Cost and tokens by condition, with judges and cache warming apart.

const SPEND = ["cost_usd", "calls", "input", "cache_write", "cache_read", "output"];

function costView(study) {
  const { factors } = study.design;
  const usual = mainContrast(study).factor ?? Object.keys(factors)[0];
  const row = (name, lines) => [
    name,
    ...SPEND.map((key) => (key === "cost_usd" ? dollars : number)(sum(lines.map((line) => line[key])))),
  ];
  const planned = new Set(study.design.cells.map(({ cell }) => runKey(cell, 0)));
  const by = grouped(study.spend, (line) =>
    line.by === "trial" && !planned.has(runKey(line.cell, 0)) ? "outside" : line.by,
  );
  const apart = { judge: "Judges", warming: "Cache warming", outside: "Cells no longer in the design" };

  return addressed(/^cost$/, () => {
    const { value: factor, menu } = choice("cost", Object.keys(factors), usual);
    const levels = grouped(by.get("trial") ?? [], (line) => line.cell[factor] ?? null);
    const rows = factor
      ? factors[factor].map((level) => row(text(level), levels.get(level) ?? []))
      : [row("Runs", by.get("trial") ?? [])];
    const foot = [
      ...Object.keys(apart)
        .filter((key) => by.has(key))
        .map((key) => row(apart[key], by.get(key))),
      row(
        "Total",
        study.spend.filter((line) => line.by !== "reused"),
      ),
    ];
    return [
      menu("by factor"),
      table([factor ?? "", "USD", "calls", "input tokens", "cache write", "cache read", "output tokens"], rows, {
        numeric: 1,
        foot,
      }),
      by.has("reused") &&
        h(
          "p.muted",
          `Not counted, since they were paid for earlier: ${count(by.get("reused")[0].calls, "reused call")}.`,
        ),
      study.plan.mode === "fake" && h("p.muted", "A fake study costs nothing, and its tokens are estimates."),
    ];
  });
}
