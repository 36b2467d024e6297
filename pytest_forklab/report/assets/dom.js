// Elements built from text. Nothing here parses markup, so what a model wrote stays text.

/** h("p.note", {title: "...", onclick}, ...children). Children are nodes, text or lists; null and false are dropped. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (name.startsWith("aria-") || (value !== false && value != null)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces an element's children. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

/** An element that `draw(redraw)` fills. A redraw keeps the keyboard on the control with the same `data-key`. */
function live(draw) {
  const element = h("div.stack");
  const redraw = () => {
    const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(element, draw(redraw));
    if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  };
  redraw();
  return element;
}

function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", "data-key": label, onclick, ...attributes }, label);
}

/** A row of buttons, of which the one for `current` is pressed. */
function switches(label, options, current, choose, name = text) {
  const option = (value) =>
    button(name(value), () => choose(value), {
      "aria-pressed": value === current,
      "data-key": `${label}=${name(value)}`,
    });
  return h(
    ".control",
    { role: "group", "aria-label": label },
    h("span.label", label),
    h(".switches", options.map(option)),
  );
}

/** The same choice as a drop-down list, for options that may be many. */
function menu(label, options, current, choose, name = text, key = label) {
  const onchange = (event) => choose(options[event.target.selectedIndex]);
  const items = options.map((value) => h("option", { selected: value === current }, name(value)));
  return h(
    "label.control",
    h("span.label", label),
    h("select", { onchange, "aria-label": label, "data-key": key }, items),
  );
}

/** A fold whose content is built when it is first opened. */
function fold(summary, build, open = false) {
  const element = h("details", { open }, h("summary", summary));
  const load = () => element.children.length === 1 && element.append(h(".stack", build()));
  if (open) load();
  element.addEventListener("toggle", load);
  return element;
}

/** Appends `build(item)` to `parent`, `step` items at a time. Returns the button that brings the next ones. */
function paged(parent, items, build, step) {
  let shown = 0;
  const show = () => {
    parent.append(...items.slice(shown, (shown += step)).map(build));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  };
  const showAndFocus = () => {
    const before = parent.children.length;
    show();
    parent.children[before]?.setAttribute("tabindex", -1);
    parent.children[before]?.focus({ preventScroll: true });
  };
  const more = button("Show more", showAndFocus, { "data-more": "", onexpand: show });
  show();
  return more;
}

/** Opens every fold within `root` and shows every row, those that this brings to light too. Returns those folds. */
function expandAll(root) {
  const opened = [];
  for (let shut; (shut = root.querySelectorAll("details:not([open]), [data-more]:not([hidden])")).length;) {
    for (const element of shut) {
      if (element.matches("[data-more]")) element.dispatchEvent(new Event("expand"));
      else {
        element.open = true;
        element.dispatchEvent(new Event("toggle")); // The browser's own comes too late for printing.
        opened.push(element);
      }
    }
  }
  return opened;
}

/** A table. `cells(row)` gives a row's cells, the first of which heads it. Headings from `numeric` on align right. */
function table(headings, rows, { cells = (row) => row, numeric = Infinity, step = 100, foot = [] } = {}) {
  const align = (column) => (column >= numeric ? ".numeric" : "");
  const line = (row) =>
    h(
      "tr",
      row.map((cell, i) => (i ? h(`td${align(i)}`, cell) : h("th", { scope: "row" }, cell))),
    );
  const body = h("tbody");
  const more = paged(body, rows, (row) => line(cells(row)), step);
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading, i) => h(`th${align(i)}`, { scope: "col" }, heading)),
    ),
  );
  return h(".table.scroll", h("table", head, body, h("tfoot", foot.map(line))), more);
}

/** Pairs of a name and its value. Pairs with no value are left out, and a `wide` value goes below its name. */
function pairs(entries) {
  const pair = ([name, value, wide]) => [h(wide ? "dt.wide" : "dt", name), h(wide ? "dd.wide" : "dd", value)];
  return h("dl.pairs", entries.filter(([, value]) => value != null).map(pair));
}

/** Any JSON value, laid out for reading. Its large parts are folded. */
function tree(value) {
  if (value === null || typeof value !== "object")
    return h("span.prose", { title: typeof value === "number" && String(value) }, text(value));
  const entries = Object.entries(value);
  if (!entries.length) return h("span.muted", "none");
  const brief = (item) => typeof item !== "object" && String(item).length < 30;
  if (Array.isArray(value) && value.every(brief)) return h("span.prose", value.map(text).join(", "));
  const part = (item) => {
    const size = text(item).length;
    const folded = typeof item === "object" && size > 400;
    return [
      folded ? fold(count(Object.keys(item).length, "item"), () => tree(item)) : tree(item),
      folded || size > 100,
    ];
  };
  if (Array.isArray(value))
    return h(
      "ol.items",
      value.map((item) => h("li", part(item)[0])),
    );
  return pairs(entries.map(([name, item]) => [name, ...part(item)]));
}

const tag = (label, tone = "plain") => h(`span.tag.${tone}`, label);
const notice = (...children) => h("p.notice", children);
