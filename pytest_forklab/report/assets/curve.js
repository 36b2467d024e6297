// A specification curve: every reading of some Forks, sorted by effect, against the line.

const MAX_CURVE_READINGS = 200;

const isReadings = (value) =>
  typeof value?.threshold === "number" &&
  value.forks &&
  Array.isArray(value.readings) &&
  value.readings.length > 0 &&
  value.readings.every((reading) => reading?.choice && typeof reading.effect === "number");

/**
 * `readings` is what Readings.to_json() gives. With `choose`, each reading is a button, and `selected` is pressed.
 * `tally`, as `{label, of(reading)}`, adds a row with a count for each reading.
 */
function specificationCurve({ threshold, forks, readings, deciding }, { selected, choose, tally } = {}) {
  const sorted = [...readings].sort((a, b) => a.effect - b.effect);
  const size = Math.min(sorted.length, MAX_CURVE_READINGS);
  const drawn = Array.from({ length: size }, (_, i) => sorted[Math.round((i * (sorted.length - 1)) / (size - 1 || 1))]);
  const ends = [threshold, sorted[0].effect, sorted.at(-1).effect];
  const { place, low, high } = scale(ends, 0.24);
  const least = Math.min(10, Math.max(0, 2 - Math.floor(Math.log10(5 * (high - low))), Number(high - low < 1000)));
  const digits = Math.max(...drawn.map((reading) => apart([reading.effect, threshold], least)));
  const effect = (value) => signed(value, digits);
  const options = Object.entries(forks).flatMap(([fork, labels]) =>
    labels.map((label, i) => ({ fork, label, first: !i })),
  );
  const row = ({ first }, ...content) => h(`span.option${first ? ".first" : ""}`, content);

  const column = (reading, index) => {
    const choice = Object.entries(reading.choice)
      .map(([fork, label]) => `${fork} ${text(label)}`)
      .join(", ");
    const label = `${choice}: ${effect(reading.effect)}, ${reading.clears ? "clears the line" : "below the line"}${tally ? `, ${tally.of(reading)} ${tally.label}` : ""}`;
    const behaviour = choose
      ? {
          type: "button",
          "aria-pressed": reading === selected,
          "data-key": `reading ${index}`,
          onclick: () => choose(reading),
        }
      : { role: "img" };
    return h(
      `${choose ? "button" : "div"}.reading${reading.clears ? ".clears" : ""}`,
      { title: label, "aria-label": label, ...behaviour },
      h(
        "span.effects",
        h(
          "span.dot",
          { style: { bottom: percent(place(reading.effect)) } },
          size <= 32 && h("span", effect(reading.effect)),
        ),
      ),
      options.map((option) => row(option, reading.choice[option.fork] === option.label && "■")),
      tally && h("span.tally", `${tally.of(reading)}`),
    );
  };
  const line = { bottom: percent(place(threshold)) };
  return h(
    "figure.panel.stack.curve",
    h(
      ".scroll",
      h(
        ".frame",
        h(
          ".names",
          h("span.effects", h("span.threshold", { style: line }, `line ${effect(threshold)}`)),
          options.map((option) => row(option, h("b", option.first && option.fork), text(option.label))),
          tally && h("span.tally", tally.label),
        ),
        h(".readings", h("span.effects.behind", h("span.line", { style: line })), drawn.map(column)),
      ),
    ),
    h(
      "figcaption.legend",
      h(
        "span",
        `● ${number(readings.filter((reading) => reading.clears).length)} of ${count(readings.length, "reading")} clear the line`,
      ),
      h("span", "○ below it"),
      deciding && h("span", "Deciding fork: ", h("b", deciding)),
      size < sorted.length &&
        h("span", `${size} are drawn, evenly spaced by rank, from ${effect(ends[1])} to ${effect(ends[2])}`),
    ),
  );
}
