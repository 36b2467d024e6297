// A model's Markdown, parsed by markdown-it, with stretches of it marked. Links, images and HTML stay as they were typed.

let markdownParser;

/** The span of the first `quote` in `source`. Offsets count code points, as Python's do. */
function spanOf(source, quote) {
  const start = Array.from(source.slice(0, source.indexOf(quote))).length;
  return { start, end: start + Array.from(quote).length };
}

/** Marks `spans` in the pieces of text that the parser gives. Those carry no offsets, so each is found in the source. */
class SpanMarker {
  #cursor = 0;
  #blockEnd = 0;

  constructor(source, spans) {
    this.source = source;
    this.lineStarts = [0, ...Array.from(source.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
    const offsets = [0];
    if (spans.length) for (const character of source) offsets.push(offsets.at(-1) + character.length);
    this.marks = spans.map(({ start, end, attributes = {} }) => ({
      from: offsets[start],
      to: offsets[end],
      attributes,
    }));
  }

  /** Moves to a block's text, past a list item's number or a fence's first line. */
  enter({ type, map, info }) {
    if (!map) return;
    const [start, end] = [map[0] + (type === "fence"), map[1]].map((line) => this.lineStarts[line] ?? Infinity);
    [this.#cursor, this.#blockEnd] = [Math.max(this.#cursor, start), end];
    if (type === "list_item_open" && info) this.marked(info);
  }

  marked(piece) {
    if (!this.marks.length || !piece) return piece;
    const from = this.source.indexOf(piece, this.#cursor);
    if (from < 0 || from > this.#blockEnd) {
      // The parser took out indentation, a line end or the backslash before a pipe.
      const parts = piece.split(/([\s|])/).filter(Boolean);
      return parts.length > 1 ? parts.map((part) => this.marked(part)) : piece;
    }
    const to = (this.#cursor = from + piece.length);
    const inside = this.marks.filter((mark) => mark.from < to && mark.to > from);
    const cuts = distinct([from, to, ...inside.flatMap((mark) => [mark.from, mark.to])])
      .filter((at) => at >= from && at <= to)
      .sort((a, b) => a - b);
    return cuts
      .slice(1)
      .map((end, i) =>
        inside
          .filter((mark) => mark.from <= cuts[i] && mark.to >= end)
          .reduce((inner, mark) => h("mark", mark.attributes, inner), this.source.slice(cuts[i], end)),
      );
  }
}

/** Elements for `source`, built from the parser's tokens and never from HTML. Each of `spans` becomes a <mark>. */
function markdown(source, spans = []) {
  markdownParser ??= loadMarkdownIt()({ breaks: true }).disable(
    "link image autolink reference entity text_join".split(" "),
  );
  const marker = new SpanMarker(source, spans);
  const open = [h(".markdown")];
  const add = (...children) => open.at(-1).append(...children.flat(Infinity));
  const draw = (token) => {
    marker.enter(token);
    if (token.hidden) return;
    if (token.children) token.children.forEach(draw);
    else if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) {
      const element = h(token.tag.replace(/h[2-6]/, "h6").replace("h1", "h5"), { start: token.attrGet("start") });
      element.style.textAlign = token.attrGet("style")?.replace("text-align:", "") ?? "";
      add(token.tag === "table" ? h(".scroll", element) : element);
      open.push(element);
    } else if (token.tag === "code") add(h(token.block ? "pre" : "code", marker.marked(token.content)));
    else add(token.tag ? h(token.tag) : marker.marked(token.content));
  };
  markdownParser.parse(source, {}).forEach(draw);
  return open[0];
}
