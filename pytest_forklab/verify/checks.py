"""What can be checked of any study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from .calls import Calls
from .earlier import baseline, reused_runs
from .folder import ANSWERED, COST_SLACK, Findings, FirstDifference, Folder, Unreadable, digest, run_key, run_name
from .verdicts import check_hypothesis, respelt_claim


def check(study: Folder, *, first_only: bool = False) -> Findings:
    """With `first_only` it ends at the first difference. The checks that read all of `calls.jsonl` come last."""
    findings = Findings(first_only=first_only)
    with suppress(FirstDifference):
        with _guard(findings, "the study"):
            _ = study.facts, study.sealed, study.from_root(study.plan["verifier"] or "")
            findings.readable = True
        quick = _digests, _counts, _saved_files, _quotes, _registration, _seal, baseline, _hypotheses
        for step in (*quick, _calls, reused_runs) if findings.readable else ():
            with _guard(findings, f"the {step.__name__.replace('_', ' ').strip()}"):
                step(study, findings)
    findings.differences = list(dict.fromkeys(findings.differences))
    return findings


@contextmanager
def _guard(findings: Findings, what: str) -> Iterator[None]:
    """Whatever shape an edit left a file in, that is a difference, and the other checks go on."""
    try:
        yield
    except Unreadable as error:
        findings.differ(str(error))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        findings.differ(f"The files are not in the format, so {what} cannot be checked: {error!r}.")


def _digests(study: Folder, findings: Findings) -> None:
    stated = study.facts["records"]
    for name in ("plan.json", "runs.jsonl", "calls.jsonl"):
        found, lines = digest(study.path / name)
        if name == "calls.jsonl" and lines != stated["lines"]:
            grown = " If pytest is running or was killed, let it finish the study first." * (lines > stated["lines"])
            findings.differ(f"calls.jsonl has {lines} lines, and facts.json was written from {stated['lines']}.{grown}")
        elif found != stated[name.partition(".")[0]]:
            findings.differ(f"{name} has changed since facts.json was written.")
    if stated["edited"]:
        findings.differ("An invocation found plan.json or calls.jsonl edited outside forklab (records.edited).")
    for key in ("experiment", "mode", "fake"):
        findings.compare(f"{key!r} in facts.json", study.facts[key], study.plan[key])


def _counts(study: Folder, findings: Findings) -> None:
    facts, outcomes = study.facts, Counter(run["outcome"] for run in study.runs.values())
    findings.compare("The count of planned runs", facts["planned"], len(study.slots))
    findings.compare("The design's count of runs", facts["design"]["runs"], len(study.slots))
    findings.compare("The count of finished runs", facts["finished"], sum(outcomes[name] for name in ANSWERED))
    findings.compare("The count by outcome", {name: n for name, n in facts["outcomes"].items() if n}, dict(outcomes))


def _hypotheses(study: Folder, findings: Findings) -> None:
    for name, stated in study.facts["hypotheses"].items():
        with _guard(findings, name):
            check_hypothesis(study, name, stated, findings)


def _calls(study: Folder, findings: Findings) -> None:
    facts, calls = study.facts, Calls(study, findings)
    findings.compare("The count of calls", facts["calls"], calls.kinds["call"])
    findings.compare("The count of errors", facts["errors"], calls.kinds["error"])
    for name, count in calls.tokens.items():
        findings.compare(f"The count of {name} tokens", facts["tokens"][name], count)
    for name, cost in {"total": sum(calls.cost_usd.values()), **calls.cost_usd}.items():
        findings.compare(f"The cost {name!r}", facts["cost_usd"][name], cost, COST_SLACK)
    if facts.get("reused"):
        findings.compare("The cost of the reused calls", facts["reused"]["cost_usd"], calls.reused_cost, COST_SLACK)
    registered = study.plan["registered_at"]
    if study.plan["mode"] == "live" and calls.first_at and calls.first_at < datetime.fromisoformat(registered):
        findings.differ(
            f"The plan was registered at {registered}, after the first call at {calls.first_at.isoformat()}."
        )
    for key, run in study.runs.items():
        recorded, used = calls.of_run.get(key, {}), run["call_ids"]
        ended = calls.results.get(key)
        if ended and run["outcome"] in ANSWERED and any(ended[name] != run[name] for name in ("outcome", "measures")):
            findings.differ(f"{run_name(key)} has another result in runs.jsonl than in calls.jsonl.")
        if absent := set(run.get("step_ids", ())) - calls.steps[key]:
            findings.differ(f"calls.jsonl lacks the step {min(absent)} of {run_name(key)}.")
        if len(set(used)) < len(used):
            findings.differ(f"A call is listed twice in {run_name(key)}.")
        if lacking := [call for call in used if call not in recorded]:
            findings.differ(f"calls.jsonl lacks the call {lacking[0]} of {run_name(key)}.")
            continue
        for name, by_scorer in (("cost_usd", False), ("judge_cost_usd", True)):
            cost = sum(recorded[call].cost_usd for call in used if recorded[call].by_scorer == by_scorer)
            findings.compare(f"{name} of {run_name(key)}", run[name], cost, COST_SLACK)


def _saved_files(study: Folder, findings: Findings) -> None:
    for key, run in study.runs.items():
        for saved in run["files"].values():
            path = study.path / saved["path"]
            if not (path.resolve().is_relative_to(study.path.resolve()) and path.is_file()):
                findings.differ(f"The study lacks {saved['path']}, which {run_name(key)} saved.")
            elif digest(path)[0] != saved["sha256"]:
                findings.differ(f"{saved['path']} has changed since {run_name(key)} saved it.")


def _quotes(study: Folder, findings: Findings) -> None:
    quotes = study.facts["figures"].get("quotes")
    for pin in quotes if isinstance(quotes, list) else ():
        if isinstance(pin, dict) and "quote" in pin:
            key = run_key(pin["cell"], pin["repeat"])
            text = study.runs[key]["measures"].get(pin["measure"]) if key in study.runs else None
            if not (isinstance(text, str) and pin["quote"].strip() and pin["quote"] in text):
                findings.differ(f"The quote {pin['quote']!r} is not in {pin['measure']!r} of {run_name(key)}.")


def _registration(study: Folder, findings: Findings) -> None:
    """What facts.json calls pre-registered must be what the plan holds."""
    plan, facts = study.plan, study.facts
    if plan["mode"] != "live":
        return
    names = {name: stated.get("renamed_from") or name for name, stated in facts["hypotheses"].items()}
    for name in plan["hypotheses"].keys() - names.values():
        findings.differ(f"The registered hypothesis {name} is not listed in facts.json.")
    planned = {run_key(arm["cell"], repeat) for arm in plan["design"]["cells"] for repeat in range(arm["repeats"])}
    for name, stated in facts["hypotheses"].items():
        if stated["registered"] != "pre-registered" or stated["verdict"] is None:
            continue
        registered = plan["hypotheses"].get(names[name])
        faults = {
            "it is not in the plan": registered is None,
            "its claim or alpha is not the plan's": registered
            and (stated["claim"], stated["alpha"]) != (respelt_claim(study, registered, stated), registered["alpha"]),
            "the design is not the plan's": planned != study.slots.keys()
            or any(facts["design"].get(key) != plan["design"].get(key) for key in ("unit", "looks")),
            "the model or a setting is not the plan's": any(facts[key] != plan[key] for key in ("model", "settings")),
            "the whole study is post-hoc": facts["post_hoc"] or plan["post_hoc"],
        }
        for fault in (fault for fault, holds in faults.items() if holds):
            findings.differ(f"{name} is called pre-registered, but {fault}.")


def _seal(study: Folder, findings: Findings) -> None:
    for name, path in study.sealed.items():
        if not path.is_file():
            findings.unchecked.append(f"The sealed file {name} is not here.")
        elif digest(path)[0] != study.plan["seal"][name] and not study.declares_change(name):
            findings.differ(f"The sealed file {name} has changed since the plan, and facts.json does not say so.")
