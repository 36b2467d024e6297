"""The regression gate of docs/how-to/gate.md, and the pilot's daily loop."""

import json
import re
import shlex
import subprocess

import pytest

from pytest_forklab.cli import main

from ..docs_examples import blocks
from .project import anchored, text, use

pytestmark = pytest.mark.usefixtures("few_lanes")

BROKEN = ["t03", "t07", "t11", "t15", "t19"]


@pytest.fixture
def gate(project, api):
    """The example, with a model that needs the prompt's line on returns for five tickets."""
    project.module.unlink()
    main(["init", "--example", "gate"])
    project.module = project.path / "test_gate.py"
    tickets = {row["text"]: row for row in map(json.loads, (project.path / "tickets.jsonl").read_text().splitlines())}

    def route(body):
        content = body["messages"][0]["content"]
        ticket = tickets[content if isinstance(content, str) else content[0]["text"]]
        lost = ticket["id"] in BROKEN and "returns:" not in str(body["system"])
        return {"content": [text("shipping" if lost else ticket["team"])]}

    api.answer = route
    return project


def test_the_four_commands_in_the_docs_name_the_tickets_that_broke(gate, api, capsys):
    (source,), (commands,) = blocks("docs/how-to/gate.md"), blocks("docs/how-to/gate.md", "sh")
    assert source == gate.module.read_text()
    assert len(source.splitlines()) < 25
    _, record, edit, check = map(shlex.split, commands.splitlines())
    assert gate.run(*record[1:]).ret == 0
    assert gate.cases()["test_no_worse"][0] == "skipped"
    baseline = gate.files()
    subprocess.run(edit, check=True)
    result = gate.run(*check[1:])
    assert (result.ret, len(api.requests)) == (1, 400)
    assert gate.files().items() >= baseline.items()

    facts = gate.json("facts", "new")
    entry, (change,) = facts["hypotheses"]["test_no_worse"], facts["baseline"]["changes"]
    assert (entry["verdict"], entry["registered"]) == ("refuted", "pre-registered")
    assert [(case["label"], case["beyond_noise"]) for case in change["worse"]] == [(id, True) for id in BROKEN]
    result.stdout.fnmatch_lines(["*= forklab =*", *(f"*{id}*beyond noise*" for id in BROKEN)])
    capsys.readouterr()
    main(["report", "records/triage/new", "--markdown"])
    for shown in (capsys.readouterr().out, gate.cases()["test_no_worse"][1]):
        assert all(id in shown for id in BROKEN)
    assert main(["verify", "records/triage/new"]) == 0


def test_one_broken_ticket_fails_the_gate(gate, api):
    def verdicts(study):
        result = gate.live(f"--forklab-study={study}", "--forklab-baseline=main", "--forklab-fail-on=refuted")
        return result.ret, [entry["verdict"] for entry in gate.json("facts", study)["hypotheses"].values()]

    tickets = gate.path / "tickets.jsonl"
    tickets.write_text("".join(tickets.read_text().splitlines(keepends=True)[:6]))
    gate.edit("> -0.02", "> -0.15").live("--forklab-study=main")
    assert verdicts("same")[0] == 0
    (gate.path / "prompt.txt").write_text("Name the team.")
    assert verdicts("new") == (1, ["inconclusive", "refuted"])
    said = "1 of the 6 cases is shown to be lower on right than in the runs of the baseline: t03."
    assert said in gate.cases()["test_no_ticket_broke"][1]
    assert main(["verify", "records/triage/new"]) == 0


def small(gate):
    lines = (gate.path / "tickets.jsonl").read_text().splitlines(keepends=True)
    (gate.path / "tickets.jsonl").write_text("".join(lines[:2]))
    assert gate.live("--forklab-study=main").ret == 0
    return gate


def test_fail_on_refuted_passes_an_inconclusive_verdict_unless_runs_are_missing(gate, api):
    candidate = ("--forklab-study=new", "--forklab-baseline=main")
    assert small(gate).live(*candidate, "--forklab-fail-on=refuted", "-k", "not t01-0").ret == 1
    assert gate.live(*candidate).ret == 1
    assert gate.json("facts", "new")["hypotheses"]["test_no_worse"]["verdict"] == "inconclusive"
    assert gate.live(*candidate, "--forklab-fail-on=refuted").ret == 0
    assert gate.live(*candidate, "--forklab-fail-on=never").ret == pytest.ExitCode.USAGE_ERROR
    gate.replay("--forklab-study=new").assert_outcomes(passed=12)


