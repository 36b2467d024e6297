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


def system(definitions: str, language: str) -> str:
    """The system prompt, with the `written` or the `one_line` definitions."""
    text = TEXTS[language]
    return str(text["system"].format(definitions=text["definitions"][definitions]))


@lru_cache(maxsize=8)
def task(opening: str, given: OpenDeals) -> str:
    """The request. The opening, which comes last, is all that differs between runs."""
    text = TEXTS[given.language]
    background = ""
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
            currency=given.currency,
            background=background,
            table="\n".join([_line(Deal.model_fields), *map(row, given.deals)]),
            opening=text["openings"][opening],
        )
    )


def row(deal: Deal) -> str:
    """The deal's own columns, and nothing else, as a line of CSV."""
    return _line(_cell(value) for _, value in deal)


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
