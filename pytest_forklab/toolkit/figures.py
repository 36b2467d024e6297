"""Which of some known effects, in percentage points, a piece of English or Danish prose shows.

A number with an effect's value counts unless its unit, its table's headings or its clause says that it is something
else. A rounded one counts only if its sentence is about an effect. Words are looked for in a window of fixed width,
which keeps the time linear. The language decides how digits are read; words of both are understood.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ..errors import ForklabError, unknown
from . import figure_cues as cues
from .figure_layout import Tables, numbers_a_section
from .figure_numbers import MARKS, MINUS, NUMBER, sign_of, size_of

K = TypeVar("K")

WINDOW = 90


@dataclass(frozen=True, slots=True)
class Figure(Generic[K]):
    """A number in a text that is, or may be, one of the known effects."""

    start: int
    end: int
    text: str
    """`text[start:end]`: the number with its sign."""
    value: float
    keys: tuple[K, ...]
    """The known effects that it may be."""
    ambiguous: str | None
    """Why it cannot be counted as the one effect in `keys`, or None if it can."""


@dataclass(frozen=True, slots=True)
class _Mention:
    start: int
    end: int
    values: tuple[float, ...]
    places: int
    approximate: bool
    doubt: str | None


class _Scale(Generic[K]):
    """Named values, found by what they round to."""

    def __init__(self, named: Iterable[tuple[K, float]]) -> None:
        self._named = sorted(named, key=lambda pair: pair[1])
        self._values = [value for _, value in self._named]

    def near(self, value: float, places: int) -> tuple[K, ...]:
        reach = 0.5 * 10.0**-places + 1e-9  # Both ends count: writers round 0.25 to 0.2 and to 0.3.
        found = self._named[bisect_left(self._values, value - reach) : bisect_right(self._values, value + reach)]
        return tuple(key for key, _ in found)


def find_figures(
    text: str,
    known: Mapping[K, float],
    *,
    language: Literal["en", "da"] | str = "en",
    others: Iterable[float] = (),
    decimals: int = 1,
) -> list[Figure[K]]:
    """Every place where `text` shows one of the `known` effects, in order.

    `known` has the unrounded effects, by any key. `language` decides whether 7.100 is 7.1 or 7,100.
    `others` are figures that could be mistaken for an effect, such as the line or one group's own change.
    `decimals` is the precision at which a figure counts as an effect. A coarser one must fit one effect alone.
    """
    if language not in MARKS:
        raise unknown("language", language, MARKS)
    if type(decimals) is not int or not 0 <= decimals <= 8:
        raise ForklabError(f"decimals must be a whole number from 0 to 8, not {decimals!r}.")
    for key, value in known.items():
        if not math.isfinite(value):
            raise ForklabError(f"The known figure {key!r} is {value}, not a finite number.")
    effects = _Scale((key, float(value)) for key, value in known.items())
    decoys = _Scale((None, float(value)) for value in others if math.isfinite(value))
    figures: list[Figure[K]] = []
    exact: set[K] = set()
    # Roundings come last, since one may restate a figure that the text gives in full.
    for mention in sorted(_mentions(text, language, decimals), key=lambda mention: mention.places < decimals):
        candidates = [(value, *_identify(value, mention, decimals, effects, decoys, exact)) for value in mention.values]
        if fitting := [candidate for candidate in candidates if candidate[1]]:
            (value, keys, doubt), span = fitting[0], text[mention.start : mention.end]
            if keys != fitting[-1][1] and not span[0].isalnum():
                doubt = "the dash before it may or may not be a minus"
            elif not span[0].isalnum() and value > 0 and len(mention.values) > 1:
                span = span.lstrip(f"{MINUS} ")  # The dash was punctuation.
            doubt = mention.doubt or doubt
            figures.append(Figure(mention.end - len(span), mention.end, span, value + 0.0, keys, doubt))
            exact.update(keys if mention.places >= decimals and not doubt else ())
    return sorted(figures, key=lambda figure: figure.start)


def _identify(
    value: float, mention: _Mention, decimals: int, effects: _Scale[K], decoys: _Scale[None], exact: set[K]
) -> tuple[tuple[K, ...], str | None]:
    """The effects that `value` may be, and why it is not simply the first. The text gives `exact` in full."""
    places, finest = mention.places, max(mention.places, decimals)
    keys, decoy = effects.near(value, finest), decoys.near(value, finest)
    if places < decimals and (mention.approximate or not keys) and not decoys.near(value, 8):
        rounded = effects.near(value, places)
        keys = tuple(key for key in rounded if key in exact) or keys or rounded
        decoy = decoy if keys == effects.near(value, finest) else ()
    if keys and decoy:
        return keys, "another figure has the same value"
    if len(keys) > 1:
        return keys, f"{len(keys)} known figures have this value"
    if not (keys or decoy) and places > decimals:
        return effects.near(round(value, decimals), decimals), "its last decimals differ from the known figure's"
    return keys, None


def _mentions(text: str, language: str, decimals: int) -> Iterator[_Mention]:
    """The numbers that could be effects."""
    tables = Tables(text)
    for match in NUMBER.finditer(text):
        number = size_of(match[0], language)
        if number is None:
            continue
        size, places, foreign = number
        start, signs = sign_of(text, match.start())
        if start == match.start() and text[start - 1 : start].isalnum():
            continue
        before = _plain(text[max(0, start - WINDOW) : start])
        after = _plain(text[match.end() : match.end() + WINDOW])
        signed = start < match.start()
        points = cues.POINTS.match(after)
        unit = "points" if points else _unit(after, shared=not signed)
        if unit == "other" or (cues.LABELLED.search(before) and not (signed and points)):
            continue
        if places == 0 and unit == "percent":
            continue
        doubt, approximate = None, bool(cues.ROUNDED.search(before))
        if unit == "percent":
            doubt = _percent_doubt(before, after)
        elif unit is None and not signed:
            if _is_no_quantity(match[0], places, before, after, language) or _is_in_a_title(text, match):
                continue
            doubt = _bare_doubt(places < decimals and not approximate, foreign, before, after, language)
        unit_text = points or cues.PERCENT.match(after)
        rest = after[unit_text.end() :] if unit_text else after
        if not signed and (cues.DISTANCE.match(rest) or cues.DISTANCE_BEFORE.search(before)):
            doubt = "it may be a distance from the line or from another figure"
        elif not signed and (cues.FALL_BEFORE.search(before) or (unit_text and cues.FALL_AFTER.match(rest))):
            signs = (-1,)
        elif not signed and cues.SOMETHING_FELL.search(f"{before[-30:]} {rest[:20]}"):
            signs = (1, -1)
        if places < decimals and not (signed and points):
            doubt = doubt or _rounding_doubt(before, rest, approximate, spelt=match[0].isalpha())
        doubt = doubt or _claim_doubt(before, rest) or _heading_doubt(tables.headings(start))
        yield _Mention(start, match.end(), tuple(sign * size for sign in signs), places, approximate, doubt)


def _plain(window: str) -> str:
    return cues.SPACES.sub(" ", cues.DRESSING.sub("", window)).lower()


def _unit(after: str, *, shared: bool) -> str | None:
    """What a number is counted in. With `shared`, the first of "0.2 to 6.9 million" has the unit of the second."""
    if cues.POINTS.match(after):
        return "points"
    if cues.PERCENT.match(after):
        return "percent"
    if cues.NOT_POINTS.match(after):
        return "other"
    joined = cues.JOINED.match(after)
    if shared and joined and (partner := NUMBER.match(after, joined.end())):
        counted = partner[0].isdigit() and joined[0].strip() in ("and", "og", "or", "eller")
        unit = _unit(after[partner.end() :], shared=False)
        return None if counted and unit != "points" else unit
    return None


def _is_no_quantity(token: str, places: int, before: str, after: str, language: str) -> bool:
    """Whether a number with neither sign nor unit is a date, a count, a list's numbering or a part of a name."""
    if cues.NUMBERED.search(before):
        return True
    if language == "da" and "." in token and after.startswith(".") and cues.DATED.search(before):
        return True
    if places:
        return False
    in_prose = re.search(r"(?:[^\W\d] |[|:=~≈] ?)$", before) and not re.search(r"\d:$|\b(?:of|af) $", before)
    ends = re.match(r"(?: ?(?:[-–]|to|til) ?\d+)?(?: ?(?:$|[|\n]|[.,;)](?!\d))| (?:on|if|for|when|på|hvis) )", after)
    return not (in_prose and ends) and bool(before or after)


