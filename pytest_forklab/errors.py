"""The exceptions that users meet, and the wording that their messages share."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches


class ForklabError(Exception):
    """Bad input or a broken study. The message names the cause and is meant to be shown without a traceback."""


class Unanswered(ForklabError):
    """The model gave no usable answer.

    :param outcome: `refused`, `truncated` or `no_submission`.
    :param detail: What happened, in words.
    """

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(f"{outcome}: {detail}")
        self.outcome = outcome
        self.detail = detail


class ToolError(Exception):
    """Raise it in a tool to tell the model of an expected failure, such as an order that does not exist."""


class TooFewRepeats(ForklabError):
    """No outcome of the design could make a check fail."""


class NoBaseline(ForklabError):
    """`runs.baseline` was asked for, and the study has none. A hypothesis that does so is skipped."""

    def __init__(self) -> None:
        super().__init__("There is no baseline to compare with. Name another study with --forklab-baseline.")


def unknown(kind: str, name: object, known: Iterable[object]) -> ForklabError:
    """The error for a misspelt factor, level, measure or the like, with the nearest real one."""
    choices = [f"{choice!r:.200}" for choice in known]
    nearest = get_close_matches(f"{name!r:.200}", choices, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return ForklabError(f"There is no {kind} {name!r}.{hint} Known: {listed or 'none'}.")


def usd(amount: float) -> str:
    """An amount of money, which never reads as nothing unless it is. It is first rounded as `facts.json` has it."""
    amount = round(amount, 8)
    decimals = max(4, 1 - math.floor(math.log10(amount))) if 0 < amount < 0.1 else 2
    return f"USD {amount:,.{decimals}f}"


_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` with control characters and lone surrogates spelt out, so that it stays text on a terminal or in XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
