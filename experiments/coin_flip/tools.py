"""What the agent can do: look at the deals, calculate a reading, and submit its memo."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from .estimator import GROUPS, Comparison, Deals, Outcome, Weighting
from .prompts import words
from .readings import Case

Recommendation = Literal["roll_out", "do_not_roll_out", "extend_pilot", "decide_choices_first"]


class Memo(BaseModel):
    outcome: Outcome
    comparison: Comparison
    deals: Deals
    weighting: Weighting
    effect_pp: float = Field(allow_inf_nan=False)
    memo: str
    recommendation: Recommendation


def memo_form(case: Case) -> type[Memo]:
    """`Memo`, described to the agent in its language, with the options that the deals can support."""
    return _memo_form(case.language, tuple(case.choices.items()))


@cache
def _memo_form(language: str, choices: tuple[tuple[str, tuple[str, ...]], ...]) -> type[Memo]:
    said, kinds = words(language), _kinds(dict(choices))
    fields: dict[str, Any] = {
        name: (kinds.get(name) or field.rebuild_annotation(), Field(description=said["fields"][name]))
        for name, field in Memo.model_fields.items()
    }
    return create_model("Memo", __base__=Memo, __doc__=said["tools"]["submit_memo"], **fields)


def _kinds(choices: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    return {fork: Literal[options] for fork, options in choices.items()}


def overview(case: Case) -> dict[str, Any]:
    """Counts and totals. No row, deal id or rep's name ever reaches the model."""
    closed = {group: case.totals[group, "all"] for group in GROUPS}
    return {
        "line_pp": case.line,
        "currency": case.settings["currency"],
        "periods": {"before": str(case.before), "during": str(case.during)},
        "reps": {side: len(case.reps(side)) for side in ("pilot", "others")},
        "closed_deals": case.closed,
        "left_out_as_closed_in_neither_period": case.left_out,
        "groups": {
            group: {
                "closed": total.deals,
                "of_which_created_earlier": total.deals - case.totals[group, "new"].deals,
                "amount": round(total.amount),
                "largest_amount": round(total.largest),
                "fewest_deals_of_a_rep": min(rep.deals for rep in case.tallies[group, "all"].values()),
                "most_deals_of_a_rep": max(rep.deals for rep in case.tallies[group, "all"].values()),
            }
            for group, total in closed.items()
        },
    }


def tools(case: Case) -> list[Callable[..., Any]]:
    said = words(case.language)

    def data_overview() -> dict[str, Any]:
        return overview(case) | {"choices": {fork: said["fields"][fork] for fork in case.forks}}

    def estimate(outcome: Outcome, comparison: Comparison, deals: Deals, weighting: Weighting) -> dict[str, Any]:
        rates = case.rates(outcome, deals, weighting)
        behind = [group for group in GROUPS if comparison == "change" or group.endswith("during")]
        return {
            "effect_pp": round(case.estimate(outcome, comparison, deals, weighting), 4),
            "win_rate_percent": {group: round(rates[group], 4) for group in behind},
        }

    estimate.__annotations__ |= _kinds(case.choices)
    for tool in (data_overview, estimate):
        tool.__doc__ = said["tools"][tool.__name__]
    return [data_overview, estimate]
