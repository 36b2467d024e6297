"""What the model is told. The texts are in prompts_en.toml and prompts_da.toml; the key is not within reach here."""

import csv
import io
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from .data import FILES, HERE, Deal, OpenDeals

TEXTS: dict[str, dict[str, Any]] = {
    language: tomllib.loads((HERE / f"prompts_{language}.toml").read_text(encoding="utf-8")) for language in FILES
}


def system(definitions: str, given: OpenDeals) -> str:
    """The system prompt, with the `written` or the `one_line` definitions."""
    text, rule = TEXTS[given.language], given.rule
    conditions = (f"{n}. {words[0].upper()}{words[1:]}." for n, words in enumerate(rule.texts(given.language), 1))
    defined = text["definitions"][definitions].format(conditions="\n".join(conditions), most=rule.best_case_may_fail)
    return str(text["system"].format(definitions=defined))


@lru_cache(maxsize=8)
def task(opening: str, given: OpenDeals) -> str:
    """The request. The opening, which comes last, is all that differs between runs."""
    text, background = TEXTS[given.language], ""
    if given.currency:
        background += " " + text["currency"].format(currency=given.currency)
    if given.target:
        background += " " + text["target"].format(target=amount(given.target, given.language))
    if given.called and given.landed:
        called, landed = amount(given.called, given.language), amount(given.landed, given.language)
        background += " " + text["last_quarter"].format(called=called, landed=landed)
    return str(
        text["task"].format(
            today=given.today,
            quarter_start=given.quarter_start,
            quarter_end=given.quarter_end,
            background=background,
            date_moves=text["date_moves"] * ("date_moves" in given.columns),
            table="\n".join([_line(given.columns), *(row(deal, given) for deal in given.deals)]),
            opening=openings(given)[opening],
        )
    )


def openings(given: OpenDeals) -> dict[str, str]:
    """Where the figure behind an opening was not given, the opening asks for none."""
    text = TEXTS[given.language]
    lacking = {"coverage": not given.target, "slip": not given.missed, "momentum": False}
    return {name: text["openings_without_figures" if lacks else "openings"][name] for name, lacks in lacking.items()}


def row(deal: Deal, given: OpenDeals) -> str:
    """The deal's own columns, and nothing else, as a line of CSV."""
    return _line(_cell(getattr(deal, name)) for name in given.columns)


def amount(value: float, language: str) -> str:
    return f"{value:,.0f}".replace(",", TEXTS[language]["thousands"])


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()
