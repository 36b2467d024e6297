"""Pinned quotes: what is counted by reading, kept as the exact sentence of one run, with who flagged it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import ForklabError, printable, unknown
from ..records.run import Run

_MARKUP = r"[\s*_`\\|#>]"
_QUOTATION_MARKS = "\"'‘’“”„«»"
_ALIKE = {mark: f"[{marks}]" for marks in (_QUOTATION_MARKS, "-‐‑–—−") for mark in marks}


def exact_quote(quote: str, text: str) -> str:
    """The words of `text` that a judge's `quote` stands for, exactly as `text` has them.

    The two may differ in case, spacing, Markdown's marks, the style of dashes and quotation marks, and the punctuation
    around the quote. Any other difference raises ValueError, so in a `check` the reply goes back to the judge.
    """
    if any(map(str.isalnum, quote)):
        for words in (quote, quote.strip().strip(f"{_QUOTATION_MARKS}.,;:!?… ")):
            pieces = re.findall(r"[^\W_]+|\S", re.sub(_MARKUP, " ", words))
            pattern = f"{_MARKUP}*+".join(_ALIKE.get(piece) or re.escape(piece) for piece in pieces)
            # It may not start or end inside a word or a number. Scripts that have no spaces are exempt.
            start, end = (piece.isascii() and piece.isalnum() for piece in (pieces[0][0], pieces[-1][-1]))
            if found := re.search(r"(?<![^\W_])" * start + pattern + r"(?![^\W_])" * end, text, re.IGNORECASE):
                return found[0]
    raise ValueError(f"{quote!r} is not in the text. Copy one unbroken passage, word for word.")


def pinned_quotes(
    runs: Iterable[Run],
    measure: str,
    *,
    label: str,
    rule: str | None = None,
    model: str | None = None,
    person: str | PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """The flagged sentences, for a figures test to return as `quotes`.

    Each is `{cell, repeat, measure, quote, by, label}`, in the order of the runs, where `by` is `rule`, `model` or
    `person`. One that is not in its run's text word for word is an error.

    :param runs: Every run that `person` names must be among them.
    :param measure: The measure that holds each run's text.
    :param label: What the sentences show.
    :param rule: A measure in which code left a sentence, a list of them or None.
    :param model: The same, for a judge model.
    :param person: A TOML file of `run-id = "sentence"` or a list of sentences. Until it exists, nobody has flagged any.
    """
    if not (rule or model or person):
        raise ForklabError("pinned_quotes needs to know who flags: give rule=, model= or person=.")
    runs = list(runs)
    for name in filter(None, (measure, rule, model)):
        if any(run.outcome == "ok" for run in runs) and not any(name in run.measures for run in runs):
            raise unknown("measure", name, dict.fromkeys(known for run in runs for known in run.measures))
    by_person = _read(Path(person), runs) if person else {}
    quotes = []
    for run in runs:
        flags = {"rule": run.measures.get(rule or ""), "model": run.measures.get(model or "")}
        for by, flagged in (flags | {"person": by_person.get(run.id)}).items():
            for quote in _checked(flagged, run, measure, by):
                pin = {"measure": measure, "quote": quote, "by": by, "label": label}
                quotes.append({"cell": run.cell, "repeat": run.repeat, **pin})
    return quotes


def _checked(flagged: object, run: Run, measure: str, by: str) -> Iterator[str]:
    sentences: list[Any] = [] if flagged is None else flagged if isinstance(flagged, list) else [flagged]
    text = run.measures.get(measure)
    for sentence in sentences:
        if not (isinstance(sentence, str) and sentence.strip()):
            raise ForklabError(f"A {by} flagged {sentence!r} in the run {printable(run.label)}. A quote is a sentence.")
        if not (isinstance(text, str) and sentence in text):
            raise ForklabError(
                f"The quote {sentence!r}, flagged by a {by}, is not in the {measure!r} of the run"
                f" {printable(run.label)} word for word. Copy it exactly, or remove it."
            )
    return iter(dict.fromkeys(sentences))


def _read(path: Path, runs: list[Run]) -> dict[str, object]:
    """A person's sentences, by the id of their run."""
    try:
        flagged = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ForklabError(f'Cannot read {path} as UTF-8 TOML with lines of "run-id" = "sentence": {error}') from None
    ids: dict[str, list[str]] = {}
    for run in runs:
        ids.setdefault(run.label, []).append(run.id)
    for name in flagged:
        if name not in ids:
            raise ForklabError(f"{path}: {unknown('finished run', name, ids)}")
        if len(ids[name]) > 1:
            raise ForklabError(f"{path}: several runs are named {name!r}. Pin them apart, with runs.where(...).")
    return {ids[name][0]: sentences for name, sentences in flagged.items()}
