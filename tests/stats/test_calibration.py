"""A quick form of the calibration in docs/calibration.md."""

import pytest

from .calibration import CASES, CONTROLS, allowed, shares

STUDIES = 200


@pytest.mark.parametrize("case", CASES)
def test_wrong_verdicts_stay_within_alpha(case):
    assert max(shares(case, 16, STUDIES)) <= allowed(STUDIES)


@pytest.mark.parametrize("case", CONTROLS)
def test_the_calibration_catches_a_method_that_does_not_fit(case):
    assert max(shares(case, 10, STUDIES)) > allowed(STUDIES)
