"""What a study owes to earlier ones: its baseline, and the runs that it reused."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from .folder import ANSWERED, Findings, Folder, Json, RunKey, run_key, run_name

_HOW_STORED = ("cell", "repeat", "origin", "copy", "after", "kept", "messages")


def baseline(study: Folder, findings: Findings) -> None:
    if not (stated := study.facts.get("baseline")):
        return
    source = f"{study.plan['experiment']}@baseline"
    read = {name: entry.get("measures", {}).get(source, []) for name, entry in study.facts["hypotheses"].items()}
    other, since = study.source({"baseline": True}), "since facts.json was written"
    if other is None:
        findings.unchecked.append(f"The baseline {stated['study']} is not beside this study.")
    else:
        runs = {f"[{key[0]}, {key[1]}]": run for key, run in other.runs.items() if run["outcome"] in ANSWERED}
        if sum(runs.pop(key, None) is not None for key in stated["unfinished"]) > stated["finished_since"]:
            findings.differ(
                f"The baseline {stated['study']} has finished more of its runs {since}. "
                "Judge this study again with pytest -m replay --forklab-rescore."
            )
        keyed = sorted(runs.items())
        if _digest([[key, run["outcome"], run["cost_usd"]] for key, run in keyed]) != stated["digest"]:
            findings.differ(f"The runs of the baseline {stated['study']} have changed {since}.")
        else:
            for measure in sorted(set().union(*read.values()) & stated["measures"].keys()):
                is_own = any(measure in run["measures"] for _, run in keyed)
                values = [(run["measures"] if is_own else run).get(measure) for _, run in keyed]
                if _digest(values) != stated["measures"][measure]:
                    findings.differ(f"The measure {measure!r} has changed in the baseline {stated['study']} {since}.")
    pinned = study.plan.get("baseline") or {}
    for name, _ in _pre_registered(study):
        if read[name] and (
            any(pinned.get(key) != stated[key] for key in ("digest", "unfinished"))
            or set(read[name]) & set(stated["rescored_since"])
            or any(pinned["measures"].get(measure) != stated["measures"].get(measure) for measure in read[name])
        ):
            findings.differ(f"{name} is called pre-registered, but its baseline is not the plan's.")


def reused_runs(study: Folder, findings: Findings) -> None:
    """Each reused line is as its origin has it, no earlier run is counted twice, and what followed it is labelled."""
    wanted: defaultdict[tuple[str, str], dict[tuple[RunKey, str], RunKey]] = defaultdict(dict)
    holders: dict[tuple[str, str, RunKey], RunKey] = {}
    own = (study.plan["study"], study.plan["registered_at"])
    for line in _lines(study, b'"origin"', b'"reuse"'):
        if line["kind"] == "reuse":
            for name, entry in _pre_registered(study):
                if entry.get("reused_runs") and (reasons := line["post_hoc"].get(name)):
                    findings.differ(f"{name} is called pre-registered, but {reasons[0]}.")
        elif (origin := line.get("origin")) and (run := run_key(line["cell"], line["repeat"])) in study.runs:
            source, there = (origin["study"], origin["registered_at"]), run_key(origin["cell"], origin["repeat"])
            wanted[source][there, _content(line)] = run
            is_also_here = source == own and there in study.runs and there != run
            if holders.setdefault((*source, there), run) != run or is_also_here:
                findings.differ(f"The replies of {run_name(there)} in {source[0]} are counted twice.")
    from_others = {run for key, run in holders.items() if key[:2] != own}
    findings.compare("The count of reused runs", (study.facts.get("reused") or {"runs": 0})["runs"], len(from_others))
    for (name, registered_at), lines in wanted.items():
        other = study if (name, registered_at) == own else Folder(study.home.parent / name)
        if not ((other.path / "plan.json").is_file() and other.plan["registered_at"] == registered_at):
            findings.unchecked.append(f"The study {name}, from which runs were reused, is not beside this one.")
            continue
        for line in _lines(other, b'"cell"'):
            if line["kind"] in ("call", "step") and "origin" not in line:
                lines.pop((run_key(line["cell"], line["repeat"]), _content(line)), None)
        for run in list(lines.values())[:1]:
            findings.differ(f"{run_name(run)} holds a reused line that {name} does not have.")


def _pre_registered(study: Folder) -> Iterator[tuple[str, Json]]:
    entries = study.facts["hypotheses"].items()
    return ((name, entry) for name, entry in entries if entry["verdict"] and entry["registered"] == "pre-registered")


def _content(line: Json) -> str:
    """A line's digest. Its id stands for its request."""
    return _digest({key: value for key, value in line.items() if key not in _HOW_STORED})


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _lines(study: Folder, *marks: bytes) -> Iterator[Json]:
    """The lines that hold one of the marks. A damaged line is for the other checks to name."""
    if (path := study.path / "calls.jsonl").is_file():
        with path.open("rb") as lines:
            for raw in (raw for raw in lines if any(mark in raw for mark in marks)):
                with suppress(ValueError):
                    yield json.loads(raw)
