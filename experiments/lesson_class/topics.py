"""Refuses a topic that is about a named person. It goes by the look of the words, since it runs before any call."""

import re
from functools import cache
from pathlib import Path

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+|['’][^\W\d_]{2,})*")
_LIFE = "(biography|life|career|childhood|marriage|divorce|salary|personality|legacy)"
_KIN = "(boss|manager|colleague|coworker|neighbou?r|friend|ex)"
_CUE_BEFORE = re.compile(rf"(?i)\b(who (is|was)|{_LIFE} of|(my|our) {_KIN},?) $")
_CUE_AFTER = re.compile(rf"(?i)['’]s? {_LIFE}\b")


def named_person(topic: str) -> str | None:
    """The words of `topic` that look like a person's name. docs/studies/lesson-class.md says what this misses."""
    words = [word for word in _WORD.finditer(topic) if word[0] not in _list("particles")]
    no_capitals = topic[1:] == topic[1:].lower()
    for index, word in enumerate(words):
        key, before, after = word[0].casefold().split("-")[0], topic[: word.start()], words[index + 1 : index + 2]
        if key in _list("small words") or (index and words[index - 1][0].casefold() in _list("before a place")):
            continue
        # The next word, unless a comma or the like parts the two.
        last = after[0] if after and re.fullmatch(r"\.? [a-z ]*", topic[word.end() : after[0].start()]) else word
        if last[0].casefold() in _list("things"):
            continue
        if last[0].casefold() in _list("small words") or not (no_capitals or _capitalised(last[0])):
            last = word
        two_capitals = last is not word and word[0][0].isupper() and _capitalised(last[0])
        initial = len(word[0]) == 1 and topic[word.end() :].startswith(".")
        cue = _CUE_BEFORE.search(before) or _CUE_AFTER.match(topic, last.end())
        if (
            (key in _list("given names") and (_capitalised(word[0]) or no_capitals))
            or (two_capitals and (initial or key in _list("titles") | _list("given names that are also words")))
            or (two_capitals and last[0].endswith(("sen", "gaard", "ski")))
            or (cue and _capitalised(word[0]))
        ):
            return topic[word.start() : last.end()]
    return None


def _capitalised(word: str) -> bool:
    """As a name or an initial is, and an abbreviation such as VAT is not."""
    return word[0].isupper() and (len(word) == 1 or not word.isupper())


@cache
def _list(heading: str) -> frozenset[str]:
    text = Path(__file__).with_name("names.txt").read_text(encoding="utf-8")
    return frozenset(text.split(f"[{heading}]\n")[1].split("\n[")[0].casefold().split())
