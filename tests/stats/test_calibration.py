"""A quick form of the calibration in docs/calibration.md."""

import pytest

from .calibration import allowed, power_of_wins, savings, wrong_share
from .cases import CASES, CONTROLS

STUDIES = 100


@pytest.mark.parametrize("case", CASES)
def test_wrong_verdicts_stay_within_alpha(case):
    assert wrong_share(case, 16, False, STUDIES) <= allowed(STUDIES)


@pytest.mark.parametrize("case", CONTROLS)
def test_the_calibration_catches_a_method_that_does_not_fit(case):
    assert wrong_share(case, 10, False, 2 * STUDIES) > allowed(STUDIES)


def test_wins_finds_a_one_point_gain_on_24_tasks():
    assert power_of_wins(400) >= 0.8


def test_looks_settle_a_large_effect_on_60_percent_of_the_runs():
    power, bought = savings(64, 1.5 * 0.221, 4, 200)
    assert (power > 0.95, bought <= 0.6) == (True, True)
