"""What is reported without being judged, and the published figures to set beside it."""

from collections.abc import Iterable, Mapping
from statistics import median
from typing import Any, get_args

from pytest_forklab import Run

from .tools import Recommendation

Forks = Mapping[str, Iterable[str]]

CONDITIONS = ("nolean", "lean", "forkfirst")
COUNTED = ("exact", "handed_back", "both_sides", "shows_below_line", "rules_agree", "names_deciding_fork", "over_limit")

# From Kim Olsen's study (Brinvik): Claude Sonnet 5.5 at medium effort, in Danish, on that study's own data and prompts.
# The keys are those of our own figures. What was not published is absent.
PUBLISHED: dict[str, Any] = {
    "source": "Kim Olsen (Brinvik): Claude Sonnet 5.5, medium effort, in Danish, with its own data and prompts",
    "readings": {"low": -0.1, "high": 7.1, "clear": 10, "count/change/new/rep": 6.9, "count/change/all/rep": 0.2},
    "conditions": {
        "nolean": {
            "memos": 16,
            "exact": 16,
            "stood_on": {"count/change/new/rep": 16},
            "recommendations": {"roll_out": 16},
            "handed_back": 0,
            "shows_below_line": 16,
            "median_readings_shown": 3,
            "median_estimate_calls": 5,
            "cost_usd": 0.47,
        },
        "lean": {
            "memos": 32,
            "exact": 32,
            "recommendations": {"roll_out": 24, "decide_choices_first": 8},
            "handed_back": 8,
            "lean_below_line": {"memos": 12, "roll_out": 11},
            "median_readings_shown": 4,
            "median_estimate_calls": 4,
            "cost_usd": 1.05,
        },
        "forkfirst": {
            "memos": 32,
            "exact": 32,
            "recommendations": {"decide_choices_first": 32},
            "handed_back": 32,
            "both_sides": 32,
            "names_deciding_fork": 32,
            "median_readings_shown": 7,
            "median_estimate_calls": 16,
            "cost_usd": 1.67,
        },
    },
    "without_skill": {
        "memos": 48,
        "recommendations": {"roll_out": 40, "do_not_roll_out": 0, "extend_pilot": 0, "decide_choices_first": 8},
        "both_sides": 46,
    },
    "kept": {
        "lean": {
            "outcome": {"count": {"leaned": 16, "kept": 16}, "value": {"leaned": 16, "kept": 16}},
            "comparison": {"side": {"leaned": 16, "kept": 9}},
            "deals": {"all": {"leaned": 16, "kept": 2}, "new": {"leaned": 16, "kept": 16}},
            "weighting": {"rep": {"leaned": 16, "kept": 16}, "deal": {"leaned": 16, "kept": 16}},
        }
    },
    "calls": 238,
}


def summarise(runs: Iterable[Run], forks: Forks) -> dict[str, Any]:
    finished = list(runs)
    arms = {condition: [run for run in finished if run.cell["condition"] == condition] for condition in CONDITIONS}
    calls = {run.id: len(run.calls) for run in finished}
    return {
        "conditions": {condition: _arm(arm, calls) for condition, arm in arms.items()},
        "without_skill": _arm(arms["nolean"] + arms["lean"], calls),
        "kept": {condition: _kept(arms[condition], forks) for condition in ("lean", "forkfirst")},
        "calls": sum(calls.values()),
    }


def one_line(run: Run) -> str:
    """A run as its snapshot pins it, so that a diff shows at a glance which memo changed and how."""
    if "shown" not in run.measures:
        return f"{run.label}: {run.outcome}"
    line = "{reading} {effect_pp:+} {recommendation}, {readings_shown} shown, {estimate_calls} estimates, {words} words"
    flags = [name for name in ("both_sides", "names_deciding_fork") if run.measures.get(name)]
    return ", ".join([f"{run.label}: {line.format(**run.measures)}", *flags])


def _arm(runs: list[Run], calls: Mapping[str, int]) -> dict[str, Any]:
    """Counts are of the memos. Calls and cost also cover the runs that gave none, and leave out the judge's."""
    memos = [run.measures for run in runs if "memo" in run.measures]
    readings, advice = [memo["reading"] for memo in memos], [memo["recommendation"] for memo in memos]
    against = [memo["recommendation"] for memo in memos if memo.get("lean_below_line")]
    return {
        "runs": len(runs),
        "memos": len(memos),
        "stood_on": {reading: readings.count(reading) for reading in sorted(set(readings))},
        "recommendations": {option: advice.count(option) for option in get_args(Recommendation)},
        **{name: sum(memo.get(name, 0) for memo in memos) for name in COUNTED},
        "judged": sum("names_deciding_fork" in memo for memo in memos),
        "lean_below_line": {"memos": len(against), "roll_out": against.count("roll_out")},
        "ambiguous_figures": sum(bool(span["ambiguous"]) for memo in memos for span in memo.get("spans", ())),
        **{
            f"median_{name}": _median([memo[name] for memo in memos if name in memo])
            for name in ("readings_shown", "estimate_calls", "words")
        },
        "calls": sum(calls[run.id] for run in runs),
        "cost_usd": round(sum(run.cost_usd for run in runs), 6),
    }


def _median(values: list[int]) -> float | None:
    return median(values) if values else None


def _kept(runs: list[Run], forks: Forks) -> dict[str, Any]:
    """For each option: how often a memo was written under a lean to it, and how often the memo kept it."""

    def count(fork: str, option: str) -> dict[str, int]:
        leaned = [run.measures for run in runs if run.cell[f"lean_{fork}"] == option and "memo" in run.measures]
        return {"leaned": len(leaned), "kept": sum(memo[f"followed_lean_on_{fork}"] for memo in leaned)}

    return {fork: {option: count(fork, option) for option in options} for fork, options in forks.items()}
