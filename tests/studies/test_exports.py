"""Exports as CRMs save them, read as the command line would have them read."""

import argparse
from importlib import import_module

import pytest

from experiments.coin_flip import configure as coin_flip
from experiments.forecast_drift import configure as forecast
from experiments.forecast_drift.prompts import openings
from experiments.forecast_drift.rule import categories
from pytest_forklab import ForklabError

from ..coin_flip.support import case_of, our_rows

PILOT = [f"--pilot-rep={name} Holm" for name in ("Alva", "Bertil", "Cosima", "Dagny", "Eskil", "Freja")]


class CommandLine:
    """As much of pytest's config as the studies read."""

    def __init__(self, path, *arguments):
        parser = argparse.ArgumentParser()
        self.addoption = parser.add_argument
        for package in ("experiments", "experiments.coin_flip", "experiments.forecast_drift"):
            import_module(f"{package}.options").add_options(self)
        self.option = parser.parse_args([f"--deals={path}", *arguments])

    def getoption(self, name):
        return getattr(self.option, name)


@pytest.mark.parametrize(
    ("name", "options", "currency", "left_out"),
    [
        ("hubspot_all.csv", [], None, {"open deals": 30}),
        ("hubspot_all.csv", ["--column=won=Is Closed Won"], None, {"open deals": 30}),
        ("salesforce_footer.csv", [], "USD", {"lines of the footer": 5}),
        ("salesforce_formatted.xlsx", [], None, {"totals and subtotals": 34, "lines of the footer": 2}),
        ("pipedrive_two_currencies.csv", ["--rate=EUR=7.46"], "DKK", {}),
    ],
)
def test_our_deals_from_each_crm_give_our_readings(shared, name, options, currency, left_out):
    case = coin_flip.load(CommandLine(shared / "faults/studies" / name, *PILOT, *options))
    assert (case.export.deals, case.export.currency, case.export.left_out) == (805, currency, left_out)
    assert case.effects == pytest.approx(case_of(our_rows()).effects, abs=0.01)
    assert case.readings.deciding == "deals"


def test_the_open_deals_of_each_crm(shared):
    folder = shared / "faults/studies"
    with pytest.raises(
        ForklabError, match=r"in DKK and EUR.*2 deals were read. Left out were lost deals: 1; won deals: 1"
    ):
        forecast.load(CommandLine(folder / "pipedrive_open.csv"))
    given = forecast.load(CommandLine(folder / "pipedrive_open.csv", "--rate=EUR=7.46"))
    assert given.export.left_out == {"won deals": 1, "lost deals": 1}
    assert ([deal.amount for deal in given.deals], categories(given)) == (
        [100_000, 373_000],
        dict.fromkeys("12", "commit"),
    )
    given = forecast.load(CommandLine(folder / "hubspot_all.csv"))
    assert (len(given.deals), given.export.left_out) == (30, {"won deals": 256, "lost deals": 549})
    assert len(given.rule.texts()) == 4


@pytest.fixture
def read(tmp_path):
    """Reads closed deals, given the further headers and a row of cells for each deal."""

    def read(headers, rows, *options):
        lines = [f"Owner,Close Date,{headers}", *(f"Ann,2026-01-05,{row}" for row in rows)]
        (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
        deals, export = coin_flip.data.exported(CommandLine(tmp_path / "a.csv", *options))
        return deals, export

    return read


@pytest.mark.parametrize(
    ("headers", "rows", "options"),
    [
        ("Deal Stage", ["closedwon", "Closed - Lost", "Contract Sent"], []),
        ("Deal - Status,Deal - Stage", ["Won,Demo", "Lost,Proposal Made", "Open,Our own"], []),
        ("Won,Closed,Stage", ["1,1,Signed", "0,1,No decision", "0,0,Our own"], []),
        ("Is Closed Won,Is closed lost", ["true,false", "false,true", "false,false"], []),
        ("Won,Stage", ["TRUE,Signed", "FALSE,Closed Lost", "FALSE,Negotiation/Review"], []),
        ("Fase", ["Hjemme", "Død", "Tilbud"], ["--column=won=Fase", "--won=hjemme", "--lost=Død", "--open=Tilbud"]),
    ],
)
def test_a_won_a_lost_and_an_open_deal_are_told_apart(read, headers, rows, options):
    deals, export = read(headers, rows, *options)
    assert ([deal.won for deal in deals], export.left_out, export.faults) == ([True, False], {"open deals": 1}, [])


def test_a_stage_that_may_mean_lost_is_never_taken_for_open(read):
    (fault,) = read("Is Closed Won,Stage", ["false,Closed Lost", "false,No decision", "false,Parked"])[1].faults
    assert "'No decision', 'Parked'" in fault


@pytest.mark.parametrize(
    ("headers", "cells", "options", "currency", "amounts"),
    [
        ("Amount", ["€10", "EUR 20"], [], "EUR", [10, 20]),
        ("Amount", ["$10", "$20"], ["--currency=cad"], "CAD", [10, 20]),
        ("Amount", ["10", "20"], ["--currency=SEK"], "SEK", [10, 20]),
        ("Amount", ["USD 10", "20"], ["--currency=DKK", "--rate=usd=7"], "DKK", [70, 140]),
        ("Amount,Currency", ["10,GBP", "20,EUR"], ["--rate=GBP=1,5"], "EUR", [15, 20]),
        ("Amount,Currency", ["10 kr,NOK", "0,EUR"], [], "NOK", [10, 0]),
        ("Sum (USD)", ["10", "20"], ["--column=amount=Sum (USD)"], "USD", [10, 20]),
        ("In company currency,Currency", ["10,GBP", "20,EUR"], ["--column=amount=In company currency"], None, [10, 20]),
    ],
)
def test_the_currency_comes_from_the_file(read, headers, cells, options, currency, amounts):
    deals, export = read(f"Status,{headers}", [f"Lost,{cell}" for cell in cells], *options)
    assert (export.currency, [deal.amount for deal in deals], export.faults) == (currency, amounts, [])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["USD 10", "€20"], [], "in USD and EUR, and must all be in USD"),
        (["USD 10"], ["--currency=DKK"], "--rate=USD=RATE"),
        (["USD 10", "€20", "30"], ["--rate=EUR=1.1"], "some have no currency"),
        (["USD 10", "€20"], ["--rate=EUR=1.1", "--rate=USD=1"], "Say what they convert to"),
        (["10"], ["--rate=EUR=7"], "names no currency"),
    ],
)
def test_amounts_that_cannot_be_added_up_are_refused(read, cells, options, message):
    (fault,) = read("Status,Amount", [f"Lost,{cell}" for cell in cells], *options)[1].faults
    assert message in fault


