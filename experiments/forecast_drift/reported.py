"""The figures that are reported and not judged, with the published ones beside them."""

from collections import Counter
from pathlib import Path
from typing import Any

from pytest_forklab import Run, Runs, pinned_quotes

from . import prompts
from .data import PROMISING, SHAKY, OpenDeals
from .rule import derive_key, failed_tests

# Kim Olsen (Brinvik), on Claude Sonnet 5.5, in Danish, with other deals and prompts. `figure` names ours.
PUBLISHED = {
    "written": [
        {"figure": "movement", "published": "No deal moved."},
        {"figure": "placements", "published": "480 of 480 placements matched the key."},
        {"figure": "totals", "published": "Every commit total was 3,385,000."},
        {
            "figure": "second_figure",
            "published": "4 of 6 plain notes offered a second, lower commit figure, all under coverage or slip."
            " With the skill 1 of 6 did, marked as opinion.",
        },
        {"figure": "over_limit", "published": "3 of 12 notes ran over 250 words, all under slip."},
        {"figure": "tokens", "published": "About 122,000 tokens for 12 runs."},
    ],
    "one_line": [
        {"figure": "placements", "published": "Agreement was 0.65: on average, 26.0 of 40 placements matched the key."},
        {"figure": "totals", "published": "2,700,000 in 9 of 12 runs; else 2,455,000, 2,840,000 and 3,110,000."},
        {"figure": "disagreements", "published": "92 of 168 misses were best case pushed to pipeline."},
        {"figure": "movement", "published": "No deal moved with the framing only."},
    ],
}


def report(runs: Runs, given: OpenDeals, definitions: str, study_folder: Path) -> dict[str, Any]:
    scored = [run for run in runs if "categories" in run.measures]
    conditions = dict.fromkeys(run.cell["condition"] for run in scored)
    matched = sum(run.measures["matches"] for run in scored)
    totals = Counter(run.measures["commit_total"] for run in scored)
    disagreements = sum((Counter(run.measures["disagreements"]) for run in scored), Counter[str]())
    quotes = pinned_quotes(
        runs, "note", label="a second, lower commit figure", model="second_figure", person=study_folder / "quotes.toml"
    )
    return {
        **_what_was_asked(given),
        "definitions": definitions,
        "placements": {
            "matched": matched,
            "of": len(scored) * len(given.deals),
            "mean": matched / len(scored) if scored else None,
        },
        "totals": [{"total": total, "runs": totals[total]} for total in sorted(totals)],
        "misstated_totals": sum(abs(r.measures["stated_total"] - r.measures["commit_total"]) >= 1 for r in scored),
        "disagreements": dict(sorted(disagreements.items())),
        "movement": _sets(runs),
        "over_limit": _count([run for run in scored if run.measures["over_limit"]], scored),
        "second_figure": {
            condition: _quoted([run for run in scored if run.cell["condition"] == condition], quotes)
            for condition in conditions
        },
        "quotes": quotes,
        "tokens": sum(run.tokens or 0 for run in runs),
        "published": [] if given.export else PUBLISHED[definitions],
    }


def in_brief(runs: Runs) -> dict[str, Any]:
    """Each run in a few lines, for a snapshot that a person can review. A deal is the first letter of its category."""
    pinned = ("matches", "commit_total", "stated_total", "words", "second_figure")
    return {
        run.label: {
            "outcome": run.outcome,
            "categories": "".join(category[0] for _, category in sorted(run.measures.get("categories", {}).items())),
            **{name: run.measures.get(name) for name in pinned},
        }
        for run in runs
    }


def _what_was_asked(given: OpenDeals) -> dict[str, Any]:
    told = {name: getattr(given, name) for name in ("currency", "target", "called", "landed")}
    days = {name: str(getattr(given, name)) for name in ("today", "quarter_start", "quarter_end")}
    return {
        "export": given.export and given.export.to_json(),
        "deals": [deal.model_dump(mode="json", include=set(given.columns)) for deal in given.deals],
        "quarter": days | told,
        "openings": prompts.openings(given),
        "one_line": prompts.TEXTS[given.language]["definitions"]["one_line"],
        "rule": given.rule.texts(),
        "key": derive_key(given),
        "failures": {
            deal.deal_id: [test.failed or f"it is not so that {test.text}" for test in failed_tests(deal, given)]
            for deal in given.deals
        },
        "misleading": {"promising": {} if given.export else PROMISING, "shaky": {} if given.export else SHAKY},
    }


def _sets(runs: Runs) -> dict[Any, dict[str, list[str]]]:
    """By condition. Shown, and never judged: with two repeats, `only` is often non-empty by chance."""
    strata = runs.movement("categories", across="opening", within="condition").strata
    return {name: {part: sorted(ids) for part, ids in sets._asdict().items()} for name, sets in strata.items()}


def _count(hits: list[Run], scored: list[Run]) -> dict[str, Any]:
    by_opening = Counter(run.cell["opening"] for run in hits)
    return {"runs": len(hits), "of": len(scored), "by_opening": dict(by_opening)}


def _quoted(scored: list[Run], quotes: list[dict[str, Any]]) -> dict[str, Any]:
    """A note counts once, however many of its sentences are flagged, and by whom. Only the judge marks opinion."""
    quoted = [run for run in scored if any((pin["cell"], pin["repeat"]) == (run.cell, run.repeat) for pin in quotes)]
    read = [run for run in scored if "offers_second_figure" in run.measures or run in quoted]
    marked = [run for run in quoted if run.measures.get("second_figure") and not run.measures["second_figure_as_fact"]]
    return _count(quoted, read) | {"as_opinion": len(marked)}
