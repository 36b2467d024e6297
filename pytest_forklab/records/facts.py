"""`facts.json`: every figure that a report quotes, worked out from the records alone."""

from collections import Counter
from collections.abc import Iterable, Mapping

from .call import Json
from .open_study import OpenStudy
from .registration import POST_HOC, PRE_REGISTERED, hypothesis_changes
from .run import FINISHED, Run

_JUDGED_ANEW = ("description", "registered", "reasons", "original", "deleted")


def facts_of(study: OpenStudy, judged: dict[str, Json], figures: Json) -> Json:
    """The facts as they stand. What was not judged this time is kept only if nothing that it rests on has moved."""
    runs, journal, post_hoc = study.counted(), study.journal, study.post_hoc()
    outcomes = Counter(run.outcome for run in runs)
    same_runs = study.facts.get("design") == study.current_plan["design"] and all(
        (earlier := study.recorded.get(run.id)) and not run.differences(earlier) for run in runs
    )
    earlier_facts = study.facts if same_runs else {}
    costs = {"total": sum(journal.cost_usd.values()), **journal.cost_usd}
    copied = ("format", "experiment", "study", "mode", "fake", "model", "design", "settings")
    return {
        **{key: study.current_plan[key] for key in copied},
        "planned": len(study.design),
        "finished": sum(outcomes[outcome] for outcome in FINISHED),
        "outcomes": dict(sorted(outcomes.items())),
        "calls": journal.kinds["call"],
        "errors": journal.kinds["error"],
        "cost_usd": {key: round(cost, 8) for key, cost in costs.items()},
        "tokens": journal.tokens,
        "endpoints": journal.endpoints,
        "models": dict(journal.models),
        "judge_models": dict(journal.judge_models),
        "causes": dict(Counter(run.cause for run in runs if run.cause)),
        "tool_errors": _tool_errors(runs),
        "without_calls": sum(run.is_finished and not run.call_ids for run in runs),
        "changed_measures": dict(study.changed_measures()),
        "post_hoc": post_hoc,
        "hypotheses": _hypotheses(study, judged, earlier_facts.get("hypotheses", {}), post_hoc),
        "figures": figures or earlier_facts.get("figures", {}),
    }


def standing(study: OpenStudy, name: str, judgement: Json, post_hoc: list[str]) -> Json:
    """Whether a hypothesis is as it was registered, and if not, why and what it was."""
    now = study.current_plan["hypotheses"][name]
    registered = (study.plan or study.current_plan)["hypotheses"].get(name)
    changes = hypothesis_changes(registered, now | {"claim": judgement.get("claim") or now["claim"]})
    measures = judgement.get("measures", {})
    post_hoc = post_hoc + _changed(study.changed_measures(), measures.get(study.name, ()))
    for name, other in judgement.get("read", {}).items():
        reasons = other["post_hoc"] + _changed(other.get("changed_measures", {}), measures.get(name, ()))
        post_hoc += [f"in {name}: {reason}" for reason in reasons]
    return {
        "description": now["description"],
        "registered": POST_HOC if changes or post_hoc else PRE_REGISTERED,
        "reasons": changes + post_hoc,
        "original": _original(registered) if changes and registered else None,
        "deleted": False,
    }


def _hypotheses(study: OpenStudy, judged: dict[str, Json], earlier: dict[str, Json], post_hoc: list[str]) -> Json:
    entries = {}
    for name in study.current_plan["hypotheses"]:
        judgement = judged.get(name, {})
        unchanged = name in earlier and not earlier[name]["original"] and not standing(study, name, {}, [])["reasons"]
        if not judgement and unchanged:
            judgement = {key: value for key, value in earlier[name].items() if key not in _JUDGED_ANEW}
        entries[name] = standing(study, name, judgement, post_hoc) | (judgement or {"verdict": None})
    for name, registered in study.plan.get("hypotheses", {}).items():
        if name not in entries:
            entries[name] = {
                "description": registered["description"],
                "registered": PRE_REGISTERED,
                "reasons": ["it was deleted after the data came in"],
                "original": _original(registered),
                "deleted": True,
                "verdict": None,
            }
    return entries


def _original(registered: Json) -> Json:
    return {key: registered[key] for key in ("claim", "source", "alpha")}


def _changed(changed: Mapping[str, int], read: Iterable[str]) -> list[str]:
    return [f"the measure {name!r} now comes out otherwise in {changed[name]} runs" for name in read if name in changed]


def _tool_errors(runs: list[Run]) -> dict[str, int]:
    errors: Counter[str] = Counter()
    for run in runs:
        for name, counts in run.tools.items():
            errors[name] += counts["errors"]
    return dict(+errors)
