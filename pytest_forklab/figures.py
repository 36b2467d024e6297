"""Which of some known effects, in percentage points, a piece of English or Danish prose shows.

Each number is read whole, and then judged by the few words on either side. Those words are looked for in a window of
fixed width, which keeps the time linear. The language decides how digits are read; words of both are understood.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from .errors import ForklabError, unknown

K = TypeVar("K")

WINDOW = 90
MARKS = {"en": (".", ","), "da": (",", ".")}  # The decimal mark, and the one between thousands.


def _words(text: str) -> str:
    """A pattern for any of these whole words. In a word, `~` stands for a space."""
    return rf"(?<![^\W\d])(?:{'|'.join(text.split()).replace('~', ' ')})(?!\w)"


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern}) ?$")


_SPELT = {
    word: value
    for names in ("zero one two three four five six seven eight nine ten", "nul ét to tre fire fem seks syv otte ni ti")
    for value, word in enumerate(names.split())
}
_NUMBER = re.compile(
    rf"[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+|\b(?:{'|'.join(_SPELT)})(?= (?:percentage|points|procentpoint))",
    re.IGNORECASE | re.ASCII,
)
_ABOUT = _words(
    r"about around roughly approximately nearly almost just only some ca\.? cirka omkring kun blot knap godt"
)
_CURRENCY = rf"[$€£¥]|{_words('kr kroner dkk usd eur gbp sek nok dollars? euros? pounds?')}\.?"
_POINTS = re.compile(
    r"[ -]?(?:(?:percentage|percent|procent|pct\.?|%)[ -]?)?(?:points?|pointe?ne|pts?|ppts?|p\.?p)(?!\w)\.?"
)
_PERCENT = re.compile(r" ?(?:%|(?:percent|per cent|procent|pct)\b)")
_NOT_POINTS = re.compile(
    rf"[^\W\d]|[ -]?(?:{_CURRENCY}|×|"
    + _words(
        "k m bn mio mia mill?ion\\w* milliard\\w* billions? thousand tusind\\w* t?kr mkr times gange fold x bps basis "
        "seconds? minutes? hours? days? weeks? months? quarters? years? sekund\\w* minut\\w* timer? dage? uger? "
        "måned(?:er)? kvartal(?:er)? år deals reps people words handler aftaler sælgere personer ord out~of ud~af"
    )
    + ")"
)
_LABELLED = _ending(
    rf"{_CURRENCY}|±|\+/[-−]|[#§]"
    rf"|{_words('p n r t z d sd se alpha α r2 r²')} ?[=<>≤≥≈]"
    rf"|{_words('p[-~]?values? p[-~]?værdi(?:en)? standard~error standard~deviation correlation korrelation')}"
    rf"(?: ?[=:<>]| {_words('of is was på er var')})?(?: {_ABOUT})?"
    rf"|{_words('section table figure version step option page week chapter afsnit tabel figur trin uge kapitel')}"
)
_DATED = _ending(_words(r"on dated since until den d\. pr\. per siden indtil"))
_JOINED = re.compile(rf" ?(?:[-–—/]|{_words('to til and og or eller')}) ?")
_PLAIN_NEXT = re.compile(
    r" ?(?:$|[^\w ]|\d)| "
    + _words(
        "a an and are as at against but by for from if in is of on once or over per so than that the to under using "
        "versus vs was when where which while with without across after before counting depending instead rather "
        "otherwise either both only because that which ellers kun fordi hvor "
        "above below clears? af afhængigt alt efter eller er for fra hvis i med men mod når og på så som til uden ved"
    )
)
_FALL_BEFORE = _ending(
    _words(
        "f[ae]lls? fallen drops? dropped declines? declined decreases? decreased loss loses? lost down lower lowers "
        "lowered reduces? reduced reduction trails? fald falder faldt faldet tab taber tabte ned nedgang tilbagegang"
    )
    + rf"(?: {_words('by of med på')})?(?: {_ABOUT})?"
)
_FALL_AFTER = re.compile(
    " ?" + _words("lower worse less behind drop fall decline decrease loss lavere dårligere mindre")
)
_DISTANCE = re.compile(
    " ?" + _words("(?:short~of|below|under|above|over|from|fra)~(?:the~)?(?:line|bar|threshold|target|grænsen|kravet|"
                  "tærsklen|linjen) short apart")
)  # fmt: skip
_NEGATED = _ending(
    rf"(?:{_words('not no never neither nor cannot ikke ingen aldrig hverken')}|n['’]t)"
    rf"(?: {_words('a an the be been by of to as reach show give find see get gain gains rise improve increase lift')}"
    rf"| {_words('effect even really en et på med op nå give vise være effekt gevinst stigning engang')}){{0,4}}"
)
_OWN = re.compile(_words("own egen eget egne"))
_GROUP_MOVED = _ending(
    _words(r"\w*groups? \w*gruppen?s? reps \w*sælgere?(?:nes?)? team control rest others resten øvrige andre")
    + r"[^,:;|()]{0,30} "
    + _words("rose rises? improved gained grew climbed went~up fell dropped steg stiger faldt falder gik~frem")
    + rf"(?: {_words('by med')})?(?: {_ABOUT})?"
)
_COMPARED = re.compile(_words("more than relative compared against versus vs beyond net mere end forhold sammenlignet"))
_RATE = r"(\d{1,3}(?:[.,]\d{1,3})?)"
_FROM_TO = re.compile(rf"\b(?:from|fra) {_RATE} ?(?:%|percent|procent|pct\.?)?(?: i?n? ?q\d)? (?:to|til) {_RATE}")
_SENTENCE_END = re.compile(r"[.!?;] |\n")
_MINUS = "-−–‐‑‒﹣－"
_SIGN = re.compile(rf"(?:[{_MINUS}+]|[+−][^\S\n]|\b(?:minus|negative|negativ|plus)[^\S\n])$", re.IGNORECASE)
_DRESSING = re.compile(r"[*_`]+")
_SPACES = re.compile(r"[^\S\n]+")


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

    `others` are figures that could be mistaken for an effect, such as the line or one group's own change.
    `decimals` is the precision at which a figure counts as an effect. A coarser one is ambiguous.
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
    figures = []
    for mention in _mentions(text, language, decimals):
        for value in mention.values:
            keys, doubt = _identify(value, mention.places, decimals, effects, decoys)
            if keys:
                span = text[mention.start : mention.end]
                figures.append(Figure(mention.start, mention.end, span, value + 0.0, keys, mention.doubt or doubt))
                break
    return figures


def _identify(
    value: float, places: int, decimals: int, effects: _Scale[K], decoys: _Scale[None]
) -> tuple[tuple[K, ...], str | None]:
    finest = max(places, decimals)
    keys, decoy = effects.near(value, finest), decoys.near(value, finest)
    if keys and decoy:
        return keys, "another figure has the same value"
    if len(keys) > 1:
        return keys, f"{len(keys)} known figures have this value"
    if decoy:
        return (), None
    if places < decimals and (coarse := effects.near(value, places)) != keys:
        return coarse, f"it is rounded to fewer decimals than {decimals}"
    if not keys and places > decimals:
        return effects.near(round(value, decimals), decimals), "its last decimals differ from the known figure's"
    return keys, None


def _mentions(text: str, language: str, decimals: int) -> Iterator[_Mention]:
    """The numbers that could be effects."""
    for match in _NUMBER.finditer(text):
        number = _read(match[0], language)
        if number is None:
            continue
        size, places, foreign = number
        start, signs = _sign(text, match.start())
        if start == match.start() and text[start - 1 : start].isalnum():
            continue
        before = _plain(text[max(0, start - WINDOW) : start])
        after = _plain(text[match.end() : match.end() + WINDOW])
        signed = start < match.start()
        points = _POINTS.match(after)
        unit = "points" if points else _unit(after, shared=not signed)
        if unit == "other" or (_LABELLED.search(before) and not (signed and points)):
            continue
        doubt = None
        if unit == "percent":
            doubt = "it is written as a percentage, not as points"
        elif unit is None and not signed:
            if _is_no_quantity(match[0], places, before, after, language):
                continue
            doubt = _bare_doubt(places < decimals, foreign, before, after)
        rest = after[points.end() :] if points else after
        if not signed and (_FALL_BEFORE.search(before) or (points and _FALL_AFTER.match(rest))):
            signs = (-1,)
        elif not signed and _DISTANCE.match(rest):
            doubt = "it may be a distance from the line"
        if len(signs) > 1:
            doubt = "the dash before it may or may not be a minus"
        if places == 0 and unit == "percent":
            continue
        doubt = doubt or _claim_doubt(size, places, before, after)
        yield _Mention(start, match.end(), tuple(sign * size for sign in signs), places, doubt)


def _plain(window: str) -> str:
    return _SPACES.sub(" ", _DRESSING.sub("", window)).lower()


def _read(token: str, language: str) -> tuple[float, int, bool] | None:
    """A number's size, its decimal places, and whether it has the other language's decimal mark."""
    if token.lower() in _SPELT:
        return None if (token.lower(), language) == ("to", "en") else (_SPELT[token.lower()], 0, False)
    point, group = MARKS[language]
    if len(token) > 24:
        return None
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:\{group}\d{{3}})+(?:\{point}\d+)?", token):
        token = token.replace(group, "")
    whole, *fractions = re.split("[.,]", token)
    if len(fractions) > 1 or (len(whole) > 1 and whole[0] == "0"):
        return None
    return float(token.replace(",", ".")), len("".join(fractions)), group in token


def _sign(text: str, digits: int) -> tuple[int, tuple[int, ...]]:
    """Where the figure starts, and the signs that it may have, the likelier first."""
    match = _SIGN.search(text, max(0, digits - 10), digits)
    if not match:
        return digits, (1,)
    start, mark = match.start(), match[0].lower()
    if mark.startswith(("+", "plus")):
        return start, (1,)
    lead = _DRESSING.sub("", text[max(0, start - 6) : start])
    if lead[-1:].isdigit() or lead.endswith(("%", "pp")):  # A range, as in 0.2-6.9.
        return digits, (1,)
    if lead[-1:].isalpha() and mark != "−":
        return (digits, (1,)) if mark == "-" and lead[-1].isupper() else (start, (1, -1))
    if mark[-1].isspace() and lead.rstrip(" ")[-1:].isdigit():  # A subtraction, as in 7.1 − 0.2.
        return start, (1, -1)
    return start, (-1,)


def _unit(after: str, *, shared: bool) -> str | None:
    """What a number is counted in. With `shared`, the first of "0.2 to 6.9 million" has the unit of the second."""
    if _POINTS.match(after):
        return "points"
    if _PERCENT.match(after):
        return "percent"
    if _NOT_POINTS.match(after):
        return "other"
    joined = _JOINED.match(after)
    if shared and joined and (partner := _NUMBER.match(after, joined.end())):
        counted = partner[0].isdigit() and joined[0].strip() in ("and", "og", "or", "eller")
        return None if counted else _unit(after[partner.end() :], shared=False)
    return None


def _is_no_quantity(token: str, places: int, before: str, after: str, language: str) -> bool:
    """Whether a number with neither sign nor unit is a date, a count, a list's numbering or a part of a name."""
    if language == "da" and "." in token and after.startswith(".") and _DATED.search(before):
        return True
    if places:
        return False
    in_prose = re.search(r"(?:[^\W\d] |[|:=~≈] ?)$", before) and not re.search(r"\d:$|\b(?:of|af) $", before)
    return not (in_prose and re.match(r" ?(?:$|[|\n]|[.,;)](?!\d))", after)) and bool(before or after)


def _bare_doubt(coarse: bool, foreign: bool, before: str, after: str) -> str | None:
    """What speaks against a number that has neither sign nor unit."""
    if coarse:
        return "it is a round number with no unit"
    if foreign:
        return "it has the other language's decimal mark and no unit, so it may be a date or a list"
    if _DATED.search(before):
        return "it may be a date"
    if not _PLAIN_NEXT.match(after):
        return "it may count the thing that is named after it"
    return None


def _claim_doubt(size: float, places: int, before: str, after: str) -> str | None:
    """What in its sentence says that a number in points is not offered as an effect."""
    before, after = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
    if _NEGATED.search(before):
        return "it is negated"
    steps = (
        abs(float(old.replace(",", ".")) - float(new.replace(",", ".")))
        for old, new in _FROM_TO.findall(f"{before}#{after}")
    )
    own = _OWN.search(re.split("[,:|(]", before)[-1]) or _GROUP_MOVED.search(before)
    if (own and not _COMPARED.search(f"{before} {after}")) or any(
        abs(step - size) < 1.1 * 10**-places for step in steps
    ):
        return "it may be one group's own change"
    return None
