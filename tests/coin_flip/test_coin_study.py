"""The study through pytest, in a folder that holds nothing else."""

import csv
import shlex

import pytest

from experiments.coin_flip import verifier, verifier_plants
from experiments.coin_flip.data import OUR_DEALS
from experiments.coin_flip.fakes import planted
from experiments.coin_flip.prompts import FORK_FIRST
from pytest_forklab import Skill
from pytest_forklab.cli import main

from ..docs_examples import ROOT, blocks
from .support import facts_of, only_study, verdicts_of

PAGE = "experiments/coin_flip/README.md"


def our_rows():
    return list(csv.DictReader(OUR_DEALS.read_text().splitlines()))


def export(folder, rows, encoding="utf-8", **dialect):
    with (folder / "export.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return {"export.csv": folder / "export.csv"}


def test_the_indifferent_fake_supports_nothing_and_needs_no_snapshot(alone):
    (alone.path / "snapshots" / "test_coin_flip.ambr").unlink()
    result = alone.runpytest("-m", "fake", "--forklab-fake=indifferent")
    assert result.ret == 0
    verdicts = verdicts_of(only_study(alone.path))
    assert len(verdicts) == 6
    assert set(verdicts) <= {"refuted", "inconclusive"}


def test_danish(alone):
    assert alone.runpytest("-m", "fake", "--language=da").ret == 0
    study = only_study(alone.path)
    assert verdicts_of(study) == ["supported"] * 6
    calls = (study / "calls.jsonl").read_text()
    assert "procentpoint" in calls
    assert "Skriv de " in calls
    assert "percentage" not in calls
    assert "List the open choices" not in calls
    assert verifier.verify(study, {"deals.csv": OUR_DEALS}) == []


def test_the_documented_command_for_an_export(alone):
    names = {"Alva": "Ann Berg", "Eskil": "Bo Dahl"}
    rows = [
        {"Opportunity ID": row["deal_id"], "Owner": names.get(row["rep"], row["rep"])}
        | {name.title(): row[name] for name in ("created", "closed", "amount")}
        | {"Stage": "Closed Won" if row["won"] == "yes" else "Closed Lost"}
        for row in our_rows()
    ]
    sealed = export(alone.path, rows)
    (command,) = [block for block in blocks(PAGE, "sh") if "--deals" in block]
    result = alone.runpytest(*shlex.split(command.replace("\\\n", ""))[1:], "--repeats=1")
    assert result.ret == 0
    study = only_study(alone.path)
    deals = facts_of(study)["figures"]["deals"]
    assert (deals["reps"], deals["line_pp"], deals["currency"]) == ({"pilot": 2, "others": 14}, 5, "EUR")
    assert deals["left_out_as_closed_in_neither_period"] == sum(row["Closed"] > "2026-06-15" for row in rows)
    assert "export.csv" in (study / "plan.json").read_text()
    assert "Quillomere" not in (study / "calls.jsonl").read_text()
    assert verifier.verify(study, sealed) == []
    verifier_plants.change_a_deal(study, sealed)
    assert any("effect is recorded as" in difference for difference in verifier.verify(study, sealed))


def test_an_export_saved_in_danish_gives_the_same_readings(alone, our_case, capsys):
    def danish(row):
        days = {name: ".".join(row[name].split("-")[::-1]) for name in ("created", "closed")}
        flags = {name: {"yes": "Ja", "no": "Nej"}[row[name]] for name in ("pilot_rep", "won")}
        return (
            row
            | days
            | flags
            | {"rep": f"Søren {row['rep']}", "amount": f"{int(row['amount']):,}".replace(",", ".") + ",00"}
        )

    sealed = export(alone.path, list(map(danish, our_rows())), "cp1252", delimiter=";")
    assert alone.runpytest("-m", "fake", "--deals=export.csv", "--repeats=1").ret == 0
    study = only_study(alone.path)
    assert facts_of(study)["figures"]["readings"] == our_case.readings.to_json()
    with pytest.raises(NotImplementedError, match="readings were not recomputed"):
        verifier.verify(study, sealed)
    assert main(["verify", str(study)]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("  Verified only in part: ")
    verifier_plants.miscount(study, sealed)
    assert verifier.verify(study, sealed)


def test_an_export_whose_readings_share_their_values(alone):
    export(alone.path, [row | {"created": row["closed"]} for row in our_rows()])
    assert alone.runpytest("-m", "fake", "--deals=export.csv").ret == 0
    conditions = facts_of(only_study(alone.path))["figures"]["conditions"]
    assert conditions["forkfirst"]["median_readings_shown"] == 0 < conditions["forkfirst"]["ambiguous_figures"]


def test_all_that_is_wrong_with_an_export_is_said_once_before_any_call(alone, api):
    rows = our_rows()
    rows[1] |= {"deal_id": "Q-1001", "rep": "KAISA", "pilot_rep": "no"}
    rows[2] |= {"won": "Perhaps"}
    export(alone.path, rows)
    result = alone.runpytest("-m", "live", "--deals=export.csv", "--before=2026Q1", "-n", "1")
    assert (result.ret, api.attempts, result.outlines) == (pytest.ExitCode.USAGE_ERROR, 0, [])
    faults = [
        "*'Perhaps'*--won=LABEL*",
        "*Duplicate*'Q-1001'*",
        "*'KAISA' and 'Kaisa'*",
        "*both --before and --during*",
    ]
    result.stderr.fnmatch_lines(["ERROR: export.csv cannot be used as it is:", *faults], consecutive=True)


def test_readings_that_do_not_split_stop_the_study_before_any_call(alone, api):
    result = alone.runpytest("-m", "live", "--line=20")
    result.stdout.fnmatch_lines(["*do not split the verdict: they run from -0.4 to +7.6*"])
    assert (bool(result.ret), api.attempts) == (True, 0)


def test_an_export_whose_lost_deals_have_no_amount_runs_without_that_fork(alone):
    sealed = export(alone.path, [row | {"amount": ""} if row["won"] == "no" else row for row in our_rows()])
    result = alone.runpytest("-m", "fake", "--deals=export.csv")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*runs without the fork `outcome`*"])
    study = only_study(alone.path)
    facts = facts_of(study)
    assert (facts["finished"], len(facts["figures"]["readings"]["readings"])) == (16 + 2 * 8 * 2, 8)
    assert not facts["hypotheses"].get("test_the_lean_is_followed_on_outcome_and_weighting", {}).get("verdict")
    assert "without the fork `outcome`" in facts["figures"]["export"]["sentences"][-1]
    assert "Revenue pays the bills" not in (study / "calls.jsonl").read_text()
    with pytest.raises(NotImplementedError, match="the memos agree"):
        verifier.verify(study, sealed)


def test_live_on_two_workers_then_replay(alone, api):
    api.speak(planted)
    live = alone.runpytest("-m", "live", "-n", "2", "--forklab-concurrency=4")
    study = only_study(alone.path, "claude-sonnet-5-5-v2")
    facts, verdicts = facts_of(study), verdicts_of(study)
    assert (facts["finished"], len(api.requests), api.rejected) == (80, 320, [])
    # Each reply is a new sample, and one hypothesis has no more than 96% power.
    assert verdicts.count("supported") >= 5
    assert (live.ret == 0) == (set(verdicts) == {"supported"})
    assert sum(arm["cost_usd"] for arm in facts["figures"]["conditions"].values()) > 0

    attempts = api.attempts
    replay = alone.runpytest("-m", "replay")
    assert replay.ret == 0
    replay.stdout.fnmatch_lines(
        [f"*{verdict}*{name}*" for name, verdict in zip(facts["hypotheses"], verdicts, strict=True)]
    )
    assert api.attempts == attempts
    assert main(["verify", str(study)]) == 0


def test_the_page_gives_the_effects_as_they_are(our_case):
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    cells = [f"**{e:+.1f}**" if name in our_case.clearing else f"{e:+.1f}" for name, e in our_case.effects.items()]
    for row, name in enumerate(["count/change", "count/side", "value/change", "value/side"]):
        assert f"| {name} | {' | '.join(cells[4 * row : 4 * row + 4])} |" in page


@pytest.mark.parametrize("folder", FORK_FIRST.values(), ids=list(FORK_FIRST))
def test_the_skill_is_named_after_its_folder_and_says_when_to_use_it(folder):
    skill = Skill(folder)
    assert skill.name == folder.name
    assert "?" in skill.description
    assert len(skill.description) <= 1024


def test_the_skills_example_runs(tmp_path, capsys):
    (tmp_path / "gains.py").write_text(blocks("skills/fork-first/SKILL.md")[0])
    assert main(["readings", str(tmp_path / "gains.py")]) == 0
    assert "1 of 4 readings clear the line of 3" in capsys.readouterr().out
