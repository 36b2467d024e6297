"""The digest by which a descriptive hypothesis is registered."""

import runpy

import pytest

from pytest_forklab import Design, Runs
from pytest_forklab.stats.claim import capture

SOURCE = """
from enum import Enum
MOST = 3
class Bar(Enum):
    LOW = 1
def is_long(run, words=10):
    return run.measures["words"] > words
def test_few(runs, slack):
    '''Few are long.'''
    long = [run for run in runs if is_long(run)]
    assert Bar.LOW.value <= len(long) <= MOST + slack + 5
"""


def digest(path, source, slack=0):
    path.write_text(source)
    function = next(value for name, value in runpy.run_path(str(path)).items() if name.startswith("test_"))
    return capture(function, Runs(Design(arm=["a"]), []), 0.05, {"runs": None, "slack": slack}).digest


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("long", "wordy", True),
        ("MOST", "LIMIT", True),
        ("test_few", "test_some", True),
        ('words=10):\n    return run.measures["words"] > words', "n=10):\n    return run.measures['words'] > n", True),
        ("(runs, slack):", "(runs: object, slack: int) -> None:  # hinted", True),
        ("long = [", "long: list = [", True),
        ("+ 5", "+ 5, 'too many'", True),
        ("+ 5", "+ 6", False),
        ("MOST = 3", "MOST = 4", False),
        ("LOW = 1", "LOW = 2", False),
        ("words=10", "words=11", False),
        ("> words", ">= words", False),
        ('["words"]', '["lines"]', False),
        ("len(long)", "sum(long)", False),
    ],
)
def test_an_edit_moves_the_digest_and_a_rename_does_not(tmp_path, old, new, same):
    assert old in SOURCE
    assert (digest(tmp_path / "a.py", SOURCE) == digest(tmp_path / "b.py", SOURCE.replace(old, new))) == same


def test_a_plain_fixture_is_part_of_it(tmp_path):
    assert digest(tmp_path / "a.py", SOURCE, slack=1) != digest(tmp_path / "a.py", SOURCE, slack=2)
