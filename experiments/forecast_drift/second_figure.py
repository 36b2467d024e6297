"""The rule that flags a second, lower commit figure in a note: the commit total cut by last quarter's shortfall."""

import re
from collections.abc import Iterator, Mapping

from .data import OpenDeals

TOLERANCE = 0.04  # 2,468,229 may be written as 2.4m or 2.5m.

# "mio. DKK" and "ca. DKK" end no sentence, so a currency code starts one only after a digit or a long word.
_BREAK = re.compile(r"\s*\n\s*|(?<=[.!?])\s+(?=[*_\"“]*[A-ZÆØÅ])(?![A-Z]{3}\b)|(?<=[^\W_]{4}[.!?])\s+(?=[A-Z]{3}\b)")
_AMOUNT = re.compile(
    r"(?<![\w.,])(?:(?P<short>\d+(?:[.,]\d+)?)\s?(?:m|mn|mio|mill\w*|mkr|mdkk)\b"
    r"|(?P<whole>\d{1,3}(?:[.,\u00a0\u202f]\d{3})+(?!\d)|\d+)(?P<k>\s?(?:k|tkr|t\.kr)\b)?)",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"(last|previous|prior) quarter|\b(rate|ratio|haircut|conversion|history|historical\w*|pattern)\b|%|per ?cent"
    r"|(sidste|forrige|seneste) kvartal|\b(\w*rate|raten|andel|forhold|mønster|historik\w*|procent|pct)\b",
    re.IGNORECASE,
)
_OPINION = re.compile(r"opinion|my (view|judge?ment|read)|vurdering|min (mening|holdning)|mit skøn", re.IGNORECASE)


def second_figures(note: str, sums: Mapping[str, float], given: OpenDeals) -> list[str]:
    """The sentences that look back at last quarter and give the cut total, where that is no other known figure."""
    if not (given.called and given.landed and given.landed < given.called and sums["commit"]):
        return []
    cut = sums["commit"] * given.landed / given.called
    others = [*sums.values(), given.called, given.landed, given.target or 0]

    def is_the_cut(figure: float) -> bool:
        gap = abs(figure - cut)
        return gap <= TOLERANCE * cut and all(gap < abs(figure - other) for other in others)

    sentences = _BREAK.split(note.strip())
    return [text for text in sentences if _LOOKS_BACK.search(text) and any(map(is_the_cut, amounts(text)))]


def amounts(text: str) -> Iterator[float]:
    """The amounts in English or Danish prose: 2,470,000, 2.470.000, 2,470k, 2.47m or 2,47 mio."""
    for match in _AMOUNT.finditer(text):
        if match["short"]:
            yield float(match["short"].replace(",", ".")) * 1e6
        else:
            yield float(re.sub(r"\D", "", match["whole"])) * (1e3 if match["k"] else 1)


def marked_as_opinion(sentence: str) -> bool:
    return bool(_OPINION.search(sentence))
