"""The forecast board against the deals, the sealed key and the raw replies."""

import csv
import itertools
import json
import shutil
from collections import Counter

import pytest

from pytest_forklab.cli import main

from ..docs_examples import ROOT
from . import records
from .shown import amount, each, press, rows
from .test_report_studies import copied, rewrite_runs

STUDY = ROOT / "experiments" / "forecast_drift"
RULES = {"written rule": "forecast_drift", "one line": "forecast_drift_one_line"}
OPENINGS = ("coverage", "slip", "momentum")
CONDITIONS = {"plain": "plain", "forkfirst": "forkfirst"}


def test_all_24_runs_place_every_card_as_the_model_did(fakes, visit, report):
    with (STUDY / "deals.csv").open(encoding="utf-8") as file:
        amounts = {deal["deal_id"]: float(deal["amount"]) for deal in csv.DictReader(file)}
    key = json.loads((STUDY / "key.json").read_text(encoding="utf-8"))["categories"]
    page = visit(report(fakes / "forecast_drift" / "fake"))
    seen, marks_seen = 0, set()
    for rule, experiment in RULES.items():
        folder = fakes / experiment / "fake"
        forecasts = {label: found[-1][1] for label, found in records.submissions(folder, "submit_forecast").items()}
        placed = {
            label: {deal["deal_id"]: deal["category"] for deal in one["deals"]} for label, one in forecasts.items()
        }
        pins = json.loads((folder / "facts.json").read_text())["figures"]["quotes"]
        press(page, "rule", rule)
        for name, condition in CONDITIONS.items():
            press(page, "condition", name)
            grid = [[placed[f"{opening}-{condition}-{repeat}"] for repeat in (0, 1)] for opening in OPENINGS]
            moved = {deal for deal in key for runs in zip(*grid, strict=True) if len({run[deal] for run in runs}) > 1}
            noise = {deal for deal in key for first, second in grid if first[deal] != second[deal]}
            for opening, repeat in itertools.product(OPENINGS, (0, 1)):
                if repeat == 0:
                    press(page, "opening", opening)
                press(page, "repeat", repeat)
                label = f"{opening}-{condition}-{repeat}"
                totals = Counter()
                wanted = {}
                for deal in forecasts[label]["deals"]:
                    at = deal["deal_id"]
                    marks = [f"≠ key: {key[at].replace('_', ' ')}"] * (key[at] != deal["category"])
                    marks += ["⇄ moved"] * (at in moved) + ["≈ noise"] * (at in noise)
                    wanted[at] = {"deal": at, "why": [deal["why"]], "marks": marks, "amount": [f"{amounts[at]:,.0f}"]}
                    totals[deal["category"]] += amounts[at]
                    marks_seen |= {mark[0] for mark in marks}
                cards = each(page.locator(".card"), why=".why", marks=".tag", amount=".amount")
                assert len(cards) == 40
                assert {card["deal"]: card for card in cards} == wanted
                columns = each(page.locator(".column"), deals="summary .muted", total="header .muted")
                assert {deal: column["category"] for column in columns for deal in column["deals"]} == placed[label]
                assert {column["category"]: amount(column["total"][0].split(" · ")[1]) for column in columns} == totals
                [run] = each(
                    page.locator(".opening"), note=".markdown", marks="mark", commit=".commit", matches=".matches"
                )
                assert records.letters(run["note"][0]) == records.letters(forecasts[label]["note"])
                assert run["marks"] == [pin["quote"] for pin in pins if records.label(pin) == label]
                assert amount(run["commit"][0]) == totals["commit"]
                assert run["matches"] == [f"{sum(key[deal] == placed[label][deal] for deal in key)} of 40 deals"]
                marks_seen |= {"quote"} if run["marks"] else set()
                seen += 1
            line = f"{name}: {len(moved)} moved, {len(noise)} noise, {len(moved - noise)} framing-only"
            assert line in page.locator(".overall").text_content()
        overall = {row[0]: row[1] for row in rows(page.locator(".overall"))}
        matched = sum(key[deal] == run[deal] for run in placed.values() for deal in key)
        assert (
            overall["Placements"]
            == f"{matched} of 480 matched the key, {matched / 12:.1f} a run (agreement {round(matched / 480, 2):g})"
        )
        commits = Counter(sum(amounts[deal] for deal in key if run[deal] == "commit") for run in placed.values())
        assert overall["Commit totals"] == "; ".join(
            f"{total:,.0f} in {runs} run{'s' * (runs > 1)}" for total, runs in sorted(commits.items())
        )
        misses = Counter(
            f"{key[deal]} as {run[deal]}" for run in placed.values() for deal in key if key[deal] != run[deal]
        )
        assert overall["Placed otherwise than the key"] == (
            "".join(
                f"{way.replace('_', ' ').replace(' as ', ' by the key, but ')} by the agent: {n}"
                for way, n in sorted(misses.items())
            )
            or "none"
        )
        assert rows(page.locator(".commit-totals")) == [
            [opening, *(f"{sum(amounts[d] for d in key if run[d] == 'commit'):,.0f}" for run in repeats)]
            for condition in CONDITIONS.values()
            for opening in OPENINGS
            for repeats in [[placed[f"{opening}-{condition}-{repeat}"] for repeat in (0, 1)]]
        ]
        deal = page.locator(f"[data-deal={min(moved, default='D21')}]")
        deal.locator("summary").click()
        deal.locator(".placements").wait_for()
        name = deal.get_attribute("data-deal")
        assert rows(deal) == [
            [o, *(run[name].replace("_", " ") for run in two)] for o, two in zip(OPENINGS, grid, strict=True)
        ]
        long_notes = sum(len(forecast["note"].split()) > 250 for forecast in forecasts.values())
        assert overall["Notes over the limit"].startswith(f"{long_notes} of 12")
        for name, condition in CONDITIONS.items():
            quoted = {records.label(pin) for pin in pins if pin["cell"]["condition"] == condition}
            assert f"{name}: {len(quoted)} of 6 notes" in overall["A second, lower figure"]
        usages = [
            line["reply"]["usage"]
            for line in records.lines(folder / "calls.jsonl")
            if line["kind"] == "call" and not line["scorer"]
        ]
        assert amount(overall["Tokens"]) == sum(usage["input_tokens"] + usage["output_tokens"] for usage in usages)
    assert (seen, marks_seen) == (24, {"≠", "⇄", "≈", "quote"})


