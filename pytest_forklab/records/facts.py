"""`facts.json`: every figure that a report quotes, worked out from the records alone."""

from collections import Counter

from .call import Json
from .hypotheses import OriginalVerdict, hypothesis_facts, siblings
from .open_study import OpenStudy
from .run import FINISHED, Run


def facts_of(study: OpenStudy, judged: dict[str, Json], figures: Json, original: OriginalVerdict) -> Json:
    """The facts as they stand. What was not judged this time is kept only if nothing that it rests on has moved."""
    runs, journal, post_hoc = study.counted(), study.journal, study.post_hoc()
    outcomes = Counter(run.outcome for run in runs)
    same_runs = study.facts.get("design") == study.current_plan["design"] and all(
        (earlier := study.recorded.get(run.id)) and not run.differences(earlier) for run in runs
    )
    pin = {key: value for key, value in (study.facts.get("baseline") or {}).items() if key != "changes"}
    earlier_facts = study.facts if same_runs and pin == (study.baseline.pin if study.baseline else {}) else {}
    hypotheses = hypothesis_facts(study, judged, earlier_facts.get("hypotheses", {}), original)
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
        **({"held_usd": round(journal.held_usd, 8)} if journal.held_usd else {}),
        **({"estimated_calls": journal.estimated} if journal.estimated else {}),
        "tokens": journal.tokens,
        "endpoints": journal.endpoints,
        "models": dict(journal.models),
        "judge_models": dict(journal.judge_models),
        "causes": dict(Counter(run.cause for run in runs if run.cause)),
        "tool_errors": _tool_errors(runs),
        "without_calls": sum(run.is_finished and not run.call_ids for run in runs),
        "changed_measures": dict(study.changed_measures()),
        "baseline": study.baseline and study.baseline.facts(earlier_facts.get("baseline")),
        "reused": _reused(study, runs),
        "post_hoc": post_hoc,
        "hypotheses": hypotheses,
        "siblings": siblings(study, hypotheses),
        "figures": figures or earlier_facts.get("figures", {}),
    }


def _reused(study: OpenStudy, runs: list[Run]) -> Json | None:
    """What came from other studies."""
    own = (study.plan.get("study"), study.plan.get("registered_at"))
    origins = [{one[0] for one in study.journal.origins.get(run.id, ()) if one[:2] != own} for run in runs]
    names, count = ", ".join(sorted(set().union(*origins))), sum(map(bool, origins))
    return {"study": names, "runs": count, "cost_usd": round(study.journal.reused_cost, 8)} if count else None


def _tool_errors(runs: list[Run]) -> dict[str, int]:
    errors: Counter[str] = Counter()
    for run in runs:
        for name, counts in run.tools.items():
            errors[name] += counts["errors"]
    return dict(+errors)
