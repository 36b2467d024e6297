"""`--forklab-reuse`: a new study buys only what changed."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from pytest_forklab.cli import main

from .project import anchored, text, use

pytestmark = pytest.mark.usefixtures("few_lanes")

SUITE = """
from pytest_forklab import Design, Experiment

TICKETS = [{"id": f"t{n}", "text": f"Ticket {n}"} for n in range(4)]
suite = Experiment("suite", Design(ticket=TICKETS, prompt=["a", "b"], repeats=2), max_tokens=100)

@suite.trial
def test_route(ticket, prompt, model, recorder):
    recorder.measure(right=bool(reply := model.run(ticket["text"], system=prompt)), reply=reply)

@suite.hypothesis
def test_right(runs):
    assert runs.where(prompt="a").rate("right") > 0.5
"""
REUSE = ("--forklab-study=b", "--forklab-reuse=a")


@pytest.fixture
def suite(project, api):
    """Recorded as the study a. No two replies are alike."""
    api.answer = lambda body: {"content": [text(f"Reply {len(api.requests)}")]}
    project.write(SUITE).live("--forklab-study=a").assert_outcomes(passed=17)
    return project


def replies(project, study):
    return [run["measures"]["reply"] for run in project.lines("runs", study)]


def reasons(project, study="b", name="test_right"):
    return project.json("facts", study)["hypotheses"][name]["reasons"]


def verifies(project, study):
    return main(["verify", str(project.folder(study))]) == 0


def planned(suite, capsys, *arguments):
    capsys.readouterr()
    with suite.forgetting():
        assert main(["plan", "--json", "--pool=1", "--studies=1", "-p", "no:hypothesispytest", *arguments]) == 0
    return json.loads(capsys.readouterr().out)[0]


def test_the_refusal_gives_the_command_that_buys_only_the_new_and_changed_runs(suite, api, capsys):
    before = suite.files()
    suite.edit("range(4)]", "range(6)][::-1]\nTICKETS[-1]['text'] += ','").edit('["a", "b"]', '["a", "b", "c"]')
    refused = suite.live("--forklab-study", "a")
    refused.stdout.fnmatch_lines(["*Undo the edit, or buy only what changed, 24 of 36 runs, as a new study:"])
    command = shlex.split(next(line for line in refused.outlines if line.startswith("  pytest ")))
    assert command[-2:] == ["--forklab-study=a-v2", "--forklab-reuse=a"]
    plan = planned(suite, capsys, *command[-2:])
    assert (plan["reused"], plan["to_buy"]["runs"], plan["to_buy"]["basis"]) == (12, 24, "reused")
    assert (len(api.requests), suite.folder("a-v2").exists()) == (16, False)

    result = suite.pytester.runpytest(*command[1:])
    result.stdout.fnmatch_lines(["*12 runs are reused from a.", "*24 runs to buy*"])
    assert (result.ret, len(api.requests)) == (0, 16 + 24)
    assert suite.files().items() >= before.items()
    facts, paid = suite.json("facts", "a-v2"), suite.json("facts", "a")["cost_usd"]["total"]
    assert facts["reused"] == {"study": "a", "runs": 12, "cost_usd": pytest.approx(paid * 12 / 16, rel=0.05)}
    assert facts["cost_usd"]["total"] == pytest.approx(paid * 24 / 16, rel=0.05)
    assert plan["to_buy"]["list_usd"] == pytest.approx(facts["cost_usd"]["total"], rel=0.1)
    assert len(set(replies(suite, "a-v2"))) == 36
    assert reasons(suite, "a-v2") == []
    assert verifies(suite, "a-v2")
    assert main(["verify", "--selftest", str(suite.folder("a-v2"))]) == 0
    shutil.rmtree(suite.folder("a"))
    suite.replay("--forklab-study=a-v2").assert_outcomes(passed=37)
    assert verifies(suite, "a-v2")


@pytest.mark.parametrize("flags", [REUSE, ("--forklab-study=a",)], ids=["new study", "same study"])
def test_runs_are_found_across_an_added_or_renamed_factor(suite, api, flags):
    study, earlier = flags[0][-1], replies(suite, "a")
    suite.edit("ticket=", "language=['en', 'da'], case=").edit("(ticket, ", "(case, language, ")
    suite.edit('ticket["text"]', "case['text'] + ' på dansk' * (language == 'da')").live(*flags)
    assert len(api.requests) == 32
    assert replies(suite, study)[:16] == earlier
    facts = suite.json("facts", study)
    assert (facts["calls"], bool(facts["reused"])) == (32, study == "b")
    assert verifies(suite, study)


def test_no_reply_is_counted_twice(suite, api):
    suite.edit("repeats=2", "repeats=3").live(*REUSE)
    assert len(set(replies(suite, "b"))) == len(api.requests) == 24
    assert reasons(suite) == ["after the reused runs of a were seen, the repeats changed"]
    suite.edit("repeats=3", "repeats=4").live("--forklab-study=a", "--forklab-reuse=b")
    assert len(set(replies(suite, "a"))) == len(api.requests) == 32

    suite.edit('["a", "b"]', '{"a": "a", "renamed": "b"}').live("--forklab-study=a")
    assert len(api.requests) == 32
    result = suite.edit('"renamed": "b"', '"renamed": "b", "b": "b"').live("--forklab-study=a")
    result.stdout.fnmatch_lines(["*hold the same replies*"])
    suite.live("--forklab-study=c", "--forklab-reuse=a")
    assert len(set(replies(suite, "c"))) == len(api.requests) == 48


def test_what_was_decided_after_the_reused_runs_is_post_hoc_down_the_line(suite, capsys):
    suite.edit("> 0.5", "> 0.4").edit('["a", "b"]', '["a", "b", "c"]')
    suite.add("@suite.hypothesis\ndef test_new_arm(runs):\n    assert runs.where(prompt='c').rate('right') > 0.5\n")
    foretold = planned(suite, capsys, *REUSE)["post_hoc_hypotheses"]
    suite.live(*REUSE)
    (reason,) = reasons(suite)
    assert foretold == planned(suite, capsys, *REUSE)["post_hoc_hypotheses"] == {"test_right": [reason]}
    assert reason.startswith("after the reused runs of a were seen, its comparison changed")
    assert reasons(suite, name="test_new_arm") == []
    suite.live("--forklab-study=c", "--forklab-reuse=b")
    assert reasons(suite, "c") == [reason]
    facts = suite.folder("c") / "facts.json"
    facts.write_text(facts.read_text().replace('"post-hoc"', '"pre-registered"'))
    assert not verifies(suite, "c")
    assert "is called pre-registered, but after the reused runs of a" in capsys.readouterr().out
    assert {line["origin"]["study"] for line in suite.lines("calls", "c", "call")} == {"a", "b"}

    suite.write(SUITE).edit("range(4)", "range(3)").edit("right=bool(", "right=not bool(")
    foretold = planned(suite, capsys, "--forklab-study=d", "--forklab-reuse=a")["post_hoc_hypotheses"]
    suite.live("--forklab-study=d", "--forklab-reuse=a")
    assert sorted(foretold["test_right"]) == sorted(reasons(suite, "d"))
    assert sorted(reasons(suite, "d")) == [
        "after the reused runs of a were seen, 2 cells were dropped",
        "the measure 'right' now comes out otherwise in 12 runs",
    ]


def test_a_run_goes_on_from_where_a_tool_result_changed(project, api):
    """Buying those runs anew would leave too few in which the model uses the tool."""
    api.answer = lambda body: anchored(body) if "150" in str(body) else {"content": [use("submit_quote", price=1)]}
    project.live("--forklab-study=a")
    assert len(api.requests) == 6 * 3 + 6
    result = project.edit("return 100.0", "return 90.0").live(*REUSE)
    result.stdout.fnmatch_lines(["*6 runs are reused from a, and the start of 6 more."])
    assert len(api.requests) == 24 + 6 * 2
    assert verifies(project, "b")


def test_steps_files_and_a_new_judge(project, api, tmp_path):
    log = tmp_path / "fetched"
    project.write(f"""
        import random
        from pytest_forklab import Design, Experiment, recorded

        e = Experiment("e", Design(n=[1, 2]), max_tokens=100, ignore=[r"at 0\\.\\d+"])

        @recorded
        def fetch(path):
            open({str(log)!r}, "a").write("x")
            open(path, "w").write("long text " * 50)

        @e.trial
        def test_t(n, model, recorder, tmp_path):
            model.run(f"Hello {{n}} at {{random.uniform(0.1, 1)}}")
            fetch(str(tmp_path / "page"))
            recorder.save("page.txt", model.run((tmp_path / "page").read_text()))

        @e.scorer
        def grade(run, model):
            return dict(grade=model.run("Grade it kindly"))
    """)
    api.answer = lambda body: {"content": [text(f"Reply {len(api.requests)}")]}
    project.live("--forklab-study=a").assert_outcomes(passed=2)
    project.edit("kindly", "harshly").live(*REUSE).assert_outcomes(passed=2)
    assert (len(api.requests), log.read_text()) == (6 + 2, "xx")
    assert project.json("facts", "b")["changed_measures"] == {"grade": 2}
    assert verifies(project, "b")
    project.edit("n=[1, 2]", "n=[1, 2], version=['patched']").live("--forklab-study=b").assert_outcomes(passed=2)
    assert log.read_text() == "xxxx"


def test_runs_of_another_server_or_of_no_study_are_refused(suite, api, monkeypatch):
    suite.live("--forklab-study=b", "--forklab-reuse=aa").stdout.fnmatch_lines(["*no study to reuse*Known: 'a'*"])
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url.replace("127.0.0.1", "localhost"))
    suite.live(*REUSE).stdout.fnmatch_lines(["*never mixes two servers: leave out --forklab-reuse*"])
    assert not suite.folder("b").exists()
    assert suite.live(*REUSE, "--forklab-moved").ret == suite.live(*REUSE).ret == 0
    assert len(api.requests) == 16


def test_verify_checks_reused_runs_against_their_origin(suite, capsys):
    suite.live(*REUSE)
    path = suite.folder("b") / "calls.jsonl"
    recorded = path.read_text().splitlines()
    forgeries = {
        "a reused line that a does not have": lambda line, _: line["reply"]["content"][0].update(text="Better"),
        "counted twice": lambda line, other: line.update(origin=other["origin"]),
        "The count of reused runs": lambda line, _: line.pop("origin"),
    }
    for message, forge in forgeries.items():
        lines = list(map(json.loads, recorded))
        forge(*[line for line in lines if line["kind"] == "call"][:2])
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        assert not verifies(suite, "b")
        assert message in capsys.readouterr().out


def test_a_study_of_format_1_can_be_reused(project, api):
    project.module.unlink()
    shutil.copytree(Path(__file__).with_name("format_1"), project.path, dirs_exist_ok=True)
    shutil.move(project.path / "study", project.path / "records" / "stored" / "a")
    project.live("stored_study.py", *REUSE).assert_outcomes(passed=3)
    assert (api.attempts, reasons(project, name="test_most_are_fair")) == (0, [])
    assert verifies(project, "b")
