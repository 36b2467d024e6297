"""What holds for the page of each of the three studies."""

import json
import shutil

import pytest

from ..docs_examples import ROOT
from ..studies.stored import unpack
from . import records, sample

STUDIES = ["coin_flip", "forecast_drift", "lesson_class"]
WIDER = "selector => document.querySelector(selector).scrollWidth - document.querySelector(selector).clientWidth"


def copied(fakes, tmp_path, experiment):
    folder = shutil.copytree(fakes / experiment / "fake", tmp_path / "records" / experiment / "fake")
    records.edit_json(folder / "plan.json", lambda plan: plan.update(root=str(ROOT)))
    return folder


def rewrite_runs(folder, change):
    runs = [change(run) for run in records.lines(folder / "runs.jsonl")]
    (folder / "runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs if run))


@pytest.mark.parametrize("experiment", STUDIES)
def test_on_a_phone_it_fits_is_marked_fake_throughout_and_states_its_limits(fakes, visit, report, experiment):
    page = visit(report(fakes / experiment / "fake"), viewport={"width": 360, "height": 700})
    assert page.evaluate(WIDER, "html") == 0
    assert page.title().startswith("FAKE: ")
    assert "no people take part" in page.locator(".limits").text_content()
    assert "pre-registered" not in page.locator("main").text_content()
    page.get_by_role("button", name="Registration").click()
    assert page.locator("#fake .fake-banner").bounding_box()["y"] == 0
    page.locator(".chip").last.click()
    page.get_by_role("button", name="Compare").click()
    assert page.evaluate(WIDER, "dialog") == 0
    assert page.locator("dialog .fake-banner").is_visible()


@pytest.mark.parametrize("experiment", STUDIES)
@pytest.mark.parametrize("figures", [True, False])
def test_a_view_copes_with_refused_and_missing_runs(fakes, tmp_path, visit, report, experiment, figures):
    folder = copied(fakes, tmp_path, experiment)
    rewrite_runs(folder, lambda run: run["repeat"] == 0 and run | {"outcome": "refused", "measures": {}, "files": {}})
    records.edit_json(
        folder / "facts.json", lambda facts: facts["figures"].update(quotes=[]) if figures else facts.update(figures={})
    )
    page = visit(report(folder))
    if figures and experiment == "coin_flip":
        page.get_by_text("were given no lean").click()
    wanted = "refused" if figures or experiment == "lesson_class" else "when the whole experiment has run"
    assert wanted in page.locator("[data-section=view]").text_content()


@pytest.mark.parametrize("experiment", STUDIES)
def test_model_text_stays_text_in_a_view(fakes, tmp_path, visit, report, experiment):
    def spoil(value, name=""):
        if isinstance(value, dict):
            return {key: spoil(item, name if name == "reasons" else key) for key, item in value.items()}
        if isinstance(value, list):
            return [spoil(item, name) for item in value]
        return f"{value} {sample.HOSTILE}" if name in ("memo", "note", "reasons", "lesson", "own_words") else value

    folder = copied(fakes, tmp_path, experiment)
    rewrite_runs(folder, spoil)
    page = visit(report(folder))
    assert (
        "</script><!--<script><img src=x onerror=" in page.locator("[data-section=view] .markdown").first.text_content()
    )
    assert page.locator("img, a, main script").count() == 0


def test_marks_are_placed_by_code_point_through_markdown(fakes, visit, report):
    page = visit(report(fakes / "coin_flip" / "fake"))
    source = "# 😀 Title\r\n\r\n- 😀 **up +6.8** and *so* on\n\n| a | b |\n|---|---|\n| +0.3 | `x` |\n\n2 * 3 * 4 \\* 5"
    spans = [{"start": source.index(part), "end": source.index(part) + len(part)} for part in ("+6.8", "+0.3")]
    html = page.evaluate("([source, spans]) => forklab.markdown(source, spans).innerHTML", [source, spans])
    assert "<li>😀 <strong>up <mark>+6.8</mark></strong> and <em>so</em> on</li>" in html
    assert "<td><mark>+0.3</mark></td><td><code>x</code></td>" in html
    assert "2 * 3 * 4 * 5" in html
    assert html.startswith("<h5>😀 Title")


def test_studies_that_were_recorded_with_the_first_release_get_todays_views(studies, visit, report):
    stored = unpack(studies.path)
    for experiment, mark in zip(STUDIES, [".memo mark.figure", ".card", "mark.lost-here"], strict=True):
        assert visit(report(stored[experiment])).locator(mark).count()
