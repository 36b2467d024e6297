"""`facts.json`: every figure that a report quotes, worked out from the records alone."""

from collections import Counter

from .call import Json
from .files import file_digest, write_json
from .registration import POST_HOC, PRE_REGISTERED, hypothesis_changes
from .run import FINISHED
from .store import Store

_JUDGED_ANEW = ("description", "registered", "reasons", "original", "deleted")


def facts_of(store: Store, judged: dict[str, Json], figures: Json) -> Json:
    """The facts as they stand. What was not judged this time is kept only if nothing that it rests on has moved."""
    runs, journal, post_hoc = store.counted(), store.journal, store.post_hoc()
    outcomes = Counter(run.outcome for run in runs)
    same_runs = store.facts.get("design") == store.now["design"] and all(
        (earlier := store.recorded.get(run.id)) and not run.differences(earlier) for run in runs
    )
    earlier_facts = store.facts if same_runs else {}
    costs = {"total": sum(journal.cost_usd.values()), **journal.cost_usd}
    copied = ("format", "experiment", "study", "mode", "fake", "model", "design", "settings")
    return {
        **{key: store.now[key] for key in copied},
        "planned": len(store.design),
        "finished": sum(outcomes[outcome] for outcome in FINISHED),
        "outcomes": dict(sorted(outcomes.items())),
        "calls": journal.kinds["call"],
        "errors": journal.kinds["error"],
        "cost_usd": {key: round(cost, 8) for key, cost in costs.items()},
        "tokens": journal.tokens,
        "post_hoc": post_hoc,
        "hypotheses": _hypotheses(store, judged, earlier_facts.get("hypotheses", {}), post_hoc),
        "figures": figures or earlier_facts.get("figures", {}),
    }


def write_study(store: Store, facts: Json) -> None:
    store.write_runs()
    store.journal.append([])  # This closes a torn last line.
    digests = {"plan": file_digest(store.folder / "plan.json"), "runs": file_digest(store.folder / "runs.jsonl")}
    records = {**digests, "calls": store.journal.digest, "lines": store.journal.lines, "edited": store.edited}
    write_json(store.folder / "facts.json", facts | {"records": records})


def standing(store: Store, name: str, judgement: Json, post_hoc: list[str]) -> Json:
    """Whether a hypothesis is as it was registered, and if not, why and what it was."""
    now = store.now["hypotheses"][name]
    registered = (store.plan or store.now)["hypotheses"].get(name)
    changes = hypothesis_changes(registered, now | {"claim": judgement.get("claim") or now["claim"]})
    read = judgement.get("read", {}).items()
    post_hoc = post_hoc + [f"in {other}: {reason}" for other, study in read for reason in study["post_hoc"]]
    return {
        "description": now["description"],
        "registered": POST_HOC if changes or post_hoc else PRE_REGISTERED,
        "reasons": changes + post_hoc,
        "original": _original(registered) if changes and registered else None,
        "deleted": False,
    }


def _hypotheses(store: Store, judged: dict[str, Json], earlier: dict[str, Json], post_hoc: list[str]) -> Json:
    entries = {}
    for name in store.now["hypotheses"]:
        judgement = judged.get(name, {})
        unchanged = name in earlier and not earlier[name]["original"] and not standing(store, name, {}, [])["reasons"]
        if not judgement and unchanged:
            judgement = {key: value for key, value in earlier[name].items() if key not in _JUDGED_ANEW}
        entries[name] = standing(store, name, judgement, post_hoc) | (judgement or {"verdict": None})
    for name, registered in store.plan.get("hypotheses", {}).items():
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
