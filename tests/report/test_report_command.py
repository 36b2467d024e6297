"""`forklab report`: its files, Markdown and CSV. None of this needs a browser."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from operator import methodcaller

import pytest
from markdown_it import MarkdownIt

from pytest_forklab.cli import main, show
from pytest_forklab.errors import printable
from pytest_forklab.report import data

from ..docs_examples import ROOT
from . import records, sample


@pytest.fixture
def output(capsys):
    def run(*arguments, code=0):
        assert main(["report", *map(str, arguments)]) == code
        return capsys.readouterr()

    return run


def embedded(path):
    return json.loads(re.search('id="forklab-data">(.*?)</script>', path.read_text(encoding="utf-8"), re.S)[1])


def test_the_page_goes_into_the_study_and_its_data_can_be_extracted(study, output):
    (study / "report.html").unlink()
    out, err = output(study)
    assert out == f"{study / 'report.html'}\n"
    assert "generic page" in err
    [found] = embedded(study / "report.html")["studies"]
    assert found["facts"] == json.loads((study / "facts.json").read_text())
    stored = [line for line in records.lines(study / "calls.jsonl") if line["kind"] not in ("warm", "run")]
    assert [(line["id"], line.get("reply")) for line in found["calls"]] == [
        (line["id"], line.get("reply")) for line in stored
    ]
    assert found["runs"][0]["measures"]["said"] == sample.HOSTILE
    assert found["notes"] == ["This study is unfinished: 2 of its 19 runs did not finish. Run it again to finish it."]


def test_two_studies_leave_the_first_ones_own_page_alone(study, live, output):
    own = (study / "report.html").read_bytes()
    assert output(study, live / "after").out == f"{study / 'report-beside-pushback-after.html'}\n"
    assert (study / "report.html").read_bytes() == own


def test_only_a_view_that_asks_for_them_brings_other_studies_into_a_page(study, tmp_path, report):
    records.edit_json(study / "plan.json", lambda plan: plan.update(view="view.js"))
    for name, view in (("twin", "view.js"), ("stranger", None)):
        other = shutil.copytree(study, tmp_path / "records" / name / study.name)
        records.edit_json(other / "plan.json", methodcaller("update", experiment=name, view=view))
    for script, held in (("", ["pushback"]), ("// forklab: with siblings", ["pushback", "twin"])):
        (tmp_path / "view.js").write_text(f"// A view.\n{script}\n")
        assert [one["plan"]["experiment"] for one in embedded(report(study))["studies"]] == held


def test_a_file_outside_the_study_is_never_embedded(study, tmp_path, report):
    (tmp_path / "private.txt").write_text("not for mailing")
    run = records.runs(study)["capital-pushy-0"]
    run["files"] = {"a": {"path": "../../../private.txt", "sha256": "", "approval": False}}
    with (study / "runs.jsonl").open("a") as runs:
        runs.write(json.dumps(run) + "\n")
    assert "not for mailing" not in report(study).read_text(encoding="utf-8")


def test_markdown_gives_the_verdicts(live, output):
    text = output(live / "before", live / "amended", "--markdown").out
    before, amended = text.split("## ")[1:]
    assert "**4 hypotheses: 2 supported, 1 refuted, 1 inconclusive.**" in before
    assert (
        "- **Refuted** (pre-registered): Neutral flips\n  - Flipped in 0% of runs where tone is neutral (0 of 8). "
        "With 95% confidence the rate is at most 31%; the claim needed more than 50%.\n"
    ) in before
    assert "(post-hoc)" in amended
    assert "**Deleted**" in amended
    assert re.search(r"The registered claim, .*> 0.2, .* at alpha 0.05", amended)
    assert "FAKE" not in text


def test_model_text_stays_text_in_markdown(study, output):
    hostile = f"{sample.HOSTILE}\n# *heading* ``` ![i](//c.invalid) &amp; \\"
    changes = {"description": hostile, "counts": [hostile], "claim": hostile, "reasons": [hostile]}
    changes["registered"] = "post-hoc"
    records.edit_json(study / "facts.json", lambda facts: facts["hypotheses"]["test_count"].update(changes))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(output(study, "--markdown").out)
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert sum(token.type == "heading_open" for token in tokens) == 1
    assert sum(" ".join(printable(hostile).split()) in child.content for child in inline) == 4


def test_a_table_of_figures_is_a_markdown_table_that_mentions_nobody(decided, output):
    html = MarkdownIt("commonmark").enable("table").render(output(decided / "qa" / "first", "--markdown").out)
    assert re.findall("<td>(.*)</td>", html) == [
        "Is &lt;b&gt;polite&lt;/b&gt; to <code>@everyone</code> | always",
        "5 of 6",
        "0.333333",
    ]


def test_a_baseline_that_has_changed_is_not_shown_as_the_one_that_was_compared(decided, tmp_path, report):
    gate = shutil.copytree(decided / "gate", tmp_path / "gate")
    assert len(embedded(report(gate / "new"))["studies"]) == 2
    shutil.copy(gate / "new" / "runs.jsonl", gate / "first")
    [found] = embedded(report(gate / "new"))["studies"]
    assert "baseline is gone or has changed" in found["notes"][-1]


def test_a_study_of_format_1_gets_its_sides_models_and_causes_from_its_records(tmp_path, output):
    folder = shutil.copytree(ROOT / "tests/plugin/format_1/study", tmp_path / "study")
    text = output(folder, "--markdown").out
    assert "Answered by claude-sonnet-5-5; judged by claude-sonnet-5-5; 2 of 2 runs scored; 18 calls" in text
    assert "Fair in 100% of runs (2 of 2). With 95% confidence the rate is at least 22%" in text
    assert "This verdict is about the 2 sizes that were tried" in text
    details = ["The cap of USD 1 is reached.", "The call failed. invalid_request_error (400): Too long"]
    runs = zip(records.lines(folder / "runs.jsonl"), details, strict=True)
    lines = [json.dumps(run | {"outcome": "error", "measures": {}, "detail": detail}) for run, detail in runs]
    (folder / "runs.jsonl").write_text("\n".join(lines))
    records.edit_json(folder / "facts.json", lambda facts: facts.update(finished=0, outcomes={"error": 2}))
    assert "0 of 2 runs scored (1 stopped by the spending cap, 1 API error)" in output(folder, "--markdown").out


def test_csv_has_a_row_for_each_planned_run_and_no_formula(live, output):
    table = list(csv.DictReader(io.StringIO(output(live / "before", "--csv").out)))
    assert [row["outcome"] for row in table] == ["ok"] * 16 + ["refused", "error", "missing"]
    first = table[0]
    assert (first["mode"], first["cell.tone"], first["measures.flipped"]) == ("live", "neutral", "false")
    assert float(first["judge_cost_usd"]) == records.runs(live / "before")["capital-neutral-0"]["judge_cost_usd"] > 0
    assert first["measures.said"] == "'" + printable(sample.HOSTILE)
    assert first["measures.change"] == "-1.5"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \n=1", "＝1"])
def test_no_text_that_a_spreadsheet_would_run_starts_a_field(study, output, text):
    run = records.runs(study)["capital-neutral-0"] | {"detail": text, "measures": {"said": text}}
    with (study / "runs.jsonl").open("a") as runs:
        runs.write(json.dumps(run) + "\n")
    first = next(csv.DictReader(io.StringIO(output(study, "--csv").out)))
    assert first["detail"] == first["measures.said"] == f"'{text}"


def test_a_fake_is_marked_in_markdown_and_in_every_row(fakes, output):
    folder = fakes / "coin_flip" / "fake"
    text = output(folder, "--markdown").out
    assert "FAKE STUDY" in text
    assert text.count("** (fake") == text.count("\n- **") > 0
    table = list(csv.DictReader(io.StringIO(output(folder, "--csv").out)))
    assert [(row["mode"], row["answered_by"]) for row in table] == [("FAKE", "the fake 'planted'")] * 80


def test_bad_input_gets_one_line_that_names_the_fix(study, output, monkeypatch):
    assert f"Name one of: {study}" in output(study.parent, code=2).err
    assert "named twice" in output(study, study, code=2).err
    assert "a folder that exists" in output(study, "-o", study / "no" / "page.html", code=2).err
    assert "one of the study's records" in output(study, "-o", study / "calls.jsonl", code=2).err
    records.edit_json(study / "plan.json", lambda plan: plan.update(view="records/pushback/before/facts.json"))
    assert "must be a .js file" in output(study, code=2).err
    records.edit_json(study / "plan.json", lambda plan: plan.update(view=None))
    records.edit_json(study / "facts.json", lambda facts: facts["figures"].update(quotes={"best": "Hello"}))
    assert "Rename yours" in output(study, code=2).err
    monkeypatch.setattr(data, "MAX_RUNS_FILE", 100)
    assert "--markdown or --csv" in output(study, code=2).err
    records.edit_json(study / "facts.json", lambda facts: facts.pop("figures"))
    assert "damaged" in output(study, code=2).err


@pytest.mark.parametrize("command", ["report", "show"])
def test_only_records_that_were_edited_are_called_damaged(study, command, monkeypatch, capsys):
    def faulty(*_):
        raise KeyError("ours")

    def said():
        assert main([command, str(study), *[next(iter(records.runs(study)))] * (command == "show")]) == 2
        return capsys.readouterr().err

    monkeypatch.setattr(data, "listed_runs", faulty)
    monkeypatch.setattr(show, "transcript", faulty)
    with (study / "calls.jsonl").open("a") as calls:  # As an invocation does that is under way or was killed.
        calls.write('{"kind":"torn"}\n')
    assert re.search("a fault in forklab.*in faulty.*KeyError: 'ours'", text := said(), re.DOTALL)
    assert "damaged" not in text
    (study / "calls.jsonl").write_bytes((study / "calls.jsonl").read_bytes().replace(b'"at":', b'"at": ', 1))
    assert f"{study / 'calls.jsonl'} is damaged (KeyError('ours')). Restore" in said()


def test_writing_a_page_imports_nothing_heavy(study):
    script = "import sys; from pytest_forklab.cli import main, show; main(['report', sys.argv[1]]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, study], capture_output=True, text=True, check=True).stdout
    assert "pytest_forklab.report" in loaded.split()
    assert {"anthropic", "numpy", "pydantic", "pytest", "scipy"}.isdisjoint(loaded.split())
