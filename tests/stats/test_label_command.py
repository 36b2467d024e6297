"""`forklab label`, and `forklab verify` on every kind of claim, over one fake study."""

import csv
import io
import json
from pathlib import Path

import pytest

from pytest_forklab.cli import main
from pytest_forklab.records.labels import read_labels

STUDY = Path("records/desk/fake")
MODULE = """
from pytest_forklab import Design, Experiment

def fake(request, rng):
    if "Grade" in request.prompt:
        return "JUDGE-" + rng.choice(["YES", "YES", "NO"])
    return "Answer " + "word " * rng.randint(1, 9)

def lacks(cell):
    return cell["tone"] == "curt" and cell["task"] == 7

design = Design(tone=["warm", "curt"], task=range(8), repeats=4, exclude=lacks, {options})
desk = Experiment("desk", design, fakes={{"planted": fake}})

@desk.trial
def test_ask(tone, task, model, recorder):
    reply = model.run(f"Question {{task}}", system=f"Be {{tone}}.")
    recorder.measure(reply=reply, words=len(reply.split()))

@desk.scorer
def graded(run, model):
    return {{"polite": "YES" in model.run("Grade this: " + run.measures["reply"])}}

def arms(runs):
    return runs.where(tone="warm"), runs.where(tone="curt")

@desk.hypothesis
def test_checked(runs):
    assert runs.rate("polite", checked=True) > 0.3

@desk.hypothesis
def test_wins(runs):
    warm, curt = arms(runs)
    assert warm.wins(curt, "words") > 0.5

@desk.hypothesis
def test_cheaper(runs):
    warm, curt = arms(runs)
    assert warm.mean("cost_usd", bounds=(0, 1)) < 0.8 * curt.mean("words", bounds=(0, 10))

@desk.hypothesis
def test_reliable(runs):
    warm, curt = arms(runs)
    assert warm.rate("polite", all_of=2) > curt.rate("polite", any_of=3)

@desk.hypothesis
def test_median(runs):
    warm, curt = arms(runs.having(polite=True))
    assert warm.median("words") > curt.median("words")
"""


@pytest.fixture
def made(pytester):
    def make(options=""):
        pytester.makeini("[pytest]")
        pytester.makepyfile(test_desk=MODULE.format(options=options))
        assert pytester.runpytest("-m", "fake").ret == 0
        return json.loads((STUDY / "facts.json").read_text())["hypotheses"]

    return make


def label(*arguments):
    return main(["label", str(STUDY), "polite", "--by", "Kim", *arguments])


def test_labelling_is_blind_and_can_be_stopped_and_resumed(made, monkeypatch, capsys):
    assert made()["test_checked"]["verdict"] == "inconclusive"
    capsys.readouterr()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nwhat\nn\nu\n"))
    assert label("--count", "30") == 0
    shown = capsys.readouterr().out
    assert "Grade this: Answer" in shown
    assert not [secret for secret in ("JUDGE-", "warm", "curt") if secret in shown]
    assert [line["label"] for line in read_labels(STUDY)["polite"].values()] == [True, False, None]

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n" * 99))
    assert label("--count", "30") == 0
    assert "30 of 60 runs have a label" in capsys.readouterr().out
    assert len((STUDY / "labels.jsonl").read_text().splitlines()) == 30
    checked = made()["test_checked"]
    assert (checked["verdict"], checked["reasons"]) == ("supported", [])
    assert [checked["sides"][0]["checked"][key] for key in ("labels", "unsure", "by")] == [29, 1, ["Kim"]]


@pytest.mark.parametrize("options", ["", "unit='task'", "unit='task', looks=4", "looks=4"])
def test_verify_recomputes_every_kind_of_claim(made, options, capsys):
    made(options)
    assert label("--export", "sample.csv") == 0
    with Path("sample.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [f"{row['run']},{'no' if place % 3 else 'Yes'}" for place, row in enumerate(csv.DictReader(file))]
    Path("sample.csv").write_text("\n".join(["Run,Label", *rows]))
    assert label("--from", "sample.csv") == 0
    assert main(["verify", str(STUDY)]) == 1
    assert "The labels of 'polite' are not those that test_checked was judged with" in capsys.readouterr().out
    hypotheses = made(options)
    assert main(["verify", str(STUDY)]) == 0, capsys.readouterr().out
    facts = json.loads((STUDY / "facts.json").read_text())
    for name, entry in hypotheses.items():
        forged = entry | {"sides": [side | {"value": 0.123} for side in entry["sides"]]}
        (STUDY / "facts.json").write_text(json.dumps(facts | {"hypotheses": hypotheses | {name: forged}}))
        assert main(["verify", str(STUDY)]) == 1


def test_a_bad_label_records_nothing(made, capsys):
    made()
    for text, message in {
        "run,label\nwarm-0-0,yes\nwarm-9-0,no\n": "Row 3 of bad.csv labels 'warm-9-0', which names no run",
        "run,label\nwarm-0-0,perhaps\n": "Write yes, no or unsure",
        "run,label\nwarm-0-0,yes\nwarm-0-0,no\n": "a second, different label",
        "run,verdict\nwarm-0-0,yes\n": "needs the columns run and label",
    }.items():
        Path("bad.csv").write_text(text)
        assert (label("--from", "bad.csv"), message in capsys.readouterr().err) == (2, True)
    for measure, message in (("polit", "Did you mean 'polite'"), ("words", "Labels check a yes or no")):
        assert (main(["label", str(STUDY), measure]), message in capsys.readouterr().err) == (2, True)
    assert read_labels(STUDY) == {}
