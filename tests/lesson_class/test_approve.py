"""`forklab approve`, on a study that is no lesson: the command knows none."""

import io
import json
from pathlib import Path

import pytest

from pytest_forklab.cli import main
from pytest_forklab.records.approvals import approvals
from pytest_forklab.records.files import file_digest, write_json, write_lines
from pytest_forklab.records.run import Run
from pytest_forklab.records.study import Study

PLAN = json.loads((Path(__file__).parents[1] / "plugin/format_1/study/plan.json").read_bytes())


def make_study(name="real", *, runs=1, mode="live"):
    folder = Path("records/memos", name)
    lines = []
    for repeat in range(runs):
        (folder / f"files/{repeat}").mkdir(parents=True)
        files = {}
        for file, approval in (("memo.md", True), ("notes.md", False)):
            path = f"files/{repeat}/{file}"
            (folder / path).write_text(f"Memo {repeat} \x1b[2J\n")
            files[file] = {"path": path, "sha256": file_digest(folder / path), "approval": approval}
        lines.append(Run({"tone": "calm"}, repeat, "ok", files=files).to_json())
    write_json(folder / "plan.json", PLAN | {"experiment": "memos", "study": name, "mode": mode})
    write_lines(folder / "runs.jsonl", lines)
    return folder


def states(folder):
    return [file["state"] for file in approvals(Study(folder))]


@pytest.fixture
def approve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "pat")

    def run(*args, typed=None):
        keyboard = io.StringIO(typed or "")
        keyboard.isatty = lambda: typed is not None
        monkeypatch.setattr("sys.stdin", keyboard)
        code = main(["approve", *map(str, args)])
        return code, "".join(capsys.readouterr())

    return run


def test_it_lists_what_waits_and_says_which_study_is_fake(approve):
    real, fake = make_study(), make_study("fake", mode="fake")
    code, out = approve()
    assert code == 0
    assert "memos, study real\n  waiting  records/memos/real/files/0/memo.md\n2 of 2 without a yes." in out
    assert "memos, study fake (FAKE" in out
    assert "notes.md" not in out
    assert not (real / "approvals.jsonl").exists()
    approve("--yes")
    assert (states(real), states(fake)) == (["yes"], ["pending"])


def test_it_looks_where_the_settings_keep_the_studies(approve):
    make_study()
    Path("records").rename("studies")
    Path("records").mkdir()
    Path("pytest.ini").write_text("[pytest]\nforklab_records = studies\n")
    assert "waiting  studies/memos/real/files/0/memo.md" in approve()[1]


def test_an_answer_is_recorded_with_who_and_when_and_a_later_one_replaces_it(approve):
    study = make_study()
    assert approve("--not-yet", "--note", "Too long.")[0] == 0
    assert "not yet  records" in approve()[1]
    assert approve("--check")[0] == 1
    approve("--yes", "--by", "Åse")
    first, second = map(json.loads, (study / "approvals.jsonl").read_text().splitlines())
    assert (first["state"], first["who"], first["note"]) == ("not_yet", "pat", "Too long.")
    assert first["at"] <= second["at"]
    assert second["sha256"] == file_digest(study / "files/0/memo.md")
    assert approvals(Study(study)) == [second | {"edited": False}]
    assert (second["state"], second["who"], approve("--check")[0]) == ("yes", "Åse", 0)


def test_a_changed_file_needs_a_new_approval(approve):
    study = make_study()
    memo = study / "files/0/memo.md"
    approve("--yes")
    memo.write_bytes(memo.read_bytes().replace(b"\n", b"\r\n"))
    assert states(study) == ["yes"]
    memo.write_text("Another memo.")
    assert states(study) == ["pending"]
    assert "edited since" in approve()[1]
    approve(memo, "--yes")
    assert states(study) == ["yes"]
    memo.unlink()
    assert states(study) == ["pending"]
    assert approve("--yes")[0] == 2


def test_a_flag_answers_for_one_file_only(approve):
    study = make_study(runs=3)
    code, out = approve("--yes")
    assert (code, "Name the file" in out, states(study)) == (2, True, ["pending"] * 3)
    approve(study / "files/1/memo.md", "--yes")
    approve((study / "files/2").resolve(), "--not-yet")
    assert states(study) == ["pending", "yes", "not_yet"]


def test_at_a_prompt(approve):
    study = make_study(runs=5)
    code, out = approve(typed="what\n\ny\n\nn\nStep 3.\ns\nq\n")
    assert (code, states(study)) == (0, ["yes", "not_yet", "pending", "pending", "pending"])
    assert "Memo 3 \\x1b[2J" in out
    assert "Memo 4" not in out
    assert "beside it: notes.md" in out
    assert approvals(Study(study))[1]["note"] == "Step 3."
    assert "Nothing was recorded" in approve(typed="y\n")[1]
    assert "Memo" not in approve("--list", typed="y\n\n")[1]
    assert states(study)[1] == "not_yet"


def test_a_file_that_changes_while_it_is_shown_gets_no_answer(approve, monkeypatch):
    study = make_study()
    monkeypatch.setattr("builtins.input", lambda _: (study / "files/0/memo.md").write_text("Swapped.") and "y")
    code, out = approve(typed="")
    assert (code, "changed since it was shown" in out, states(study)) == (2, True, ["pending"])


def test_mistakes_are_named(approve):
    assert "There is no records" in approve()[1]
    Path("records").mkdir()
    assert approve() == (0, "Nothing waits below records.\n")
    assert approve("--check")[0] == 1
    study = make_study()
    assert "not saved for approval" in approve(study / "files/0/notes.md", "--yes")[1]
    assert "--by is empty" in approve("--yes", "--by", " ")[1]
    (study / "approvals.jsonl").write_text('{"state": "yes"}\n')
    assert "Entry 1" in approve()[1]
    (study / "approvals.jsonl").unlink()
    (study / "runs.jsonl").write_text((study / "runs.jsonl").read_text().replace("files/0/memo", "../../memo"))
    assert "outside its study" in approve()[1]
