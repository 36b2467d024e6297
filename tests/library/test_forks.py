import json
import math
from decimal import Decimal
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_forklab import ForklabError, Forks


def test_combinations_are_the_cross_less_what_is_excluded():
    forks = Forks(a=[1, 2], b=["x", "y"], exclude=lambda choice: choice == {"a": 2, "b": "x"})
    assert forks.combinations() == [{"a": 1, "b": "x"}, {"a": 1, "b": "y"}, {"a": 2, "b": "y"}]
    assert forks.choices == {"a": [1, 2], "b": ["x", "y"]}


def test_the_line_is_met_unrounded():
    readings = Forks(effect=[2.96, 3.0, 3.04]).readings(lambda effect: effect, threshold=3)
    assert [reading.clears for reading in readings] == [False, True, True]


def test_the_estimate_gets_the_object_and_the_reading_keeps_the_label():
    readings = Forks(pick={"least": min, "most": max}).readings(lambda pick: Decimal(pick(1, 9)), threshold=5)
    assert json.loads(json.dumps(readings.to_json())) == {
        "threshold": 5.0,
        "forks": {"pick": ["least", "most"]},
        "readings": [
            {"choice": {"pick": "least"}, "effect": 1.0, "clears": False},
            {"choice": {"pick": "most"}, "effect": 9.0, "clears": True},
        ],
        "split": True,
        "deciding": "pick",
        "tied": [],
        "flips": {"pick": 1},
    }
    assert repr(readings).splitlines() == [
        "1 of 2 readings clear the line of 5. The deciding fork is pick.",
        "  pick=least: +1 below",
        "  pick=most: +9 clears",
    ]


def test_nothing_decides_when_nothing_splits():
    readings = Forks(a=[1, 2], b=[1, 2]).readings(lambda a, b: a + b, threshold=0)
    assert (readings.split, readings.deciding, readings.tied) == (False, None, [])


def test_a_tie_is_stated():
    readings = Forks(idle=[0, 1], a=[0, 1], b=[0, 1]).readings(lambda idle, a, b: a + b, threshold=2)
    assert (readings.deciding, readings.tied) == ("a", ["a", "b"])
    assert "Tied as the deciding fork: a, b." in repr(readings)


def test_a_split_that_no_single_fork_makes():
    readings = Forks(a=[0, 1], b=[0, 1], exclude=lambda c: c["a"] != c["b"]).readings(lambda a, b: a, threshold=1)
    assert (readings.split, readings.deciding) == (True, None)
    assert "it takes several at once" in readings.summary


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(-3, 3), min_size=12, max_size=12), st.sets(st.integers(0, 11), max_size=6))
def test_flips_are_the_neighbouring_pairs_that_disagree(effects, dropped):
    def index(a, b, c):
        return a * 4 + b * 2 + c

    forks = Forks(a=range(3), b=range(2), c=range(2), exclude=lambda choice: index(**choice) in dropped)
    readings = forks.readings(lambda **choice: effects[index(**choice)], threshold=0)
    expected = dict.fromkeys("abc", 0)
    for one, other in combinations(readings, 2):
        differing = [fork for fork in "abc" if one.choice[fork] != other.choice[fork]]
        if len(differing) == 1 and one.clears != other.clears:
            expected[differing[0]] += 1
    assert readings.flips == expected
    assert expected.get(readings.deciding, 0) == max(expected.values())


@pytest.mark.parametrize("effect", [None, math.nan, math.inf, "3", True, (1, 2), 10**400])
def test_an_effect_that_is_no_number_names_its_reading(effect):
    with pytest.raises(ForklabError, match=r"The effect of a=2 is .* not a finite number"):
        Forks(a=[1, 2]).readings(lambda a: 1 if a == 1 else effect, threshold=0)


def test_an_estimate_that_raises_is_told_which_reading():
    with pytest.raises(ZeroDivisionError, match="In the reading a=0"):
        Forks(a=[1, 0]).readings(lambda a: 1 / a, threshold=0)


def test_the_threshold_must_be_a_number():
    with pytest.raises(ForklabError, match="The threshold is nan"):
        Forks(a=[1]).readings(lambda a: a, threshold=math.nan)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({}, "needs a fork"),
        ({"a": []}, "has no options"),
        ({"a": "xy"}, "needs a list"),
        ({"a": {1, 2}}, "needs a list"),
        ({"a": [1, 1]}, "twice"),
        ({"a": [min, max]}, "Label it"),
        ({"a": [1], "exclude": ["outliers"]}, "must be a function"),
        ({"a": [1], "exclude": lambda choice: True}, "dropped every combination"),
        ({f"f{n}": [0, 1] for n in range(60)}, "the limit is 100,000"),
    ],
)
def test_impossible_forks_are_refused(choices, message):
    with pytest.raises(ForklabError, match=message):
        Forks(**choices)