def _is_in_a_title(text: str, number: re.Match[str]) -> bool:
    """As in a line "4.1 Results", or in "our Playbook 2.0"."""
    before = text[max(0, number.start() - 30) : number.start()]
    return numbers_a_section(text, *number.span()) or bool(cues.PRODUCT_NAME.search(before))


def _bare_doubt(coarse: bool, foreign: bool, before: str, after: str, language: str) -> str | None:
    """What speaks against a number that has neither sign nor unit."""
    if coarse:
        return "it is a round number with no unit"
    if foreign and (language == "en" or after.startswith(".")):
        return "it has the other language's decimal mark and no unit, so it may be a date or a list"
    if cues.SET_AGAINST_A_COUNT.search(before):
        return "it is set against a number that has another unit"
    if cues.DATED.search(before) and (foreign or language == "en"):
        return "it may be a date"
    no_noun = cues.PLAIN_NEXT.match(after) or cues.VERB_NEXT.match(after) or cues.ONE_FIGURE.search(before)
    if cues.PLURAL[language].match(after) and not no_noun:
        return "it may count the thing that is named after it"
    return None


def _percent_doubt(before: str, after: str) -> str | None:
    """Writers often put a per cent sign on a difference in points. This tells that from a rate or a share."""
    before, after = cues.SENTENCE_END.split(before)[-1], cues.SENTENCE_END.split(after)[0]
    percent = cues.PERCENT.match(after)
    if percent and not cues.PLAIN_NEXT.match(after, percent.end()):
        return "it is a percentage of something else"
    if cues.RAISED.search(before) and cues.MOVED_BY.search(before):
        return None
    if cues.RATE_OF.search(before) or not cues.ABOUT_AN_EFFECT.search(f"{before} {after}"):
        return "it is written as a percentage, and its sentence is not about an effect"
    return None