def test_a_baseline_that_is_absent_or_fake_stops_everything(gate, api):
    small(gate).run("--forklab-baseline=main").assert_outcomes(passed=10, skipped=2)
    for name, message in [("mian", "*no baseline*'mian'*Known: 'main'*"), ("fake", "*is a fake study*")]:
        result = gate.live("--forklab-study=new", f"--forklab-baseline={name}", "--forklab-fail-on=refuted")
        result.stdout.fnmatch_lines([message])
        assert (result.ret, len(api.requests)) == (1, 10)
    assert gate.live("--forklab-study=main", "--forklab-baseline=main").ret == 0


def test_a_baseline_that_is_chosen_or_changed_after_the_data_is_post_hoc(gate, api, capsys):
    def reasons(study):
        gate.live(f"--forklab-study={study}")
        return gate.json("facts", study)["hypotheses"]["test_no_worse"]["reasons"]

    small(gate).live("--forklab-study=late")
    gate.edit("max_tokens=2000", "max_tokens=2000, baseline='main'")
    assert reasons("new") == []
    assert reasons("late") == ["the baseline main was chosen after the data came in"]
    facts = gate.folder("late") / "facts.json"
    facts.write_text(facts.read_text().replace('"post-hoc"', '"pre-registered"'))
    assert main(["verify", "records/triage/late"]) == 1
    assert "its baseline is not the plan's" in capsys.readouterr().out
    gate.edit("repeats=5", "repeats=4").live("--forklab-study=main")
    gate.edit("repeats=4", "repeats=5")
    assert main(["verify", "records/triage/new"]) == 1
    assert "The runs of the baseline main have changed" in capsys.readouterr().out
    assert reasons("new") == ["the runs of the baseline main have changed since this study was registered"]


def test_reuse_does_not_hide_that_a_baseline_was_chosen_after_the_data(gate):
    def reasons(study, *flags):
        gate.live(f"--forklab-study={study}", *flags)
        return [entry["reasons"] for entry in gate.json("facts", study)["hypotheses"].values()]

    small(gate).live("--forklab-study=new", "--forklab-baseline=main")
    gate.live("--forklab-study=grown", "--forklab-reuse=main")
    assert reasons("other", "--forklab-baseline=grown", "--forklab-reuse=new") == [[], []]
    chosen = ["after the reused runs of main were seen, the baseline new was chosen"]
    assert reasons("again", "--forklab-baseline=new", "--forklab-reuse=main") == [chosen, chosen]


def test_runs_that_a_baseline_gains_make_no_candidate_post_hoc(gate, capsys):
    def entry():
        gate.replay("--forklab-study=new", "--forklab-rescore")
        assert main(["verify", "records/triage/new"]) == 0
        found = gate.json("facts", "new")["hypotheses"]["test_no_worse"]
        return found["reasons"], found["scored"], found["planned"]

    small(gate).live("--forklab-study=part", "-k", "not t01-4")
    gate.live("--forklab-study=new", "--forklab-baseline=part")
    assert entry() == ([], 19, 20)
    gate.live("--forklab-study=part")
    assert main(["verify", "records/triage/new"]) == 1
    assert "has finished more of its runs" in capsys.readouterr().out
    assert entry() == ([], 20, 20)
    gate.edit("repeats=5", "repeats=6").live("--forklab-study=part")
    gate.edit("repeats=6", "repeats=5")
    assert entry() == ([], 20, 20)
    assert "baseline is gone" not in (gate.folder("new") / "report.html").read_text()
    gate.edit("repeats=5", "repeats=6").live("--forklab-study=new")
    assert entry()[1:] == (24, 24)


def test_a_baseline_that_stopped_at_a_look_is_finished_before_a_candidate_is_bought(gate, api):
    tickets, source = gate.path / "tickets.jsonl", gate.module.read_text()
    tickets.write_text("".join(tickets.read_text().splitlines(keepends=True)[:8]))
    source = source[: source.index("@triage.hypothesis")].replace("repeats=5", "repeats=4, looks=4")
    gate.module.write_text(f"{source}@triage.hypothesis\ndef test_good(runs):\n    assert runs.rate('right') > 0.5\n")
    gate.live("--forklab-study=main")
    first = gate.json("facts", "main")["hypotheses"]["test_good"]
    assert (first["look"]["number"], len(api.requests)) == (1, 8)
    gate.edit("runs.rate('right') > 0.5", "runs.rate('right') - runs.baseline.rate('right') > -0.02")
    prompt = gate.path / "prompt.txt"
    good = prompt.read_text()
    prompt.write_text("Name the team.")
    candidate = ("--forklab-study=new", "--forklab-baseline=main", "--forklab-fail-on=refuted")
    result = gate.live(*candidate)
    assert (result.ret, len(api.requests)) == (1, 8)
    result.stdout.fnmatch_lines(["*main stopped early, without 24 runs*--forklab-study=main --forklab-all-runs*"])

    prompt.write_text(good)
    gate.edit("runs.rate('right') - runs.baseline.rate('right') > -0.02", "runs.rate('right') > 0.5")
    assert (gate.live("--forklab-study=main", "--forklab-all-runs").ret, len(api.requests)) == (0, 32)
    assert gate.json("facts", "main")["hypotheses"]["test_good"] == first
    prompt.write_text("Name the team.")
    gate.edit("runs.rate('right') > 0.5", "runs.rate('right') - runs.baseline.rate('right') > -0.02")
    assert gate.live(*candidate).ret == 1
    assert gate.json("facts", "new")["hypotheses"]["test_good"]["verdict"] == "refuted"


