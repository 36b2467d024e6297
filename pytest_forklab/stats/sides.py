"""Each side of an estimate on its own, for `facts.json` and for the explanation of a verdict."""

from __future__ import annotations

from typing import Any

from .cells import Matched
from .checked import Check
from .layout import Layout, figure
from .term import Side
from .verdict import finite


def side_facts(matched: Matched, layout: Layout) -> list[dict[str, Any]]:
    found = []
    for side, sample in zip(matched.sides, layout.apart, strict=True):
        spec = {key: value for key, value in side.spec().items() if key not in ("missing", "bounds")}
        figures: dict[str, Any] = {
            "value": finite(figure(side, sample) / side.term.weight + 0.0),
            "hits": side.values.count(1.0) if side.term.statistic == "rate" else None,
            "scored": len(side.values) - side.values.count(None),
            "planned": len(side.values),
            "units": len(sample.scored),
            "kept": _kept(side),
            "checked": None,
        }
        if side.term.checked:
            check = Check(side)
            figures |= {"value": finite(check.value), "checked": check.facts() | {"judged": figures["value"]}}
        found.append({"selection": str(side.selection), **spec, **figures})
    return found


def win_facts(layout: Layout) -> dict[str, Any]:
    scored = layout.samples[0].scored
    return {
        "wins": scored.count(1.0),
        "ties": scored.count(0.5),
        "losses": scored.count(0.0),
        "cases": layout.paired_on,
    }


def side_notes(matched: Matched) -> list[str]:
    """What a reader must know of how the sides were formed."""
    kept = {str(side.selection): share for side in matched.sides if (share := _kept(side))}
    lines = [f"{selection} keeps {share['kept']} of {share['of']} runs." for selection, share in kept.items()]
    if len(kept) > 1:
        lines.append(
            "The verdict is about the kept runs alone: a side that drops its hard runs looks better than it is."
        )
    lines += [_agreement(side) for side in matched.sides if side.term.checked]
    if left := matched.left_out:
        lines.append(f"Left out, since a side lacks them: {left['cells']} cells with {left['runs']} runs.")
    return lines


def _agreement(side: Side) -> str:
    found = Check(side).facts()
    if not found["labels"]:
        return f"{side.selection} has no labels yet. Give some with: forklab label STUDY {side.term.measure}"
    return (
        f"In {side.selection}, the judge agrees with {found['agreement']:.0%} of {found['labels']} labels: "
        f"{found['true_yes']} right and {found['false_yes']} wrong yeses, "
        f"{found['true_no']} right and {found['false_no']} wrong noes."
    )


def _kept(side: Side) -> dict[str, int] | None:
    """How many runs `having` keeps, of those that it has kept or ruled out."""
    if not side.selection.having:
        return None
    belongs = [row.belongs for row in side.selection.rows]
    return {"kept": belongs.count(True), "of": len(belongs) - belongs.count(None)}
