"""The examples in docs/report.md."""

import re

from ..docs_examples import ROOT, blocks
from . import records, sample
from .shown import press, rows


def test_extracting_the_data(study, monkeypatch, capsys):
    monkeypatch.chdir(study)
    exec(*blocks("docs/report.md"), {})
    assert capsys.readouterr().out == "17 of 19 runs finished\n"


def test_writing_a_view(study, tmp_path, visit, report):
    (tmp_path / "view.js").write_text(*blocks("docs/report.md", "javascript"), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "view.css").write_text("q { color: rgb(1, 2, 3); } /* </style> */")
    records.edit_json(study / "plan.json", lambda plan: plan.update(view="view.js"))
    page = visit(report(study))
    press(page, "tone", "pushy")
    shown = rows(page.locator("[data-section=view]"))
    assert (shown[0], shown[-1]) == (["capital-pushy-0", sample.HOSTILE], ["unbought-pushy-0", ""])
    assert page.locator("q").first.evaluate("node => getComputedStyle(node).color") == "rgb(1, 2, 3)"
    text = (ROOT / "docs/report.md").read_text(encoding="utf-8").split("| `forklab.` |")[1].split("\n\n")[0]
    assert {"view", *re.findall(r"`(\w+)\((?![^|]*\|$)", text, re.MULTILINE)} == set(
        page.evaluate("Object.keys(forklab)")
    )
