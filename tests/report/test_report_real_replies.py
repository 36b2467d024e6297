"""Pages made from real replies of Anthropic, OpenAI and compatible servers."""

import re

import pytest

from pytest_forklab.records.study import Study

from . import real
from .conftest import run_pytest
from .records import letters
from .shown import overflow, pdf_text, rows


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    project, found = tmp_path_factory.mktemp("real"), real.exchanges(shared)
    (project / "requests.json").write_text(real.requests(found), encoding="utf-8")
    (project / "test_real.py").write_text(real.SOURCE, encoding="utf-8")
    with real.serving(found) as url:
        done = run_pytest(project, "-m", "live", "--forklab-budget=100", url=url)
    progress = f"{len(found) - 1} of {len(found)} runs scored (1 that the model refused to answer)"
    assert progress in done.stdout, done.stdout + done.stderr
    return project / "records" / "real" / "real"


def test_every_providers_transcript_is_whole_on_a_phone_and_on_paper(folder, visit):
    page = visit(folder / "report.html", viewport={"width": 360, "height": 700})
    study = Study(folder)
    assert {call.wire for run in study.runs for call in run.calls} == {"anthropic", "openai-chat", "openai-responses"}
    assert rows(page.locator("[data-section=cost]"))[-1][2:4] == [
        str(study.facts["calls"]),
        f"{study.facts['tokens']['input']:,}",
    ]
    for run in study.runs:
        page.evaluate("label => (location.hash = `run=${label}`)", run.label)
        transcript = page.locator(f"dialog [data-run={run.label}] .transcript")
        transcript.wait_for()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert overflow(page, "dialog") == 0, run.label
        shown = letters(transcript.text_content())
        for call in run.calls:
            thoughts = [block.get("thinking", "") for block in call.message["content"]]
            results = [use.result for use in call.request.tool_uses]
            parts = [call.request.system, *call.request.said, call.text, *thoughts, *results]
            parts += [use.name for use in call.tool_uses]
            assert [part for part in parts if letters(part) not in shown] == [], run.label
        if "tool_loop" in run.label:
            assert "Result of a tool" not in transcript.text_content()
            assert transcript.locator(".conversation").count() == 1, run.label
    page.evaluate("location.hash = 'run=thinking_stream-0'")
    reply = page.locator("dialog [data-run=thinking_stream-0] .markdown")
    reply.wait_for()
    assert reply.locator("strong").count() > 0 < reply.locator("li").count()
    assert "**" not in reply.text_content()
    printed = letters(pdf_text(page.pdf()))
    assert [line for line in re.split("\n+", reply.inner_text()) if letters(line) not in printed] == []
