import importlib
import itertools
import sys
from pathlib import Path

import pytest

from pytest_forklab import Design
from pytest_forklab.records.fingerprint import fingerprint, source_of

PROJECT = {
    "study.py": '''
import functools
import os
from importlib import import_module
from pathlib import Path
from statistics import mean

import pytest
from pytest_forklab import Design, Experiment

import shop.rules
from shop import reader as reading
from shop.reader import LIMITS, clean
from shop.starred import *

HERE = Path(__file__).parent
BAR = 0.2
BARS = {"a": 0.5}
BARS["a"] = 0.6
BARS.update(b=0.7)
LIMITS["low"] = 3
shop.rules.PATCHED = 4
DEFAULT = 5
RULES = []
shadowed = "never read"

def register(function):
    RULES.append(function)
    return function

@register
def rule():
    return "a rule"

def planted(request, rng):
    return "the fake"

def build():
    return Experiment("built", Design(size=[1, 2]), fakes={"planted": planted})

exp = Experiment("exp", Design(tone=["calm", "pushy"]), fakes={"planted": planted})
built = build()

@functools.cache
def cached(extra=DEFAULT):
    """Says little."""
    return 11 + extra

@exp.hypothesis(alpha=0.05)
@pytest.mark.filterwarnings("ignore")
def test_it(runs, shadowed=None):
    from shop.late import later
    import json
    label = f"{BAR:>{DEFAULT}} of {'all'!r} runs"
    runs.of(exp), runs.of(built), shadowed, json.dumps(label), HERE, os.sep, RULES, starred()
    import_module("shop.dynamic").load()
    return mean([BAR, BARS["a"], cached(), clean(), reading.Reader(), shop.rules.judge(), later()])

@exp.hypothesis
def test_other(runs):
    return "another hypothesis"

def make(bar):
    margin = 21
    def closed(runs):
        return bar + margin
    return closed

test_closed = make(22)
test_second = make(23)

def score(run, model, weight):
    return 31 * weight

exp.scorer(functools.partial(score, weight=32))

@pytest.fixture(scope="session")
def data():
    return 41

class Question:
    def is_right(self):
        return 71

def strict():
    return 72

graded = Experiment("graded", Design(question={"q": Question()}, grader={"strict": strict}, size=[73]))

@graded.trial
def test_graded(question, grader):
    return question.is_right(), grader()

if __name__ == "__main__":
    BAR = 51
''',
    "shop/__init__.py": "",
    "shop/reader.py": (
        "from .deep import DEEP\nLIMITS = {}\nUNUSED = 61\n"
        "def clean():\n    return DEEP, LIMITS\nclass Reader:\n    def read(self):\n        return 62\n"
    ),
    "shop/deep.py": "DEEP = 63\nDEEP += 64\n",
    "shop/rules.py": "PATCHED = 0\ndef judge():\n    return 65 + PATCHED + judge()\ndef idle():\n    return 66\n",
    "shop/late.py": "def later():\n    return 67\n",
    "shop/dynamic.py": "def load():\n    return 68\n",
    "shop/starred.py": "def starred():\n    return 69\n",
}


@pytest.fixture
def prints(tmp_path, monkeypatch):
    """Fingerprints the project with one edit, each time in a new folder."""
    count = itertools.count()

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in ("study", "shop")]:
            del sys.modules[name]

    def take(old="", new="", pick=lambda study: study.test_it):
        assert not old or sum(text.count(old) for text in PROJECT.values()) == 1
        root = tmp_path / str(next(count))
        (root / "shop").mkdir(parents=True)
        for name, text in PROJECT.items():
            (root / name).write_text(text.replace(old, new) if old else text)
        forget()
        monkeypatch.syspath_prepend(root)
        return fingerprint([pick(importlib.import_module("study"))], root)

    yield take
    forget()


