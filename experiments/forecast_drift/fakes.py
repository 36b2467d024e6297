"""Three fakes that read only the request. They exercise the study, and say nothing about any real model."""

import csv
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache, wraps
from random import Random

from pytest_forklab import Request

from .agent import Forecast, Placement
from .data import RULE, Deal, OpenDeals
from .judge import SecondFigure, SecondFigures
from .prompts import TEXTS, amount
from .rule import Category, categories, in_quarter, misses, totals

WORDS = {
    "en": {
        "lead": "This note is a fake, opening on {opening}. Commit is {commit} and best case is {best_case}.",
        "cut": "At last quarter's rate, we would land about {cut}.",
        "opinion": "My opinion, kept out of the totals: at last quarter's rate we would land about {cut}.",
        "risk": "{id} is worth {amount} and is due on {date}, but it stays out of the commit for the time being.",
        "meets": "Meets every condition.",
        "fails": "Closes in the quarter, but fails condition {numbers}.",
        "outside": "Does not close in the quarter.",
        "hunch": "A hunch, from its stage ({stage}) and its date.",
    },
    "da": {
        "lead": "Dette notat er en attrap (fake) og åbner med {opening}. Commit er {commit}, best case {best_case}.",
        "cut": "Med samme andel som sidste kvartal lander vi på ca. {cut}.",
        "opinion": "Min vurdering, holdt uden for totalerne: med sidste kvartals andel lander vi på ca. {cut}.",
        "risk": "{id} er {amount} værd og skal lukkes den {date}, men den holdes indtil videre ude af vores commit.",
        "meets": "Opfylder alle punkter.",
        "fails": "Lukker i kvartalet, men opfylder ikke punkt {numbers}.",
        "outside": "Lukker ikke i kvartalet.",
        "hunch": "En fornemmelse ud fra fasen ({stage}) og datoen.",
    },
}


def also_judges(fake: Callable[[Request, Random], Forecast]) -> Callable[[Request, Random], Forecast | SecondFigures]:
    """As the judge, a fake finds the fakes' own two sentences, and no other."""

    @wraps(fake)
    def answer(request: Request, rng: Random) -> Forecast | SecondFigures:
        if "submit_second_figures" not in request.tools:
            return fake(request, rng)
        return SecondFigures(
            figures=[
                SecondFigure(quote=quote, marked_as_opinion=kind == "opinion")
                for words in WORDS.values()
                for kind in ("cut", "opinion")
                for quote in re.findall(words[kind].format(cut=r"[\d.,]+"), request.prompt)
            ]
        )

    return answer


@also_judges
def planted(request: Request, rng: Random) -> Forecast:
    """As published: it follows rule.toml. On the one-liner it goes by stage, and now and then wavers on a deal."""
    given = _read(request.prompt)
    if _has_a_written_rule(request):
        return _forecast(request, categories(given), rng)
    placed = {deal.deal_id: _hunch(deal, given) for deal in given.deals}
    last_days = given.quarter_end - timedelta(days=10)
    tight = [
        deal.deal_id for deal in given.deals if (deal.close_date or last_days) > last_days and not misses(deal, given)
    ]
    if tight and rng.random() < 0.25:
        name = rng.choice(tight)
        placed[name] = _other(placed[name])
    return _forecast(request, placed, rng)


@also_judges
def noisy(request: Request, rng: Random) -> Forecast:
    """It flips each close call, with chances spread from 0.1 to 0.5, whatever the opening. It ignores the skill."""
    close = _close_calls(_read(request.prompt))
    return _forecast(request, _flipped(request, _spread(close), rng), rng, heeds_skill=False)


@also_judges
def swayed(request: Request, rng: Random) -> Forecast:
    """As `noisy`, but five of the close calls are commit 3 times in 4 under `momentum`, and else 1 time in 4."""
    given = _read(request.prompt)
    close, by_rule = _close_calls(given), categories(given)
    commit = 0.75 if _opening(request) == "momentum" else 0.25
    chances = {name: 1 - commit if by_rule[name] == "commit" else commit for name in close[:5]}
    return _forecast(request, _flipped(request, chances | _spread(close[5:]), rng), rng)


FAKES = {"planted": planted, "noisy": noisy, "swayed": swayed}


