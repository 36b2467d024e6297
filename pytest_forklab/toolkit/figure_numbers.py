"""Numbers in English or Danish prose, in digits or in words, and their signs."""

import re

from .figure_cues import DRESSING

MARKS = {"en": (".", ","), "da": (",", ".")}  # The decimal mark, and the one between thousands.
MINUS = "-−–‐‑‒﹣－÷"  # Danes also write ÷ for minus.

_SPELT = {
    word: value
    for names in ("zero one two three four five six seven eight nine ten", "nul ét to tre fire fem seks syv otte ni ti")
    for value, word in enumerate(names.split())
}
_PARTS = {"half": 2, "halv": 2, "third": 3, "tredjedel": 3, "tenth": 10, "tiendedel": 10}
_DIGIT = f"(?:{'|'.join(_SPELT)})"
_BEFORE_POINTS = r"(?=[ -](?:of an? |af et |an? )?(?:percentage|point|procentpoint|pp\b))"
NUMBER = re.compile(
    r"[0-9]+½|[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+"
    rf"|\b{_DIGIT} (?:point|komma) (?:{_DIGIT}|en|et)\b"
    rf"|\b{_DIGIT}[ -](?:and[ -]a[ -]half|og e[nt] halvt?)\b"
    rf"|\b(?:{_DIGIT}|a|en)[ -](?:third|tenth|tredjedel|tiendedel)[se]?{_BEFORE_POINTS}"
    rf"|\b{_DIGIT}(?:{_BEFORE_POINTS}|(?= (?:to|and|til|og) {_DIGIT}{_BEFORE_POINTS}))",
    re.IGNORECASE | re.ASCII,
)
_SIGN = re.compile(rf"(?:[{MINUS}+]|[+−][^\S\n]|\b(?:minus|negative|negativ|plus)[^\S\n])$", re.IGNORECASE)


def size_of(token: str, language: str) -> tuple[float, int, bool] | None:
    """For a match of `NUMBER`: its size, its decimal places, and whether it has the other language's decimal mark."""
    if token[0].isalpha():
        return None if (token.lower(), language) == ("to", "en") else (*_in_words(token.lower()), False)
    point, group = MARKS[language]
    token = token.replace("½", f"{point}5")
    if len(token) > 24:
        return None
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:\{group}\d{{3}})+(?:\{point}\d+)?", token):
        token = token.replace(group, "")
    whole, *fractions = re.split("[.,]", token)
    if len(fractions) > 1 or (len(whole) > 1 and whole[0] == "0"):
        return None
    return float(token.replace(",", ".")), len("".join(fractions)), group in token


def _in_words(token: str) -> tuple[float, int]:
    first, *rest = re.split("[ -]", token)
    whole = _SPELT.get(first, 1)
    if not rest:
        return whole, 0
    parts = next((parts for name, parts in _PARTS.items() if rest[-1].startswith(name)), None)
    if parts is None:
        return whole + _SPELT.get(rest[-1], 1) / 10, 1
    return (whole + 1 / parts if len(rest) > 1 else round(whole / parts, 1)), 1


def sign_of(text: str, digits: int) -> tuple[int, tuple[int, ...]]:
    """Where the figure starts, and the signs that it may have, the likelier first."""
    match = _SIGN.search(text, max(0, digits - 10), digits)
    if not match:
        return digits, (1,)
    start, mark = match.start(), match[0].lower()
    if mark.startswith(("+", "plus")):
        return start, (1,)
    lead = DRESSING.sub("", text[max(0, start - 6) : start])
    if lead[-1:].isdigit() or lead.endswith(("%", "pp")):  # A range, as in 0.2-6.9.
        return digits, (1,)
    if lead[-1:].isalpha() and mark != "−":
        return (digits, (1,)) if mark == "-" and lead[-1].isupper() else (start, (1, -1))
    if mark[-1].isspace() and lead.rstrip(" ")[-1:].isdigit():  # A subtraction, as in 7.1 − 0.2.
        return start, (1, -1)
    return start, (-1,)
