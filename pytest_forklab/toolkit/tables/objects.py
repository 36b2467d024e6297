"""Rows from JSON Lines or a JSON array."""

import json
import re
from collections import Counter
from typing import Any

from .faults import Fault, unusable

_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\]])')
_LINE_END = re.compile(r"\r\n|\r|\n")  # Not splitlines(), as a JSON string may hold U+2028 as it is.


def is_json(suffix: str, text: str) -> bool:
    return suffix.lower() in (".json", ".jsonl", ".ndjson") or bool(_START.match(text))


def read_objects(suffix: str, text: str) -> tuple[str, dict[int, dict[str, Any]], list[Fault]]:
    """What a row is called ("Line" or "Item"), the objects by their number, and the faults of all others."""
    if not text.strip():
        raise unusable("The file is empty.")
    whole = _whole_file(suffix.lower(), text)
    word = "Line" if whole is None else "Item"
    objects, broken = {}, dict[bool, list[tuple[int, str]]]()
    for number, value in enumerate(_LINE_END.split(text) if whole is None else whole, 1):
        if whole is None:
            if not value.strip():
                continue
            try:
                value = _parse(value)
            except ValueError as error:
                broken.setdefault(True, []).append((number, f"Line {number} is not JSON: {_reason(error)}."))
                continue
        if isinstance(value, dict):
            objects[number] = value
        else:
            sentence = f'{word} {number} is not an object, such as {{"id": "a", "question": "..."}}.'
            broken.setdefault(False, []).append((number, sentence))
    return word, objects, [Fault("shape", rows[0][1], [number for number, _ in rows]) for rows in broken.values()]


def _whole_file(suffix: str, text: str) -> list[Any] | None:
    """The rows of a file that is one JSON value. None for JSON Lines."""
    by_line = suffix in (".jsonl", ".ndjson")
    try:
        value = _parse(text)
    except ValueError as error:
        first = text.lstrip()[:100_000].partition("\n")[0].strip()
        if first.startswith("{") and (first.endswith("}") or (suffix != ".json" and first != "{")):
            return None
        if by_line and first not in ("[", "{"):
            return None
        line = f" in line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise unusable(f"The file is not JSON{line}: {_reason(error)}.") from None
    if isinstance(value, list):
        return value
    if by_line or not isinstance(value, dict):
        return [value]
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    if len(lists) != 1:
        found = f"lists under {', '.join(map(repr, lists))}" if lists else "no list of objects"
        raise unusable(f"The file is one JSON object, with {found}. Save the rows as an array, or as .jsonl.")
    return lists.popitem()[1]


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _reason(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return str(error)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        raise ValueError(f"an object has the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} twice")
    return made


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
