"""The study through pytest itself, copied alone into an empty folder."""

from tests.docs_examples import blocks

ONE_LINE = "forecast_drift_one_line"


def verdicts(facts):
    return {name: hypothesis["verdict"] for name, hypothesis in facts["hypotheses"].items()}


def test_the_planted_fake_behaves_as_published(project):
    result = project.run("-m", "fake")
    assert result.ret == 0
    assert "2 snapshots passed." in result.outlines
    written, one_line = project.read("facts.json"), project.read("facts.json", experiment=ONE_LINE)
    assert written["outcomes"]["ok"] == one_line["outcomes"]["ok"] == 12

    assert verdicts(written) == {
        "test_at_least_five_deals_are_seen_to_move": "refuted",
        "test_the_opening_moves_placements_beyond_noise": "inconclusive",
        "test_the_skill_keeps_second_figures_from_passing_as_fact": "supported",
    }
    figures = written["figures"]
    assert figures["placements"] == {"matched": 480, "of": 480, "mean": 40}
    assert figures["totals"] == [{"total": 3_385_000, "runs": 12}]
    assert figures["second_figure"]["plain"]["by_opening"] == {"coverage": 2, "slip": 2}
    assert figures["second_figure"]["forkfirst"]["runs"] == figures["second_figure"]["forkfirst"]["as_opinion"] > 0
    assert list(figures["over_limit"]["by_opening"]) == ["slip"]

    assert verdicts(one_line)["test_the_one_line_rule_lowers_agreement"] == "supported"
    assert {hypothesis["registered"] for hypothesis in one_line["hypotheses"].values()} == {"post-hoc"}
    figures = one_line["figures"]
    assert round(figures["placements"]["mean"]) == 26
    assert max(figures["totals"], key=lambda total: total["runs"])["total"] == 2_700_000
    assert len(figures["totals"]) > 1


def test_the_danish_study_gets_the_skill_in_danish(project):
    assert project.run("-m", "fake", "--language=da").ret == 0
    calls = (project.folder() / "calls.jsonl").read_text(encoding="utf-8")
    assert "Oplys vinklen" in calls
    assert "Disclose the angle" not in calls


def test_the_invariant_fails_when_the_key_is_sent(project):
    project.edit("agent.py", "prompts.task(opening, given),", "prompts.task(opening, given).replace('<deals>', hint),")
    project.edit("agent.py", "MAX_TOKENS = ", "hint = (HERE / 'key.json').read_text() + '\\n<deals>'\nMAX_TOKENS = ")
    result = project.run("-m", "fake", "-k", "not one_line and not unchanged")
    result.stdout.fnmatch_lines(["FAILED *::test_the_key_was_never_sent*"])
    assert result.parseoutcomes()["failed"] == 1


def test_a_changed_deal_stops_the_study_before_any_call(project, api):
    project.edit("deals.csv", "2026-10-30,,yes", "2026-10-30,2026-11-03,yes")
    result = project.run("-m", "live")
    result.stdout.fnmatch_lines(["FAILED *::test_the_sealed_key_follows_from_the_rule*"])
    assert api.attempts == 0


def test_the_repeats_can_be_raised_with_another_fake(project):
    arguments = ("--repeats=6", "--forklab-fake=swayed")
    assert project.run("-m", "fake", *arguments).ret == 0
    facts = project.read("facts.json")
    assert (facts["finished"], set(verdicts(facts).values())) == (36, {"supported"})


def test_the_pages_hypothesis_can_be_added(project):
    path = project.path / "experiments/forecast_drift/test_forecast_drift.py"
    path.write_text(
        "\n\n".join([path.read_text(encoding="utf-8"), *blocks("experiments/forecast_drift/README.md")]), "utf-8"
    )
    assert project.run("-m", "fake", "-k", "not one_line").ret == 0
    assert verdicts(project.read("facts.json"))["test_the_rule_is_mostly_followed"] == "supported"
