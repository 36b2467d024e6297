"""What has changed since a study was registered. Both sides are shaped like `plan.json`."""

import subprocess
from pathlib import Path

from ..design import Design, run_id
from .call import Json

_SEALED = {"seal": "a sealed file", "settings": "a setting"}


def describe(design: Design) -> Json:
    cells = [{"cell": cell, "repeats": repeats} for cell, repeats in design.cells]
    looks = {"looks": design.looks} if design.looks > 1 else {}
    rows = {"rows": design.row_digests} if design.row_digests else {}
    return {"factors": design.levels, "unit": design.unit, "cells": cells, "runs": len(design), **looks, **rows}


def git_state(root: Path, records: Path) -> Json | None:
    """The commit, and whether anything but the records differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True).stdout.decode().strip()

    ignored = [f":!{records.relative_to(root).as_posix()}"] if records.is_relative_to(root) and records != root else []
    try:
        return {"commit": git("rev-parse", "HEAD"), "dirty": bool(git("status", "--porcelain", "--", ".", *ignored))}
    except (OSError, subprocess.CalledProcessError):
        return None


def study_changes(registered: Json, now: Json) -> list[str]:
    """The reasons that make every verdict post-hoc."""
    reasons = list(dict.fromkeys(plan["post_hoc"] for plan in (registered, now) if plan["post_hoc"]))
    before, after = (_repeats(plan["design"]) for plan in (registered, now))
    if before != after:
        added = before.keys() == after.keys() and all(after[cell] >= before[cell] for cell in before)
        what = "repeats were added" if added else "the design changed"
        reasons.append(f"{what}: {registered['design']['runs']} runs were registered, now {now['design']['runs']}")
    if registered["design"]["unit"] != now["design"]["unit"]:
        reasons.append(f"the unit changed from {registered['design']['unit']} to {now['design']['unit']}")
    if (looks := [plan["design"].get("looks", 1) for plan in (registered, now)])[0] != looks[1]:
        reasons.append(f"the looks changed from {looks[0]} to {looks[1]}")
    reasons += [
        f"the {key} changed from {registered[key]} to {now[key]}"
        for key in ("model", "effort", "max_tokens")
        if registered[key] != now[key]
    ]
    changed = {what: _differing(registered[key], now[key]) for key, what in _SEALED.items()}
    return reasons + [f"{what} changed: {names}" for what, names in changed.items() if names]


def same_registration(one: Json, other: Json) -> bool:
    incidental = {"registered_at": None, "git": None}
    return one | incidental == other | incidental


def same_runs(design: Json, other: Json) -> bool:
    return _repeats(design) == _repeats(other)


def _repeats(design: Json) -> dict[str, int]:
    return {run_id(entry["cell"], 0): entry["repeats"] for entry in design["cells"]}


def _differing(before: Json, after: Json) -> str:
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
