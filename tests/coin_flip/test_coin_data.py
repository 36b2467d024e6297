from datetime import date

import pytest

from experiments.coin_flip import generator, periods, seed_search
from experiments.coin_flip.configure import study_suffix
from experiments.coin_flip.data import OUR_DEALS
from experiments.coin_flip.estimator import GROUPS
from experiments.coin_flip.readings import Case
from experiments.exports import Export
from pytest_forklab import ForklabError

from .support import DEFAULTS, case_of, deal


def test_the_generator_writes_deals_csv_byte_for_byte():
    assert generator.generate() == OUR_DEALS.read_bytes().replace(b"\r\n", b"\n")


def test_the_seeds_meet_the_search_and_others_do_not():
    assert seed_search.score(generator.SEEDS) == 0
    assert seed_search.score([0] * len(generator.SEEDS)) > 1


def test_the_deals_are_as_described(our_deals, our_case):
    assert (len(our_deals), our_case.left_out, len({deal.deal_id for deal in our_deals})) == (805, 0, 805)
    assert (len(our_case.reps("pilot")), len(our_case.reps("others"))) == (6, 10)
    assert (str(our_case.before), str(our_case.during)) == ("2026-01-01..2026-03-31", "2026-04-01..2026-06-30")
    assert all(deal.created < deal.closed for deal in our_deals)


def test_ten_readings_clear_and_each_is_told_apart(our_case):
    effects = our_case.effects
    expected = {name for name in effects if "/new/" in name} | {"value/change/all/deal", "value/side/all/deal"}
    assert our_case.clearing == expected
    assert len(expected) == 10
    shown = {round(abs(effect), 1) for effect in effects.values()}
    assert len(shown) == 16
    assert not shown & {round(abs(figure), 1) for figure in our_case.other_figures}
    assert min(abs(effect - 3) for effect in effects.values()) > 0.5


def test_the_planted_reasons_show_in_the_data(our_deals, our_case):
    def gain(keep):
        return case_of(list(filter(keep, our_deals))).effects["count/change/new/deal"]

    assert gain(lambda deal: deal.amount < generator.SMALL) > gain(lambda deal: deal.amount >= generator.SMALL)
    few = {rep for rep, volume in generator.PILOT_VOLUMES.items() if volume < 50}
    assert gain(lambda d: d.rep in few or not d.pilot_rep) > gain(lambda d: d.rep not in few)
    assert all(
        effect > our_case.effects[n.replace("side", "change")] for n, effect in our_case.effects.items() if "side" in n
    )
    assert 0.3 < 1 - sum(our_case.totals[group, "new"].deals for group in GROUPS) / 805 < 0.37
    without_the_outsized = case_of([deal for deal in our_deals if deal.amount < generator.OUTSIZED.amount])
    assert not any("/all/" in name for name in without_the_outsized.clearing)


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("2024Q1", "2024-01-01..2024-03-31"),
        ("2025-q4", "2025-10-01..2025-12-31"),
        ("2026Q3", "2026-07-01..2026-09-30"),
        ("2026-02-10..2026-02-10", "2026-02-10..2026-02-10"),
    ],
)
def test_periods_are_read(text, period):
    assert str(periods.parse(text)) == period


@pytest.mark.parametrize(
    ("before", "during", "message"),
    [
        ("Q1", "2026Q2", "'Q1' is no period"),
        ("2026Q1", "9999Q4", "is no period"),
        ("2026-03-01..2026-02-01", "2026Q2", "ends before it starts"),
        ("2026Q2", "2026Q1", "must end before"),
        ("2026-01-01..2026-04-01", "2026Q2", "must end before"),
        ("2026Q1", None, "both --before and --during"),
        (None, None, "not two calendar quarters"),
    ],
)
def test_periods_that_cannot_be_compared_are_refused(before, during, message):
    with pytest.raises(ForklabError, match=message):
        periods.settle(before, during, {date(2026, month, 1) for month in (1, 4, 7)})


def test_deals_outside_the_periods_are_counted(our_deals):
    case = case_of(our_deals, before="2026-01-01..2026-02-28", during="2026Q2")
    assert case.left_out == sum(deal.closed.month == 3 for deal in our_deals) > 0
    assert case.closed + case.left_out == 805


def test_named_pilot_reps_replace_the_column(our_deals):
    assert case_of(our_deals, pilot_rep=["Gorm", "Alva"]).reps("pilot") == {"Gorm", "Alva"}


@pytest.mark.parametrize("other", ["PIA BERG", "Pia  Berg", "Pia Berg.", "Ｐia Berg"])
def test_two_spellings_of_a_rep_are_refused(other):
    with pytest.raises(ForklabError, match="would count as two reps"):
        case_of([deal("Pia Berg", (1, 5), True), deal(other, (4, 5), True)])


def test_a_pilot_rep_may_be_typed_in_any_case(our_deals):
    assert case_of(our_deals, pilot_rep=["GORM "]).reps("pilot") == {"Gorm"}


def test_unclear_pilot_reps_are_refused():
    deals = [deal("Pia", (1, 5), True), deal("Ole", (4, 5), True)]
    with pytest.raises(ForklabError, match="have no deal in the export: 'Pie'"):
        case_of(deals, pilot_rep=["Pie"])
    with pytest.raises(ForklabError, match="No rep is marked"):
        case_of([one.model_copy(update={"pilot_rep": None}) for one in deals])
    with pytest.raises(ForklabError, match="'Pia': in the pilot in some rows"):
        case_of([*deals, deals[0].model_copy(update={"pilot_rep": False})])


def test_options_that_change_the_prompts_get_a_study_of_their_own(our_deals):
    changes = [{}, {"language": "da"}, {"line": 4.0}, {"currency": "EUR"}, {"own_deals": "a"}, {"own_deals": "b"}]
    suffixes = [study_suffix(case_of(our_deals, **change)) for change in changes]
    assert suffixes[:2] == ["v2", "v2-da"]
    assert len(set(suffixes)) == len(changes)


@pytest.mark.parametrize(
    ("change", "left", "note"),
    [
        (lambda deal: {"amount": deal.amount * deal.won}, {"outcome": ("count",)}, "549 of the 549 lost deals"),
        (lambda deal: {"amount": 0}, {"outcome": ("count",)}, "A group has no amounts"),
        (lambda deal: {"created": None}, {"deals": ("all",)}, "805 deals have no date of creation"),
        (lambda deal: {"created": date(2025, 1, 1)}, {"deals": ("all",)}, "no deal that was created in its period"),
        (lambda deal: {"amount": 0} if deal.deal_id == "Q-1002" else {}, {}, "1 of them lost, have no amount"),
    ],
)
def test_a_fork_that_the_deals_cannot_support_keeps_one_option(our_deals, our_case, change, left, note):
    case = Case([deal.model_copy(update=change(deal)) for deal in our_deals], DEFAULTS, Export("a.csv"))
    assert case.choices == our_case.choices | left
    assert note in str(case.export)
    if left:
        assert len(case.effects) == 8
        assert case.effects.items() <= our_case.effects.items()
