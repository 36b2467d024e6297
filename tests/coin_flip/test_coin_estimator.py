import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_forklab import ForklabError

from .support import case_of, deal

quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)
REPS = ["Pia", "Per", "Ole", "Oda"]
amounts = st.integers(1, 10**6)
days = st.tuples(st.integers(1, 6), st.integers(1, 28))


@st.composite
def books(draw):
    """Deals of any kind, beside one new deal in each group so that none is empty."""
    filled = [deal(rep, (m, 9), draw(st.booleans()), draw(amounts)) for rep in ("Pia", "Ole") for m in (2, 5)]
    more = draw(st.lists(st.tuples(st.sampled_from(REPS), days, days, st.booleans(), amounts), max_size=12))
    return filled + [deal(rep, max(a, b), won, amount, min(a, b)) for rep, a, b, won, amount in more]


def effects(deals):
    return pytest.approx(case_of(deals).effects, abs=1e-9)


def changed(deals, **changes):
    return [one.model_copy(update={name: change(one) for name, change in changes.items()}) for one in deals]


def test_an_example_worked_out_on_paper():
    found = case_of(
        [
            *(deal("Pia", (1, 1), True), deal("Pia", (3, 31), False, 300)),
            *(deal("Ole", (2, 1), False), deal("Ole", (2, 2), False)),
            *(deal("Pia", (4, 1), True), deal("Per", (5, 1), False, created=(4, 1)), deal("Per", (6, 30), False)),
            *(deal("Per", (5, 1), True, 700, created=(3, 31)), deal("Ole", (4, 2), True), deal("Ole", (4, 3), False)),
        ]
    ).effects
    assert found["count/side/new/rep"] == pytest.approx((100 + 0) / 2 - 50)
    assert found["count/side/new/deal"] == pytest.approx(100 / 3 - 50)
    assert found["count/side/all/rep"] == pytest.approx((100 + 100 / 3) / 2 - 50)
    assert found["count/change/all/deal"] == pytest.approx((50 - 50) - (50 - 0))
    assert found["value/change/all/deal"] == pytest.approx((80 - 25) - (50 - 0))
    assert found["value/side/all/rep"] == pytest.approx((100 + 700 / 9) / 2 - 50)


@quick
@given(books(), st.integers(2, 1000))
def test_order_currency_and_doubling_change_nothing(deals, rate):
    assert case_of(changed(deals[::-1] * 2, amount=lambda one: one.amount / rate)).effects == effects(deals)


@quick
@given(books(), st.sampled_from(["pilot_rep", "won"]))
def test_swapping_the_groups_or_the_outcomes_turns_every_sign(deals, field):
    swapped = case_of(changed(deals, **{field: lambda one: not getattr(one, field)})).effects
    assert {name: -effect for name, effect in swapped.items()} == effects(deals)


@pytest.mark.parametrize(
    ("one", "other", "changes"),
    [
        ("/value/", "/count/", {"amount": lambda deal: 5}),
        ("/change/", "/side/", {"won": lambda deal: deal.won and deal.closed.month > 3}),
        ("/all/", "/new/", {"created": lambda deal: deal.closed}),
        ("/rep/", "/deal/", {"rep": lambda deal: deal.rep[0]}),
    ],
)
@quick
@given(deals=books())
def test_a_fork_stops_mattering_when_its_reason_is_taken_away(one, other, changes, deals):
    found = {f"/{name}/": effect for name, effect in case_of(changed(deals, **changes)).effects.items()}
    assert {name: found[name.replace(one, other)] for name in found} == pytest.approx(found, abs=1e-9)


@quick
@given(books(), amounts)
def test_one_more_pilot_win_lowers_no_reading(deals, amount):
    before, after = case_of(deals).effects, case_of([*deals, deal("Pia", (5, 5), True, amount)]).effects
    assert all(after[name] >= before[name] - 1e-9 for name in before)


def test_the_line_is_compared_unrounded(our_deals, our_case):
    effect = our_case.effects["count/change/new/rep"]
    assert "count/change/new/rep" in case_of(our_deals, line=effect).clearing
    assert "count/change/new/rep" not in case_of(our_deals, line=effect + 0.001).clearing


def test_an_empty_group_has_no_rate():
    with pytest.raises(ForklabError, match="have no deal"):
        case_of([deal("Pia", (1, 1), True), deal("Ole", (4, 1), True)]).estimate("count", "side", "all", "rep")
