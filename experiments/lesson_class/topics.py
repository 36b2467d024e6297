"""Refuses a topic that is about a named person. It goes by the look of the words, since it runs before any call."""

import re
from functools import cache
from pathlib import Path

_TITLES = "Mr|Mrs|Ms|Miss|Dr|Prof|Professor|Sir|Dame|President|Senator|Minister|Chancellor|Pope|Queen|King|Prince"
_TITLED = re.compile(rf"({_TITLES})\.?")
_LIFE = r"(biography|life|career|childhood|marriage|divorce|salary|health|personality|legacy)"
_ASKED = re.compile(rf"(?i)\b(who (is|was)|{_LIFE} of|(my|our) (boss|manager|colleague|coworker|neighbou?r|ex),?) $")
_OWNED = re.compile(rf"(?i)['’]s? {_LIFE}\b")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+|['’][^\W\d_]{2,})*")


def named_person(topic: str) -> str | None:
    """The words of `topic` that look like a person's name. docs/studies/lesson-class.md says what this misses."""
    words = list(_WORD.finditer(topic))
    given, also_words, not_names = _list("given names"), _list("also words"), _list("never a surname")
    caseless = topic[1:] == topic[1:].lower()
    for index, word in enumerate(words):
        key, capital = word[0].casefold().split("-")[0], word[0][0].isupper()
        if key in not_names or (index and words[index - 1][0].casefold() in _list("before a place")):
            continue
        rest = [other for other in words[index + 1 : index + 4] if other[0] not in _list("particles")]
        after = rest[0] if rest and re.fullmatch(r"\.? [a-z ]*", topic[word.end() : rest[0].start()]) else None
        surname = after is not None and after[0].casefold() not in not_names and (after[0][0].isupper() or caseless)
        if after and surname:
            initial = len(word[0]) == 1 and capital and topic[word.end()] == "."
            capitals = capital and after[0][0].isupper()
            if key in given or (capitals and (key in also_words or initial or _TITLED.fullmatch(word[0]))):
                return topic[word.start() : after.end()]
        elif after and key in given and capital and after[0].islower() and index:
            return word[0]
        last = after if after and surname and after[0][0].isupper() else word
        asked = _ASKED.search(topic[: word.start()]) or _OWNED.match(topic, last.end())
        if (capital and not word[0].isupper() and asked) or (key in given and re.match("['’]s", topic[word.end() :])):
            return topic[word.start() : last.end()]
        if key in given and after is None and (capital or caseless):
            return word[0]
    return None


@cache
def _list(heading: str) -> frozenset[str]:
    text = Path(__file__).with_name("names.txt").read_text(encoding="utf-8")
    return frozenset(text.split(f"[{heading}]\n")[1].split("\n[")[0].casefold().split())
