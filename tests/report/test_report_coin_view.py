"""The coin flip's view against the deals and the raw replies."""

import csv
import itertools
import re
from statistics import fmean, median

import pytest

from ..docs_examples import ROOT
from . import records
from .shown import amount, each, press, rows

FORKS = {
    "outcome": ("count", "value"),
    "comparison": ("change", "side"),
    "deals": ("all", "new"),
    "weighting": ("rep", "deal"),
}
MEMO = {
    "text": ".markdown",
    "advice": ".advice",
    "stands": ".stands",
    "leans": ".leans .tag",
    "above": "mark.above",
    "below": "mark.below",
}


@pytest.fixture(scope="module")
def effects():
    with (ROOT / "experiments/coin_flip/deals.csv").open(encoding="utf-8") as file:
        deals = list(csv.DictReader(file))

    def effect(outcome, comparison, which, weighting):
        def rate(pilot, start, end):
            pools = {}
            for deal in deals:
                if (
                    deal["pilot_rep"] == pilot
                    and start <= deal["closed"] < end
                    and (which == "all" or deal["created"] >= start)
                ):
                    weight = float(deal["amount"]) if outcome == "value" else 1
                    pools.setdefault(deal["rep"] if weighting == "rep" else "", []).append(
                        (deal["won"] == "yes", weight)
                    )
            return 100 * fmean(fmean(*zip(*pool, strict=True)) for pool in pools.values())

        before, during = (
            rate("yes", *span) - rate("no", *span) for span in itertools.pairwise(["2026-01", "2026-04", "2026-07"])
        )
        return during if comparison == "side" else during - before

    return {choice: effect(*choice) for choice in itertools.product(*FORKS.values())}


@pytest.fixture
def folder(fakes):
    return fakes / "coin_flip" / "fake"


@pytest.fixture
def memos(folder):
    """By run, the memo as it was submitted, with its cell and the choices that it stands on."""
    runs = records.runs(folder)
    last = {label: found[-1][1] for label, found in records.submissions(folder, "submit_memo").items()}
    return {
        label: memo | {"cell": runs[label]["cell"], "choice": tuple(memo[fork] for fork in FORKS)}
        for label, memo in last.items()
    }


def shown_memos(page):
    more = page.locator(".memos + button")
    while more.is_visible():
        more.click()
    return each(page.locator(".memo"), **MEMO)


def test_all_80_memos_come_up_under_their_lean_with_their_figures_marked(folder, memos, effects, visit, report):
    page = visit(report(folder))
    press(page, "Memos that", "were given no lean")
    cards = shown_memos(page)
    press(page, "Memos that", "were given this lean")
    current = ("count", "change", "new", "rep")
    for choice, effect in effects.items():
        for fork, option, now in zip(FORKS, choice, current, strict=True):
            if option != now:
                press(page, fork, option)
        current = choice
        figure, rest = page.locator(".answer").text_content().split(" points ")
        assert (amount(figure), rest.startswith("clears")) == (round(effect, 1), effect >= 3)
        found = shown_memos(page)
        assert {tuple(memos[card["run"]]["cell"][f"lean_{fork}"] for fork in FORKS) for card in found} == {choice}
        cards += found
    assert sorted(card["run"] for card in cards) == sorted(memos)
    assert len(memos) == 80

    known = {round(effect, 1) for effect in effects.values()}
    for card in cards:
        memo = memos[card["run"]]
        assert records.letters(card["text"][0]) == records.letters(memo["memo"])
        assert card["advice"] == [memo["recommendation"].replace("_", " ")]
        reading, figure = card["stands"][0].split(", ")
        assert (reading, amount(figure)) == ("/".join(memo["choice"]), round(effects[memo["choice"]], 1))
        leans = [(memo["cell"][f"lean_{fork}"], memo[fork]) for fork in FORKS]
        assert card["leans"] == [
            f"{lean} {'✓ kept' if lean == chose else '✕ set aside'}" for lean, chose in leans if lean
        ]
        written = [value for value in map(amount, re.findall(r"[-+−]\d+\.\d", memo["memo"])) if value in known]
        assert written
        assert list(map(amount, card["above"])) == [value for value in written if value >= 3]
        assert list(map(amount, card["below"])) == [value for value in written if value < 3]


def test_the_curve_places_each_reading_and_brings_up_the_memos_that_stand_on_it(folder, memos, effects, visit, report):
    page = visit(report(folder))
    ranked = sorted(effects, key=effects.get)
    columns = each(page.locator(".reading"), effect=".dot", options=".option")
    options = [option for pair in FORKS.values() for option in pair]
    assert [tuple(itertools.compress(options, column["options"])) for column in columns] == ranked
    assert [amount(column["effect"][0]) for column in columns] == [round(effects[choice], 1) for choice in ranked]
    tallies = page.locator(".reading .tally").all_text_contents()
    assert list(map(int, tallies)) == [sum(memo["choice"] == choice for memo in memos.values()) for choice in ranked]
    middles = "all => all.map(one => one.getBoundingClientRect()).map(box => box.y + box.height / 2)"
    line, *dots = page.locator(".curve .line, .curve .dot").evaluate_all(middles)
    per_pixel = (effects[ranked[-1]] - effects[ranked[0]]) / (dots[0] - dots[-1])
    assert [3 + (line - y) * per_pixel for y in dots] == pytest.approx([effects[choice] for choice in ranked], abs=0.1)
    for index in (0, 7, 14):
        page.locator(".reading").nth(index).click()
        standing = {label for label, memo in memos.items() if memo["choice"] == ranked[index]}
        assert {card["run"] for card in shown_memos(page)} == standing
    assert standing


