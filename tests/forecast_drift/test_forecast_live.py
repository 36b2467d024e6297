"""Against the stand-in, which speaks with the planted fake's voice."""

import xml.etree.ElementTree as ET

from experiments.forecast_drift.fakes import planted
from pytest_forklab.cli import main

STUDY = "claude-sonnet-5-5-v2"


def test_live_then_replay_a_persons_quote_and_the_selftest(project, api):
    api.speak(planted)
    assert project.run("-m", "live", "--junitxml=junit.xml").ret == 1  # One hypothesis is refuted.
    assert (len(api.requests), api.rejected) == (48, [])
    cases = list(ET.parse(project.path / "junit.xml").iter("testcase"))
    failed = [case.get("name") for case in cases if case.find("failure") is not None or case.find("error") is not None]
    assert failed == ["test_at_least_five_deals_are_seen_to_move"]
    facts = project.read("facts.json", STUDY)
    assert facts["figures"]["placements"]["matched"] == 480
    assert {hypothesis["registered"] for hypothesis in facts["hypotheses"].values()} == {"pre-registered"}
    assert sorted(project.read("plan.json", STUDY)["seal"]) == [
        "experiments/forecast_drift/deals.csv",
        "experiments/forecast_drift/key.json",
    ]

    attempts = api.attempts
    quotes = project.folder(STUDY) / "quotes.toml"
    quotes.write_text('momentum-plain-0 = "This note is real."', encoding="utf-8")
    result = project.run("-m", "replay")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*word for word*"])

    quotes.write_text('momentum-plain-0 = "This note is a fake, opening on momentum."', encoding="utf-8")
    assert project.run("-m", "replay", "--forklab-rescore").ret == 0
    assert project.read("facts.json", STUDY)["figures"]["second_figure"]["plain"]["by_opening"]["momentum"] == 1
    assert api.attempts == attempts

    assert main(["verify", "--selftest", str(project.folder(STUDY))]) == 0
    assert main(["verify", str(project.folder(STUDY, "forecast_drift_one_line"))]) == 0
