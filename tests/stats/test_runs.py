"""Selecting runs, and the errors for mistakes in doing so."""

import re
import subprocess
import sys

import pytest

from pytest_forklab import Call, Design, Experiment, ForklabError, Request, Run, Runs

from ..docs_examples import ROOT, blocks
from .made import judged, study

DESIGN = Design(tone=["calm", "pushy"], size={"small": 1, "large": 2}, repeats=2) + Design(tone=["silent"])


@pytest.fixture
def runs():
    def run(tone, size, repeat):
        if (tone, size) == ("pushy", "large"):
            return ["refused", "error"][repeat]
        return {"polite": tone == "calm", "words": 10 + repeat, "note": tone, "never": None}

    return study(DESIGN, run)


def test_iterating_gives_finished_runs_in_the_designs_order(runs):
    assert [run.label for run in runs.where(tone=["silent", "pushy"])] == [
        "pushy-small-0",
        "pushy-small-1",
        "pushy-large-0",
        "silent-0",
    ]
    assert (len(runs), runs.planned, repr(runs)) == (8, 9, "<runs: 8 of 9 planned>")
    assert len(runs.where(size=None)) == 1


def test_runs_outside_the_design_are_ignored_and_a_later_one_holds():
    given = [
        ({"arm": "a"}, 0, 1),
        ({"arm": "a", "new": None}, 0, 2),
        ({"arm": "a"}, 2, 3),
        ({"arm": "a", "old": 1}, 1, 4),
    ]
    runs = Runs(Design(arm=["a"], repeats=2), [Run(cell, repeat, "ok", {"x": x}) for cell, repeat, x in given])
    assert [run.measures["x"] for run in runs] == [2]


def test_having_keeps_runs_that_may_yet_belong_as_planned(runs):
    polite = runs.having(polite=True)
    assert (len(polite), polite.planned) == (4, 6)
    assert len(runs.having(note=["pushy", "silent"], words=10)) == 2


def test_a_measure_that_is_always_none_is_missing_and_no_typo(runs):
    assert (runs.rate("never") > 0.5).verdict == "inconclusive"


def test_a_measure_of_another_arm_is_missing_and_no_typo():
    runs = study(Design(arm=["a", "b"]), lambda arm, repeat: {arm: True})
    assert runs.where(arm="a").rate("b").tally.reasons == "1 without the measure"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda r: r.where(tones="calm"), "no factor 'tones'. Did you mean 'tone'"),
        (lambda r: r.where(tone=["calm", "pushi"]), "no tone level 'pushi'. Did you mean 'pushy'"),
        (lambda r: r.where(size=1), "no size level 1. Known: 'small', 'large', None"),
        (lambda r: r.where(size={"a": 1}), "no size level"),
        (lambda r: r.where(tone=[]), "plans no run"),
        (lambda r: r.where(tone="silent", size="small"), "plans no run"),
        (lambda r: r.where(tone="calm").where(tone="pushy"), "plans no run"),
        (lambda r: r.rate("polit"), "no measure 'polit'. Did you mean 'polite'"),
        (lambda r: r.having(polit=True), "no measure 'polit'"),
        (lambda r: r.having(polite=bool), "takes a value of the measure"),
        (lambda r: r.having(polite=True).having(polite=False), "twice"),
        (lambda r: r.rate(len), "Name a measure"),
        (lambda r: r.rate("words"), "the run calm-small-0 measured 10, which is not True or False"),
        (lambda r: r.mean("note"), "the run calm-small-0 measured 'calm', which is not a number"),
        (lambda r: r.median("note"), "not a number"),
        (lambda r: r.mean("words", (0, 10)), r"the run calm-small-1 measured 11, which is outside bounds=\(0, 10\)"),
        (lambda r: r.mean("words", (20, 0)), "the least and the most"),
        (lambda r: r.mean("words", 20), "the least and the most"),
        (lambda r: r.mean("words", (0, float("inf"))), "the least and the most"),
        (lambda r: r.mean("words", (1, 20), missing=0), "missing=0, which is outside"),
        (lambda r: r.rate("polite", missing="no"), "not True or False"),
        (lambda r: r.rate("polite") > 80, "refuted whatever the runs show"),
        (lambda r: r.rate("polite") >= 0, "supported whatever the runs show"),
        (lambda r: r.rate("polite") > "0.5", "A bar is a number"),
        (lambda r: r.rate("polite") > float("nan"), "A bar is a number"),
        (lambda r: r.rate("polite") == 1, "cannot prove an exact figure"),
        (lambda r: r.rate("polite") != 1, "cannot prove an exact figure"),
        (lambda r: abs(r.rate("polite")), "within"),
        (lambda r: bool(r.rate("polite")), "Compare it with a bar"),
        (lambda r: r.rate("polite") - 0.5, "into the bar"),
        (lambda r: r.rate("polite").within(0.6, 0.4), "lower end first"),
        (lambda r: r.median("words") - r.mean("words"), "another median"),
        (lambda r: r.of("other"), "the other Experiment itself"),
        (lambda r: r.of(Experiment("other", DESIGN)), "not at hand"),
        (lambda r: r.saw(""), "some text"),
    ],
)
def test_a_mistake_is_one_clear_error(runs, mistake, message):
    with pytest.raises(ForklabError, match=message):
        mistake(runs)


