"""The errors that `forklab verify --selftest` plants for the verifier to catch."""

import csv
import json
import re
from collections.abc import Callable
from pathlib import Path

from .verifier_deals import Json, rows_of, truth_of_won
from .verifier_memos import input_of, lines_of, tool_uses


def in_figures(edit: Callable[[Json], None]) -> Callable[[Path, dict[str, Path]], None]:
    def plant(study: Path, sealed: dict[str, Path]) -> None:
        facts = json.loads((study / "facts.json").read_bytes())
        edit(facts["figures"])
        (study / "facts.json").write_text(json.dumps(facts))

    return plant


@in_figures
def shift_an_effect(figures: Json) -> None:
    figures["readings"]["readings"][0]["effect"] += 0.1


@in_figures
def miscount(figures: Json) -> None:
    figures["conditions"]["lean"]["handed_back"] += 1


def strip_the_skill_memos(study: Path, sealed: dict[str, Path]) -> None:
    lines = list(lines_of(study / "calls.jsonl"))
    calls = [line for line in lines if line["kind"] == "call" and line["cell"]["condition"] == "forkfirst"]
    for use in (use for call in calls for use in tool_uses(call["reply"]) if use["name"] == "submit_memo"):
        submitted = input_of(use)
        submitted["memo"] = re.sub(r"\d", "", str(submitted.get("memo")))
        use |= {"arguments": json.dumps(submitted)} if "arguments" in use else {}
    (study / "calls.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def change_a_deal(study: Path, sealed: dict[str, Path]) -> None:
    facts, file = json.loads((study / "facts.json").read_bytes()), next(iter(sealed.values()))
    settings, (first, last) = facts["settings"], facts["figures"]["deals"]["periods"]["during"].split("..")
    rows = list(rows_of(file, settings))
    deal = next(row for row in rows if first <= row["closed"] <= last)
    deal["won"] = "no" if truth_of_won(settings)[deal["won"].lower()] else "yes"
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows([list(deal), *(row.values() for row in rows)])


PLANTS = {
    "an effect off by 0.1": shift_an_effect,
    "a count off by 1": miscount,
    "skill memos without figures": strip_the_skill_memos,
    "one changed deal outcome": change_a_deal,
}