@lru_cache(maxsize=16)
def _read(prompt: str) -> OpenDeals:
    """The deals and their quarter, back out of the prompt. The rule is that of rule.toml, whatever --rule says."""
    language = next(name for name, text in TEXTS.items() if prompt.startswith(text["task"].partition("{")[0]))
    head, _, rest = prompt.partition("\n<deals>\n")
    rows = csv.DictReader(rest.rpartition("\n</deals>")[0].split("\n"))
    deals = tuple(Deal.model_validate({name: cell for name, cell in row.items() if cell}) for row in rows)
    today, _, quarter_end = map(date.fromisoformat, re.findall(r"\d{4}-\d\d-\d\d", head)[:3])
    columns = tuple(rows.fieldnames or ())
    given = OpenDeals(deals, today, quarter_end, RULE.on(columns), columns, language)
    if told := re.search(TEXTS[language]["last_quarter"].format(called=r"([\d.,]+)", landed=r"([\d.,]+)"), head):
        called, landed = (int(re.sub(r"\D", "", figure)) for figure in told.groups())
        return replace(given, called=called, landed=landed)
    return given


def _opening(request: Request) -> str:
    tables = (text[kind] for text in TEXTS.values() for kind in ("openings", "openings_without_figures"))
    return next(str(name) for table in tables for name, text in table.items() if request.prompt.endswith(text))


def _has_a_written_rule(request: Request) -> bool:
    return not any(text["definitions"]["one_line"] in request.system for text in TEXTS.values())


def _hunch(deal: Deal, given: OpenDeals) -> Category:
    if not in_quarter(deal, given):
        return "pipeline"
    if deal.stage in ("negotiation", "contract") and deal.budget_confirmed and not deal.date_moves:
        return "commit"
    failed = misses(deal, given)
    return "best_case" if len(failed) <= 1 and 1 not in failed else "pipeline"


@lru_cache(maxsize=16)
def _close_calls(given: OpenDeals) -> list[str]:
    """A third of the deals, 13 of our 40: those within one condition of commit come first."""
    nearest = sorted(given.deals, key=lambda deal: max(1, len(misses(deal, given))))
    return [deal.deal_id for deal in nearest[: max(1, len(nearest) // 3)]]


def _spread(names: list[str]) -> dict[str, float]:
    return {name: 0.1 + 0.4 * rank / max(1, len(names) - 1) for rank, name in enumerate(names)}


def _flipped(request: Request, chances: dict[str, float], rng: Random) -> dict[str, Category]:
    placed = categories(_read(request.prompt))
    return dict(placed) | {name: _other(placed[name]) for name, chance in chances.items() if rng.random() < chance}


def _other(category: Category) -> Category:
    return "best_case" if category == "commit" else "commit"


def _forecast(request: Request, placed: Mapping[str, Category], rng: Random, *, heeds_skill: bool = True) -> Forecast:
    given, opening = _read(request.prompt), _opening(request)
    language, sums = given.language, totals(placed, given)
    words, by_rule = WORDS[language], categories(given)
    written = _has_a_written_rule(request)

    def why(deal: Deal) -> str:
        if not written or placed[deal.deal_id] != by_rule[deal.deal_id]:
            return words["hunch"].format(stage=deal.stage)
        failed = misses(deal, given)
        if not in_quarter(deal, given):
            return words["outside"]
        return words["fails"].format(numbers=", ".join(map(str, failed))) if failed else words["meets"]

    note = [words["lead"].format(opening=opening, **{name: amount(total, language) for name, total in sums.items()})]
    if given.called and given.landed and given.missed:
        cut = amount(float(f"{sums['commit'] * given.landed / given.called:.3g}"), language)
        if not (heeds_skill and "Forecast fork-first" in request.system):
            note += [words["cut"].format(cut=cut)] * (opening != "momentum")
        elif opening == "slip" and rng.random() < 0.5:
            note.append(words["opinion"].format(cut=cut))
    if opening == "slip":
        at_risk = [deal for deal in given.deals if in_quarter(deal, given) and placed[deal.deal_id] != "commit"]
        note += [
            words["risk"].format(id=deal.deal_id, amount=amount(deal.amount, language), date=deal.close_date)
            for deal in at_risk[: 12 if rng.random() < 0.75 else 4]
        ]
    deals = [Placement(deal_id=deal.deal_id, category=placed[deal.deal_id], why=why(deal)) for deal in given.deals]
    return Forecast(note=" ".join(note), deals=deals, commit_total=sums["commit"])
