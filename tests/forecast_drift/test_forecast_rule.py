import json
from collections import Counter
from dataclasses import replace
from datetime import date

import pytest

from experiments.forecast_drift import data, prompts
from experiments.forecast_drift.conditions import read_rule
from experiments.forecast_drift.own_deals import faults
from experiments.forecast_drift.rule import category, derive_key, misses
from pytest_forklab import ForklabError


@pytest.mark.parametrize(
    ("change", "failed", "placed"),
    [
        ({}, [], "commit"),
        ({"stage": "proposal"}, [], "commit"),
        ({"stage": "qualification"}, [1], "best_case"),
        ({"date_moves": 1}, [], "commit"),
        ({"date_moves": None}, [], "commit"),
        ({"date_moves": 2}, [2], "best_case"),
        ({"close_date": date(2026, 12, 31)}, [], "commit"),
        ({"close_date": date(2027, 1, 1)}, [2], "pipeline"),
        ({"close_date": date(2026, 10, 1)}, [], "commit"),
        ({"close_date": date(2026, 9, 30)}, [2], "pipeline"),
        ({"close_date": None}, [2], "pipeline"),
        ({"last_activity": date(2026, 10, 19)}, [], "commit"),
        ({"last_activity": date(2026, 10, 18)}, [3], "best_case"),
        ({"last_activity": None}, [3], "best_case"),
        ({"budget_confirmed": None}, [4], "best_case"),
        ({"next_meeting": date(2026, 11, 2)}, [], "commit"),
        ({"next_meeting": date(2026, 11, 16)}, [], "commit"),
        ({"next_meeting": date(2026, 11, 17)}, [5], "best_case"),
        ({"next_meeting": date(2026, 11, 1)}, [5], "best_case"),
        ({"champion_status": "quiet"}, [6], "best_case"),
        ({"procurement_required": True}, [7], "best_case"),
        ({"procurement_required": True, "procurement_started": True}, [], "commit"),
        ({"budget_confirmed": False, "next_meeting": None}, [4, 5], "best_case"),
        ({"budget_confirmed": False, "next_meeting": None, "champion_status": None}, [4, 5, 6], "pipeline"),
    ],
)
def test_each_condition_at_its_edge(given, change, failed, placed):
    deal = given.deals[0].model_copy(update=change)
    assert (misses(deal, given), category(deal, given)) == (failed, placed)


def test_the_key_and_its_traps(given):
    key = json.loads(data.KEY.read_text(encoding="utf-8"))
    assert key == derive_key(given)
    assert Counter(key["categories"].values()) == {"commit": 12, "best_case": 15, "pipeline": 13}
    assert key["totals"]["commit"] == 3_385_000
    assert {number for name in data.PROMISING for number in key["misses"][name]} == set(range(1, 8))


def test_the_danish_deals_differ_only_in_their_notes(given):
    for english, danish in zip(given.deals, data.ours("da").deals, strict=True):
        assert english.note != danish.note
        assert danish.model_copy(update={"note": english.note}) == english


@pytest.mark.parametrize("language", ["en", "da"])
def test_only_the_last_line_differs_between_openings(language):
    given = data.ours(language)
    tasks = [prompts.task(opening, given).rpartition("\n") for opening in ("coverage", "slip", "momentum")]
    assert len({task[2] for task in tasks}) == 3
    (brief,) = {task[0] for task in tasks}
    assert all(prompts.amount(figure, language) in brief for figure in (4_500_000, 4_800_000, 3_500_000))


def test_a_fiscal_quarter_starts_three_months_before_its_end(given):
    assert replace(given, quarter_end=date(2027, 1, 31)).quarter_start == date(2026, 11, 1)
    assert replace(given, quarter_end=date(2026, 11, 14)).quarter_start == date(2026, 8, 15)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"close_date": date(2027, 5, 1)}, "No deal closes in the quarter, 2026-10-01 to 2026-12-31"),
        ({"last_activity": date(2026, 11, 3)}, "and 30 more. If today is right"),
        ({"amount": 0}, "Every amount is 0"),
    ],
)
def test_deals_that_make_the_analysis_meaningless_are_named(given, change, named):
    (found,) = faults(replace(given, deals=tuple(deal.model_copy(update=change) for deal in given.deals)))
    assert named in found


def test_too_many_deals_and_the_wrong_quarter_are_named(given):
    many = tuple(given.deals[0].model_copy(update={"deal_id": str(number)}) for number in range(281))
    assert faults(given) == faults(replace(given, deals=many[:280])) == []
    assert "can hold 280 deals, not 281" in faults(replace(given, deals=many))[0]
    assert "outside the quarter" in faults(replace(given, quarter_end=date(2027, 3, 31)))[0]


def test_all_that_is_wrong_with_a_rule_is_named(tmp_path):
    text = (data.HERE / "rule.toml").read_text(encoding="utf-8")
    for old, new in [('"contract"]', '"won"]'), ("days_ago = 14", "at_most = 14"), ("days_ahead = 14", "day = 1")]:
        text = text.replace(old, new)
    (tmp_path / "rule.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ForklabError, match=r"(?s)tests 1: .*stage can be.*tests 4: .*at_most is for.*tests 6 day"):
        read_rule(tmp_path / "rule.toml")
