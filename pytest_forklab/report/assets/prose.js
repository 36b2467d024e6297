// What a model wrote in Markdown, with stretches of it marked. Links, images and HTML stay as they were typed.

/** The span of the first `quote` in `source`. Offsets count code points, as Python's do. */
function spanOf(source, quote) {
  const start = Array.from(source.slice(0, source.indexOf(quote))).length;
  return { start, end: start + Array.from(quote).length };
}

/** Headings, lists, tables, code, bold and italics. Each of `spans`, {start, end, attributes}, becomes a <mark>. */
function markdown(source, spans = []) {
  const offsets = [0];
  for (const character of source) offsets.push(offsets.at(-1) + character.length);
  const marks = spans.map(({ start, end, attributes = {} }) => ({
    from: offsets[start],
    to: offsets[end],
    attributes,
  }));

  const plain = (from, to) => {
    const inside = marks.filter((mark) => mark.from < to && mark.to > from);
    const cuts = distinct([from, to, ...inside.flatMap((mark) => [mark.from, mark.to])]).filter(
      (at) => at >= from && at <= to,
    );
    return cuts
      .sort((a, b) => a - b)
      .slice(1)
      .map((end, i) =>
        inside
          .filter((mark) => mark.from <= cuts[i] && mark.to >= end)
          .reduce((inner, mark) => h("mark", mark.attributes, inner), source.slice(cuts[i], end)),
      );
  };
  const inline = (from, to) => {
    const parts = [];
    let at = from;
    for (const match of source
      .slice(from, to)
      .matchAll(/(\*\*)[^*]+\*\*|(`)[^`]+`|(\*)(?![\s*])[^*]+(?<!\s)\*|(\\)[!-/:-@[-`{-~]/g)) {
      const sign = match.slice(1).find(Boolean);
      const [start, end] = [from + match.index, from + match.index + match[0].length];
      const inner = plain(start + sign.length, sign === "\\" ? end : end - sign.length);
      parts.push(plain(at, start), h({ "**": "strong", "`": "code", "*": "em", "\\": "span" }[sign], inner));
      at = end;
    }
    return [parts, plain(at, to)];
  };

  const root = h(".markdown");
  let open = null;
  const within = (selector) => (open?.matches(selector) ? open : (open = root.appendChild(h(selector))));
  let fenced = false;
  let from = 0;
  for (const line of source.split("\n")) {
    const to = from + line.length;
    const lead = /^ {0,3}#{1,6} +|^\s*(?:[-*+]|(\d{1,9})[.)]) +/.exec(line);
    if (/^\s*```/.test(line)) [fenced, open] = [!fenced, null];
    else if (fenced) within("pre").append(...plain(from, to), "\n");
    else if (!line.trim()) open = null;
    else if (/^\s*\|.*\|\s*$/.test(line)) {
      const cells = [...line.matchAll(/(?<=\|)[^|]*(?=\|)/g)].map((cell) => [
        from + cell.index,
        from + cell.index + cell[0].length,
      ]);
      if (/[^\s|:-]/.test(line))
        within("table").append(
          h(
            "tr",
            cells.map((cell) => h("td", inline(...cell))),
          ),
        );
    } else if (lead?.[0].includes("#")) {
      root.append(h(lead[0].trim() === "#" ? "h5" : "h6", inline(from + lead[0].length, to)));
      open = null;
    } else if (lead)
      within(lead[1] ? "ol" : "ul").append(h("li", { value: lead[1] }, inline(from + lead[0].length, to)));
    else within("p").append(h("span.line", inline(from, to)));
    from = to + 1;
  }
  return root;
}
