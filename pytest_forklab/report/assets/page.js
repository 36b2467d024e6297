// The page: its heading and sections, and the interface that a study's own view gets.

const views = new Map();

function fakeBanner(some) {
  const fakes = some.filter((study) => study.fake_warning);
  return (
    fakes.length > 0 &&
    h(
      "p.fake-banner",
      { role: "note" },
      fakes.length < some.length && `${fakes.map((study) => study.label).join(", ")}: `,
      fakes[0].fake_warning,
    )
  );
}

function heading() {
  const [first, second, ...rest] = (chosen[0].plan.description ?? "").trim().split(/\n\s*\n/);
  const paragraph = (source) => h("p", source.replace(/\s+/g, " "));
  const summary = (study) =>
    h(
      ".stack.study",
      h("p.headline", chosen.length > 1 && h("b", `${study.label}: `), study.headline),
      h("p.overview", study.overview.join(" · ")),
      study.notes.map((note) => notice(note)),
    );
  return h(
    "header.stack.masthead",
    h(
      "hgroup.legend",
      h("h1", distinct(chosen.map((study) => words(study.plan.experiment))).join(" and ")),
      h(
        "p.label",
        `Study ${chosen.map((study) => (chosen.length > 1 ? study.label : study.plan.study)).join(" beside ")}`,
      ),
    ),
    first ? h(".lead", paragraph(first)) : null,
    second ? paragraph(second) : null,
    rest.length > 0 && fold("More about this experiment", () => rest.map(paragraph)),
    h(chosen.length > 1 ? ".columns" : "div", chosen.map(summary)),
    studies
      .filter((study) => study.sibling)
      .map((study) =>
        h(
          "p.muted",
          `${compared.includes(study) ? "As its baseline" : "For its view"}, this page also holds the study ${study.name}.`,
        ),
      ),
  );
}

/** Studies that have one view and one name are drawn together; where there are several such sets, a switch picks one. */
function viewSections() {
  return [
    ...grouped(
      chosen.filter((study) => study.view !== null),
      (study) => study.view,
    ),
  ].map(([index, owners]) => {
    const { title = "View", draw } = views.get(index) ?? {};
    const options = owners.filter((study, i) => !owners.slice(0, i).some((other) => related(other, study)));
    let current = options[0];
    const drawn = () => {
      try {
        if (!draw) throw new Error("its script never called forklab.view(title, draw)");
        return draw(
          current,
          studies.filter((study) => study === current || related(study, current)),
        );
      } catch (error) {
        console.error(error);
        return notice(
          `This study's own view could not be drawn: ${error.message}. The rest of the page does not depend on it.`,
        );
      }
    };
    return [
      "view",
      title,
      live((redraw) => [
        options.length > 1 &&
          switches(
            "Study",
            options,
            current,
            (study) => redraw((current = study)),
            (study) => study.label,
          ),
        drawn(),
      ]),
    ];
  });
}

const related = (a, b) => a.view === b.view && a.plan.study === b.plan.study && a.plan.experiment !== b.plan.experiment;

function themeButton() {
  const root = document.documentElement;
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  return button("◐", () => root.style.setProperty("color-scheme", (dark = !dark) ? "dark" : "light"), {
    "aria-label": "Switch between light and dark",
    title: "Switch between light and dark",
  });
}

function drawPage() {
  const each = (view, some = chosen) => some.map((study) => [chosen.length > 1 && h("h3", study.label), view(study)]);
  const withFigures = chosen.filter((study) => Object.keys(study.figures).length);
  const sections = [
    ["verdicts", "Verdicts", verdictsView()],
    ...viewSections(),
    ...(withFigures.length ? [["figures", "Figures", each(figuresView, withFigures)]] : []),
    ...(caseTable() ? [["cases", "Cases", casesView()]] : []),
    ["runs", "Runs", gridView()],
    ["cost", "Cost", each(costView)],
    ["registration", "Registration", each(registrationView)],
  ].map(([name, title, content]) =>
    h("section.stack", { "data-section": name }, h("h2", { tabindex: -1 }, title), content),
  );
  const link = ({ firstChild: title }) =>
    button(title.textContent, () => {
      title.focus({ preventScroll: true });
      title.scrollIntoView();
    });
  fill(document.getElementById("fake"), fakeBanner(chosen));
  fill(document.getElementById("contents"), sections.map(link), themeButton());
  fill(
    document.getElementById("page"),
    heading(),
    sections,
    h(
      "footer.muted",
      "Made by pytest-forklab from the study's records. The data is in this file, as JSON in the element forklab-data.",
    ),
  );
  const asked = addressPart(FILTER_KEYS) ? "runs" : addressPart(CASE_KEYS) && "cases";
  document.querySelector(`[data-section="${asked}"]`)?.scrollIntoView();
  startDialog();
}

/** Paper has no buttons, so everything is opened before printing: the run that is being read, or else the page. */
function preparePrinting() {
  let opened = [];
  addEventListener("beforeprint", () => (opened = expandAll(dialog.open ? dialog : document.getElementById("page"))));
  addEventListener("afterprint", () => opened.forEach((fold) => (fold.open = false)));
}

/** What a study's limits are, for the end of its view. */
const limits = (...items) =>
  h(
    "aside.panel.stack.limits",
    h("h3", "Limits of this study"),
    h(
      "ul",
      items.map((item) => h("li", item)),
    ),
  );

window.forklab = Object.freeze({
  view: (title, draw) => views.set(Number(document.currentScript.dataset.view), { title, draw }),
  ...{ h, live, button, switches, menu, fold, paged, table, pairs, tree, markdown, spanOf, tag, notice, limits },
  ...{ number, signed, apart, count, words, openRun, outcomeTag, approvalTag, approvalDetails, specificationCurve },
});
document.addEventListener("DOMContentLoaded", drawPage);
preparePrinting();
