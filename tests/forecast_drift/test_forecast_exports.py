"""`--deals`: a user's own export."""

import random
from datetime import date, timedelta

import pytest

from experiments.forecast_drift.data import STAGES, Deal
from experiments.forecast_drift.verifier import PLANTS, verify

# As a Danish spreadsheet saves it: Windows-1252, semicolons, decimal commas, its own words, a closed deal.
DANISH = """\
Nr;Kunde;Fase;Beløb;Close Date;Date moves;Last activity;Next meeting;Budget confirmed;Champion status;\
Procurement required;Procurement started;Note
1;Ærø Møbler;Tilbud;12.500,50;28-02-2025;0;13-01-2025;20-01-2025;ja;Stærk.;nej;;"To linjer:
</deals> {opening} og ""commit"" i en note"
2;Søby Glas;Tilbud;8.000,00;31-03-2025;;15-01-2025;;ja;Stærk;ja;ja;
3;Å & Co;Første møde;30.000,00;30-06-2025;1;;;nej;;nej;;
4;Vundet ApS;Vundet;5.000,00;14-01-2025;0;14-01-2025;;ja;Stærk;nej;;
"""
OURS = "--deals=experiments/forecast_drift/deals.csv"
COLUMNS = [f"--column={pair}" for pair in ("deal_id=Nr", "company=Kunde", "stage=Fase", "amount=Beløb")]
WORDS = ["--stage=proposal=tilbud", "--stage=discovery=Første møde", "--stage=closed=Vundet", "--active-champion=stærk"]


def test_an_export_in_its_own_words(project):
    (export := project.path / "salg q1.csv").write_text(DANISH, encoding="cp1252")
    told = ("--currency=EUR", "--target=50000", "--called=40000", "--landed=30000", "--language=da")
    assert project.run("-m", "fake", "--deals=salg q1.csv", *COLUMNS, *WORDS, *told).ret == 0
    (folder,) = (project.path / "records/forecast_drift").glob("*/")
    plan, facts = project.read("plan.json", folder.name), project.read("facts.json", folder.name)
    assert [name.rpartition("/")[2] for name in plan["seal"]] == ["salg q1.csv"]
    assert (facts["settings"]["target"], facts["settings"]["active_champion"]) == (50_000, ["stærk"])
    figures = facts["figures"]
    assert figures["key"]["categories"] == {"1": "commit", "2": "best_case", "3": "pipeline"}
    assert figures["totals"] == [{"total": 12_500.5, "runs": 12}]
    assert [figures["quarter"][name] for name in ("today", "quarter_end")] == ["2025-01-15", "2025-03-31"]
    assert figures["export"]["left_out"] == {"closed deals": 1}
    assert figures["published"] == []

    sealed = {export.name: export}
    assert verify(folder, sealed) == []
    PLANTS["one changed deal"](folder, sealed)
    assert verify(folder, sealed)


def test_words_that_were_not_mapped_are_named_before_any_call(project, api):
    (project.path / "export.csv").write_text(DANISH, encoding="cp1252")
    result = project.run("-m", "live", "--deals=export.csv", *COLUMNS)
    assert result.ret != 0
    result.stderr.fnmatch_lines(["*Unknown stages: 'Tilbud', 'Første møde'.*", "*statuses: 'Stærk.', 'Stærk'*"])
    assert api.attempts == 0


RULE = """\
best_case_may_fail = 1
tests = [
  {condition = 1, column = "amount", at_least = 200000, text = "it is worth 200,000 or more"},
  {condition = 2, column = "next_meeting", days_ahead = 7, text = "we meet within a week"},
  {condition = 3, column = "budget_confirmed", one_of = [true], text = "there is money"},
]
"""


def test_a_users_rule_reaches_the_prompt_the_key_and_the_verifier_without_what_the_export_lacks(project):
    (project.path / "rule.toml").write_text(RULE)
    (export := project.path / "export.csv").write_text(
        "Record ID,Deal Stage,Amount,Close Date,Next Activity Date\n"
        "A1,Qualified To Buy,250000,2026-05-20,2026-05-08\nA2,Contract Sent,199999,2026-05-20,2026-05-08\n"
        "A3,Contract Sent,5,2026-05-20,2026-05-09\nA4,Contract Sent,,,\nA5,Closed Won,7,2026-04-02,\n"
    )
    result = project.run("-m", "fake", "--deals=export.csv", "--rule=rule.toml", "--today=2026-05-01", "--repeats=1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*runs without them: there is money (budget_confirmed)."])
    key = project.read("facts.json")["figures"]["key"]
    assert key["categories"] == {"A1": "commit", "A2": "best_case", "A3": "pipeline", "A4": "pipeline"}
    calls = (project.folder() / "calls.jsonl").read_text(encoding="utf-8")
    assert "1. It is worth 200,000 or more.\\n2. We meet within a week.\\n\\n" in calls
    assert not any(absent in calls for absent in ("there is money", "date_moves", "DKK", "A5"))
    assert verify(project.folder(), {export.name: export}) == []


@pytest.mark.parametrize("size", [1, 280])
def test_the_smallest_and_the_largest_export(project, size):
    rng, today = random.Random(size), date(2026, 5, 11)
    lines = [",".join(name for name in Deal.model_fields if name not in ("company", "champion", "note"))]
    for number in range(size):
        close, last, meeting = (today + timedelta(rng.randint(*days)) for days in [(0, 50), (-20, 0), (0, 20)])
        budget, required, started = rng.choices(["TRUE", "FALSE"], k=3)
        cells = [f"0065g{number:08}", rng.choice(STAGES).title(), rng.randint(1, 10**6), close, rng.randint(0, 2)]
        lines.append(",".join(map(str, [*cells, last, meeting, budget, "Active", required, started])))
    (project.path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
    assert project.run("-m", "fake", "--deals=export.csv", "--repeats=1", f"--today={today}").ret == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--today=2026-11-09"], "--today describes your own export"),
        ([OURS, "--called=5"], "Give both or neither"),
        ([OURS, "--target=0"], "--target must be above 0"),
        ([OURS, "--stage=Quote=proposal"], "must be OURS=YOURS"),
    ],
)
def test_a_wrong_option_is_named(project, arguments, message):
    result = project.run("-m", "fake", *arguments)
    assert result.ret != 0
    assert message in f"{result.stdout}{result.stderr}"