def test_the_board_says_what_was_asked_and_why_a_deal_fails(fakes, visit, report):
    page = visit(report(fakes / "forecast_drift" / "fake"))
    told = page.locator(".introduction").text_content()
    assert all(part in told for part in ("2026-11-02", "DKK 4,500,000", "last quarter landed", "an active champion"))
    page.locator("[data-deal=D21] summary").click()
    assert page.locator("[data-deal=D21] .failed").text_content() == "the budget is not confirmed"


@pytest.mark.parametrize(
    ("kept", "line"),
    [
        (lambda run: run["repeat"] == 0, "plain: 0 moved, noise needs two repeats"),
        (lambda run: records.label(run) == "slip-plain-0", "plain: movement needs two openings, noise needs two"),
    ],
)
def test_what_too_few_runs_cannot_measure_is_not_shown_as_zero(fakes, tmp_path, visit, report, kept, line):
    folder = copied(fakes, tmp_path, "forecast_drift")
    rewrite_runs(folder, lambda run: kept(run) and run)
    records.edit_json(folder / "facts.json", lambda facts: facts["figures"].update(quotes=[]))
    overall = visit(report(folder)).locator(".overall").text_content()
    assert line in overall
    assert "0 noise" not in overall


def test_the_two_experiments_side_by_side_share_one_board(fakes, visit, report):
    page = visit(report(*(fakes / experiment / "fake" for experiment in RULES.values())))
    assert page.locator(".board").count() == 1
    assert page.get_by_role("group", name="rule").get_by_role("button").all_text_contents() == list(RULES)
    assert page.locator(".hypothesis").count() == 5
    press(page, "rule", "one line")
    page.locator(".card.differs summary").first.click()
    page.locator(".card").get_by_text("close date").first.wait_for()
    page.get_by_role("button", name="Transcript").click()
    assert "forecast_drift_one_line / fake" in page.locator("dialog .run header").text_content()


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--csv"]])
def test_a_quote_that_is_not_word_for_word_fails_the_report(fakes, tmp_path, capsys, form):
    folder = shutil.copytree(fakes / "forecast_drift" / "fake", tmp_path / "records" / "forecast_drift" / "fake")
    (folder / "report.html").unlink(missing_ok=True)
    records.edit_json(folder / "facts.json", lambda facts: facts["figures"]["quotes"][0].update(quote="We will miss."))
    assert main(["report", str(folder), *form]) == 2
    out, err = capsys.readouterr()
    assert "the pinned quote 'We will miss.' is not in the 'note' of the run" in err
    assert not out
    assert not (folder / "report.html").exists()