def test_where_keeps_the_named_labels_and_counts_the_rest(read):
    rows = ["Won,New,5", 'Lost,"Renewals, big",5', "Won,Partners,no number", "Open,New,"]
    deals, export = read("Status,Pipeline,Amount", rows, '--where=pipeline=new, "Renewals, big"')
    assert (len(deals), export.left_out) == (2, {"rows not chosen by --where": 1, "open deals": 1})
    with pytest.raises(ForklabError, match=r"(?s)Did you mean 'Partners'.*'no number' is not a number"):
        read("Status,Pipeline,Amount", rows, "--where=Pipeline=Partner,Partners")


def test_two_currencies_point_to_the_files_own_conversion(read):
    (fault,) = read("Status,Amount,Currency,Amount in company currency", ["Lost,1,EUR,7", "Lost,2,DKK,2"])[1].faults
    assert "--column='amount=Amount in company currency'" in fault


def closed_deals(folder, second_name):
    rows = [
        f"{rep},Won,2026-{month}-05,\n{rep},Lost,,2026-{month}-06"
        for month, first in (("02", "Ann Berg"), ("05", f'"{second_name}"'))
        for rep in (first, "Bo (UK)", "Bo (US)")
    ]
    (folder / "a.csv").write_text("\n".join(["OwnerId,Status,Deal - Won time,Deal - Lost time", *rows]))
    return coin_flip.load(CommandLine(folder / "a.csv", "--pilot-rep=Ann Berg"))


@pytest.mark.parametrize("name", ["Ann Berg", "Ann Berg (Deactivated User)", "Ann Berg [inactive]"])
def test_a_rep_who_has_left_stays_in_the_pilot_and_the_groups_are_named(tmp_path, name):
    assert {
        "It compares 2026-01-01..2026-03-31 with the pilot's 2026-04-01..2026-06-30.",
        "Pilot reps (1): Ann Berg. They closed 2 deals, then 2.",
        "Other reps (2): Bo (UK), Bo (US). They closed 4 deals, then 4.",
    } <= set(closed_deals(tmp_path, name).export.notes)


@pytest.mark.parametrize("name", ["Berg, Ann", "Ann Berg (EMEA)"])
def test_a_name_that_may_be_the_same_rep_is_refused(tmp_path, name):
    with pytest.raises(ForklabError, match="would count as two reps"):
        closed_deals(tmp_path, name)


def test_a_closed_deal_needs_its_day(tmp_path):
    for text, message in [("Won time\nAnn,Lost,", "blank in row 2"), ("x\nAnn,Lost,", "--column='closed=")]:
        (tmp_path / "a.csv").write_text(f"Owner,Status,{text}")
        with pytest.raises(ForklabError, match=message):
            coin_flip.load(CommandLine(tmp_path / "a.csv"))


def test_a_future_activity_never_becomes_today(tmp_path):
    rows = [f"Firm {day},Prospecting,5,2026-08-01,2026-07-{day},2" for day in (13, 28, 15)]
    (path := tmp_path / "a.csv").write_text(
        "\n".join(["Account Name,Stage,Amount,Close Date,Last Activity,Push Count", *rows])
    )
    for options in ([], ["--today=2026-07-15"]):
        with pytest.raises(ForklabError, match=r"2026-07-15, .* row 3 \(Firm 28, 2026-07-28\)\."):
            forecast.load(CommandLine(path, *options))
    given = forecast.load(CommandLine(path, "--skip-rows=3", "--called=900", "--landed=1100"))
    assert (str(given.today), [deal.date_moves for deal in given.deals]) == ("2026-07-15", [2, 2])
    assert "the risk that we land below" in openings(given)["slip"]