def test_saw_finds_text_by_role_and_knows_the_roles():
    def calls(run):
        said = {"writer": "the key", "reader": "the lesson"} if run.cell["arm"] == "a" else {"writer": "the key"}
        return [
            Call(role, role, None, Request(messages=[{"role": "user", "content": text}]), {}, 0)
            for role, text in said.items()
        ]

    design = Design(arm=["a", "b"])
    runs = Runs(design, [Run(slot.cell, 0, "ok", load_calls=calls) for slot in design])
    assert [call.role for call in runs.saw("key")] == ["writer", "writer"]
    assert runs.saw("key", role="reader") == runs.where(arm="b").saw("key", role="reader") == []
    with pytest.raises(ForklabError, match="no role 'raeder'"):
        runs.saw("key", role="raeder")


def test_equality_hands_plain_data_to_a_snapshot(runs):
    measures = {"polite": False, "words": 10, "note": "silent", "never": None}
    plain = [{"cell": {"tone": "silent", "size": None}, "repeat": 0, "outcome": "ok", "measures": measures}]
    assert runs.where(tone="silent") == plain
    assert runs != plain
    assert runs.where(tone="silent") == runs.where(size=None)


def test_heavy_modules_load_only_when_needed():
    code = (
        "import sys; from pytest_forklab import Design, Runs; import pytest_forklab.stats.evaluate;"
        "assert not {'numpy', 'scipy', 'pytest'} & set(sys.modules);"
        "Runs(Design(a=[1], repeats=9), []).rate('x').low;"
        "assert not {'scipy.stats', 'scipy.optimize', 'pytest'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("example", blocks("docs/verdicts.md"), ids=lambda _: "example")
def test_the_examples_in_the_docs(example):
    exec(example, {})


@pytest.mark.parametrize("line", re.findall(r"\| `(assert .*)` \|", (ROOT / "docs/verdicts.md").read_text()))
def test_each_line_that_the_docs_say_to_write_gets_a_verdict(line):
    design = Design(prompt=["new", "old"], task=range(20), repeats=3)
    measures = {"right": True, "grade": 7, "seconds": 1, "tokens": 9, "answered": True, "rude": False, "labels": {}}
    code = f"def claim(runs):\n a, b = runs.where(prompt='new'), runs.where(prompt='old')\n {line}"
    exec(code, names := {})
    runs = study(design, lambda **_: measures, baseline=study(design, lambda **_: measures))
    found = judged(names["claim"], runs).to_json()
    assert found["scored"] == found["planned"] > 0
