// What is reported but not judged: tables, specification curves, and any other figure.

function tableView({ name, headings, rows, note }) {
  return h(".stack.figure-table", h("h3", name), table(headings, rows, { step: 30 }), note ? h("p.muted", note) : null);
}

function figuresView(study) {
  const rest = Object.entries(study.figures).filter(([key]) => !study.tables.some((one) => one.key === key));
  const curves = rest.filter(([, value]) => study.view === null && isReadings(value));
  return [
    study.tables.map(tableView),
    curves.map(([name, readings]) => [h("h3", words(name)), specificationCurve(readings)]),
    rest.length > 0 &&
      fold(
        "Every figure that is reported but not judged",
        () => h(".panel", tree(Object.fromEntries(rest))),
        study.view === null && !curves.length,
      ),
  ];
}
