import json
from dataclasses import replace

import pytest

from experiments.forecast_drift import data, prompts
from experiments.forecast_drift.checks import leaks
from experiments.forecast_drift.rule import categories
from pytest_forklab import Request


def request(given, *, system="", edit=str, sent_back=None):
    messages = [{"role": "user", "content": edit(prompts.task("slip", given))}]
    if sent_back:
        own = {"deals": [{"deal_id": "D01", "category": "commit"}], "note": "D01: commit, of 3,385,000"}
        messages += [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "1", "name": "submit_forecast", "input": own}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": sent_back}]},
        ]
    return Request(system=f"{prompts.system('written', given)}\n{system}", messages=messages)


@pytest.mark.parametrize(
    "leak",
    [
        data.KEY.read_text(encoding="utf-8"),
        "Commit these:\nD01\nD06",
        "Brumletofte Freight: commit",
        "The commit should come to 3,385,000.",
        "Facit er 3.385.000 kr.",
    ],
)
def test_some_of_the_key_in_either_prompt_is_found(given, leak):
    assert leaks(request(given, system=leak), given)
    assert leaks(request(given, edit=lambda task: f"{task}\n{leak}"), given)


def test_a_further_column_is_found(given):
    row = prompts.row(given.deals[0], given)
    assert leaks(request(given, edit=lambda task: task.replace(row, f"{row},C")), given)


def test_a_send_back_may_name_a_deal_but_not_its_category(given):
    assert leaks(request(given, sent_back="Missing: D03, D04."), given) == []
    assert leaks(request(given, sent_back="D03 belongs in best_case."), given) == ["D03 belongs in best_case."]


@pytest.mark.parametrize("language", ["en", "da"])
def test_an_export_with_plain_numbers_for_ids_and_categories_in_its_notes(language):
    given = data.ours(language)
    changes = ({"deal_id": str(n), "note": f"{n}: commit, says the rep", "company": "Today"} for n in range(1, 41))
    given = replace(given, deals=tuple(d.model_copy(update=c) for d, c in zip(given.deals, changes, strict=True)))
    assert leaks(request(given, sent_back="deals.3.category: Input should be 'commit' or 'pipeline'"), given) == []
    assert leaks(request(given, system=json.dumps(categories(given))), given)