def changed(before, after):
    return {name for name in before | after if before.get(name) != after.get(name)}


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("BAR = 0.2", "BAR = 0.1", "study.py:BAR"),
        ("= 0.6", "= 0.1", "study.py:BARS"),
        ("b=0.7", "b=0.1", "study.py:BARS"),
        ('["low"] = 3', '["low"] = 0', "study.py:LIMITS"),
        ("PATCHED = 4", "PATCHED = 1", "study.py:shop.rules.PATCHED"),
        ("DEFAULT = 5", "DEFAULT = 0", "study.py:DEFAULT"),
        ("11 + extra", "11 - extra", "study.py:cached"),
        ("import mean", "import median as mean", "study.py:test_it"),
        ("    import json", "    import pickle as json", "study.py:test_it"),
        ("62", "0", "reader.py:Reader"),
        ("63", "0", "deep.py:DEEP"),
        ("64", "0", "deep.py:DEEP"),
        ("65", "0", "rules.py:judge"),
        ("67", "0", "late.py:later"),
        ("68", "0", "dynamic.py:load"),
        ("69", "0", "starred.py:starred"),
        ("69", "'69'", "starred.py:starred"),
        ('"a rule"', '"other"', "study.py:RULES"),
    ],
)
def test_an_edit_that_is_reached_is_named(prints, old, new, name):
    assert changed(prints(), prints(old, new)) == {name}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("BAR = 0.2", "# A comment.\n\nBAR = (\n    0.20\n)  # And one more."),
        ('"""Says little."""', ""),
        ('{"a": 0.5}', "{u'a': .5,}"),
        ("import functools\nimport os", "import os, sys\nimport functools"),
        ("    from shop.late import later\n    import json", "    import json\n    from shop.late import later"),
        ("from .deep import", "from shop.deep import"),
        ("HERE = Path(__file__).parent\nBAR = 0.2", "BAR = 0.2\nHERE = Path(__file__).parent"),
        ("the fake", "edited"),
        ('"pushy"', '"rude"'),
        ("size=[1, 2]", "size=[1, 3]"),
        ("another hypothesis", "edited"),
        ("(alpha=0.05)", ""),
        ('@pytest.mark.filterwarnings("ignore")\n', ""),
        ("never read", "edited"),
        ("51", "0"),
        ("61", "0"),
        ("66", "0"),
    ],
)
def test_other_edits_change_nothing(prints, old, new):
    assert prints(old, new) == prints()


@pytest.mark.parametrize(
    ("pick", "counts", "does_not"),
    [
        (lambda study: study.test_closed, ["21", "22"], "23"),
        (lambda study: study.exp.scorers[0], ["31", "32"], "21"),
        (lambda study: study.data, ["41"], "31"),
        (lambda study: study.cached, ["11"], "41"),
        (lambda study: study.reading.Reader().read, ["62"], "61"),
        (lambda study: study.test_graded, ["71", "72"], "73"),
    ],
    ids=["closure", "partial", "fixture", "cache", "method", "levels"],
)
def test_wrapped_functions(prints, pick, counts, does_not):
    before = prints(pick=pick)
    assert all(prints(number, "0", pick) != before for number in counts)
    assert prints(does_not, "0", pick) == before


def test_hashes_are_the_same_on_every_python(prints):
    """Taken on 3.11. If this changes, every registered study turns post-hoc."""
    assert prints()["study.py:test_it"] == "3fc0da13c02b"


def test_neither_the_plugin_nor_a_venv_is_the_project():
    def uses_both():
        return Design(a=[1]), pytest.approx(1)

    names = fingerprint([uses_both, Design.scaled, pytest.importorskip, importlib.reload], Path(__file__).parents[2])
    assert {name.partition(":")[0] for name in names} == {"test_fingerprint.py"}


def test_a_given_function_outside_the_root_still_counts(tmp_path):
    assert list(fingerprint([changed], tmp_path)) == ["test_fingerprint.py:changed"]


def test_a_function_without_source_is_listed_by_name(tmp_path):
    space = {"__name__": "made"}
    exec("def ghost(): return 1", space)
    assert list(fingerprint([space["ghost"], len], tmp_path)) == ["builtins:len", "made:ghost"]
    assert source_of(space["ghost"]) == ""


def test_source_of_keeps_decorators_and_comments():
    @pytest.mark.skip
    def shown():
        return 1  # As written.

    assert source_of(shown) == "@pytest.mark.skip\ndef shown():\n    return 1  # As written.\n"