def _rounding_doubt(before: str, after: str, approximate: bool, *, spelt: bool) -> str | None:
    """Round numbers are everywhere, so one needs a sentence that offers it as an effect."""
    before, after = cues.SENTENCE_END.split(before)[-1], cues.SENTENCE_END.split(after)[0]
    if cues.BOUND.search(before) and not approximate:
        return "it is a bound, and no figure"
    sentence = f"{before} {after}"
    remarks = spelt and not approximate and (not before.strip() or cues.REMARKS.match(after))
    if remarks or not (cues.ABOUT_AN_EFFECT.search(sentence) or cues.RAISED.search(sentence)):
        return "it is a round number, and its sentence is not about an effect"
    return None


def _claim_doubt(before: str, after: str) -> str | None:
    """What in its sentence says that a number is not offered as an effect."""
    before = cues.SENTENCE_END.split(before)[-1]
    if cues.INTERVAL.search(before):
        return "it may be the end of an interval"
    if cues.OWN_CHANGE.search(before) or cues.REST_CHANGED.search(before):
        return "it may be one group's own change"
    if cues.HEAD_START.search(before):
        return "it may be the gap at the start"
    if cues.IS_THE_LINE.search(before) or cues.LINE_NEXT.match(after):
        return "it may be the line"
    *other, since = cues.OTHER_MEASURE.split(cues.CLAUSE_END.split(before)[-1])
    if other and not (cues.ABOUT_AN_EFFECT.search(since) or cues.RAISED.search(since)):
        return "its clause is about another measure"
    return None


def _heading_doubt(headings: Iterable[str]) -> str | None:
    """What the headings of its table cell say against a number."""
    for heading in map(_plain, headings):
        if cues.FROM_THE_LINE.search(heading) and not heading.startswith(("effe", "lift", "gain")):
            return "its heading names a distance from the line"
        if cues.GROUP.search(heading) and not cues.COMPARED.search(heading):
            return "its heading names one group or period"
        if cues.OTHER_MEASURE.search(heading) or cues.OTHER_UNIT.search(heading):
            return "its heading names another measure"
    return None