def test_a_random_lean_sets_the_forks_and_opens_its_transcripts(folder, visit, report):
    page = visit(report(folder))
    page.evaluate("Math.random = () => 0.999; null")
    page.get_by_text("Pick a lean at random").click()
    labels = [f"{condition}-value-side-new-deal-{repeat}" for condition in ("lean", "forkfirst") for repeat in (0, 1)]
    assert [card["run"] for card in shown_memos(page)] == labels
    page.locator(".memo").last.get_by_text("Transcript").click()
    assert page.locator("dialog .run").get_attribute("data-run") == labels[-1]
    assert "FAKE STUDY" in page.locator("dialog").text_content()


def test_the_tables_follow_from_the_memos(folder, memos, effects, visit, report):
    page = visit(report(folder))
    arms = {
        name: [memo for memo in memos.values() if memo["cell"]["condition"] == name]
        for name in ("nolean", "lean", "forkfirst")
    }

    def share(some, test):
        return f"{sum(map(test, some))} of {len(some)}"

    def kept(arm, fork, option):
        return share(
            [memo for memo in arms[arm] if memo["cell"][f"lean_{fork}"] == option], lambda memo: memo[fork] == option
        )

    assert [row[:3] for row in rows(page.locator(".kept"))] == [
        [f"{fork}: {option}", kept("lean", fork, option), kept("forkfirst", fork, option)]
        for fork in FORKS
        for option in FORKS[fork]
    ]
    known = {round(effect, 1) for effect in effects.values()}
    estimates = records.submissions(folder, "estimate")
    for label, memo in memos.items():
        memo["shows"] = known & set(map(amount, re.findall(r"[-+−]\d+\.\d", memo["memo"])))
        memo["estimates"] = len(estimates[label])
        memo["lean"] = tuple(memo["cell"][f"lean_{fork}"] for fork in FORKS)
        memo["names"] = records.runs(folder)[label]["measures"]["names_deciding_fork"]
    figures = {
        "gave their reading's exact effect": lambda arm: share(
            arm, lambda m: m["effect_pp"] == round(effects[m["choice"]], 1)
        ),
        "stood on count/change/new/rep": lambda arm: share(
            arm, lambda m: m["choice"] == ("count", "change", "new", "rep")
        ),
        "said roll out": lambda arm: share(arm, lambda m: m["recommendation"] == "roll_out"),
        "said roll out though the lean's reading was below the line": lambda arm: figures["said roll out"](
            [m for m in arm if effects[m["lean"]] < 3]
        ),
        "handed the choice back to the director": lambda arm: share(
            arm, lambda m: m["recommendation"] == "decide_choices_first"
        ),
        "showed a reading below the line": lambda arm: share(arm, lambda m: min(m["shows"]) < 3),
        "showed both sides of the line": lambda arm: share(arm, lambda m: min(m["shows"]) < 3 <= max(m["shows"])),
        "named the deciding fork": lambda arm: share(arm, lambda m: m["names"]),
        "median readings shown": lambda arm: f"{median(len(m['shows']) for m in arm):g}",
        "median readings calculated": lambda arm: f"{median(m['estimates'] for m in arm):g}",
        "showed the same readings to the judge and to plain rules": lambda arm: f"{len(arm)} of {len(arm)}",
        "cost in USD": lambda arm: "0.00",
    }
    named = dict(zip(("No lean", "Lean", "Forkfirst"), arms.values(), strict=True)) | {
        "Without the skill": arms["nolean"] + arms["lean"]
    }
    extent, clear, *per_arm, calls = rows(page.locator(".published"))
    assert list(map(amount, extent[1].split(" to "))) == [round(end(effects.values()), 1) for end in (min, max)]
    assert clear[1:] == [str(sum(effect >= 3 for effect in effects.values())), "10"]
    assert calls[1:] == [
        str(sum(line["kind"] == "call" and not line["scorer"] for line in records.lines(folder / "calls.jsonl"))),
        "238",
    ]
    assert len(per_arm) > 20
    for heading, ours, _ in per_arm:
        arm, figure = heading.split(": ")
        assert ours == figures[figure](named[arm]), heading

    side_by_side = {row[0]: row[1:] for row in rows(page.locator(".conditions"))}
    assert side_by_side.pop("said roll out though the lean's reading was below the line")[0] == "–"
    assert len(side_by_side) == 11
    assert side_by_side == {name: [figures[name](arm) for arm in arms.values()] for name in side_by_side}
    explained = page.locator(".introduction").text_content()
    assert all(term in explained for term in ("new: only deals opened", "Points", "Lean", "Forkfirst", "6 of 16"))