def test_only_what_a_claim_reads_of_its_baseline_is_pinned(gate, capsys):
    def reasons():
        gate.replay("--forklab-study=new", "--forklab-rescore")
        return gate.json("facts", "new")["hypotheses"]["test_no_worse"]["reasons"]

    def rescore_baseline(old, new):
        gate.edit(old, new).replay("--forklab-study=main", "--forklab-rescore")
        capsys.readouterr()
        return main(["verify", "records/triage/new"]), capsys.readouterr().out

    small(gate).live("--forklab-study=new", "--forklab-baseline=main")
    tickets = gate.path / "tickets.jsonl"
    tickets.write_text("".join(reversed(tickets.read_text().splitlines(keepends=True))))
    assert rescore_baseline("measure(right", "measure(letters=len(team), right")[0] == 0
    assert gate.lines("runs", "main")[0]["measures"] == {"letters": 8, "right": True}
    assert reasons() == []
    assert "baseline is gone" not in (gate.folder("new") / "report.html").read_text()
    assert rescore_baseline("len(team)", "0")[0] == 0
    code, said = rescore_baseline('== ticket["team"]', '!= ticket["team"]')
    assert (code, "The measure 'right' has changed in the baseline main" in said) == (1, True)
    gate.edit('!= ticket["team"]', '== ticket["team"]')
    assert reasons() == ["the measure 'right' has changed in the baseline main since this study was registered"]


def test_a_row_that_was_edited_since_the_baseline_is_named(gate, capsys):
    tickets = small(gate).path / "tickets.jsonl"
    tickets.write_text(tickets.read_text().replace('"shipping"', '"account"'))
    result = gate.live("--forklab-study=new", "--forklab-baseline=main", "--forklab-reuse=main")
    note = "The row itself was edited, so the two sides may not be alike, in 1 case: t02."
    result.stdout.fnmatch_lines(["*worse*t02*", f"*{note}"])
    for command in (["compare", "main", "new"], ["report", "new", "--markdown"]):
        capsys.readouterr()
        assert main(command) == 0
        assert note in (said := capsys.readouterr().out)
    assert re.search(r"at `http://[\d.:]+`;", said)


def test_a_pilot_shows_each_arm_beside_the_last_pilot(project, api):
    api.answer = anchored
    project.live("--forklab-pilot=4").stdout.fnmatch_lines(["*above *anchor=50 *0 of 2", "* anchor=150 *2 of 2"])
    api.answer = lambda body: {"content": [use("submit_quote", price=90)]}
    result = project.edit("mentioned", "said").live("--forklab-pilot=3", "-k", "150")
    result.assert_outcomes(passed=3, deselected=10)
    result.stdout.fnmatch_lines(["*this pilot *last pilot", "* anchor=150 *0 of 3 *2 of 2"])
    project.live("--forklab-pilot=2", "--forklab-study=short").stdout.no_fnmatch_line("*last pilot*")
    assert len(project.lines("runs", "short.pilot")) == 2
    project.live("--forklab-pilot=2", "-k", "test_lift").stderr.fnmatch_lines(["*none is selected*"])


def test_a_failing_run_shows_the_end_of_its_transcript(project, api):
    api.answer = anchored
    project.edit("    recorder.measure(", "    assert quote.price < 100\n    recorder.measure(")
    result = project.live("-k", "150-0", "--forklab-study=a")
    result.stdout.fnmatch_lines(
        [
            "*- the end of the transcript -*",
            "(2 earlier turns)",
            "tool:       100.0",
            'assistant:  submit_quote({"price": 120})',
            "All of it: forklab show records/quotes/a 150-0",
        ]
    )
