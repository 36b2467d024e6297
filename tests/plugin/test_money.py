import json
import os
import re
from collections import Counter
from contextlib import suppress

import pytest

from ..standin import Model
from .project import CALLS, RUNS, anchored, text


def wordy(body):
    answer = anchored(body)
    return {"content": [text("word " * 800), *answer["content"]]}


def test_the_cap_holds_and_started_runs_finish_first(project, api):
    api.answer, api.latency = wordy, 0.02
    result = project.live("--forklab-budget=0.35")
    assert result.ret == 1
    assert 0.15 < api.bill_usd <= 0.35
    outcomes = Counter((run["outcome"], len(run["call_ids"])) for run in project.lines("runs"))
    assert outcomes.keys() == {("ok", 3), ("error", 0)}
    result.stdout.fnmatch_lines([f"The cap is reached with {outcomes['error', 0]} runs left*Run the same command*"])
    assert project.live().ret == 0
    assert len(api.requests) == CALLS
    assert project.json("facts")["cost_usd"]["total"] == pytest.approx(api.bill_usd)


def test_the_cap_holds_when_every_reply_is_as_long_as_it_may_be(project, api):
    api.answer, api.latency = lambda body: {"content": [text("word " * 9000)]}, 0.02
    project.live("--forklab-budget=0.5")
    assert 0.3 < api.bill_usd <= 0.5


def test_lost_replies_count_against_the_cap(project, api):
    api.answer = lambda body: {"content": [text("word " * 9000)]}
    api.fault = lambda n, body: "drop_billed"
    project.live("--forklab-budget=0.3").stdout.fnmatch_lines(["Up to USD * more was held for lost replies*"])
    assert 0 < api.bill_usd <= project.json("facts")["held_usd"] <= 0.3
    project.replay().stdout.fnmatch_lines(["*lost replies may have cost up to USD 0.* more*"])


def test_a_cap_below_one_call_buys_nothing(project, api):
    project.live("--forklab-budget=0.05").stdout.fnmatch_lines(
        ["The cap is below the USD 0.09* that one call may cost*"]
    )
    assert api.attempts == 0


def test_a_model_without_a_price_does_not_start_until_one_is_stated(project, api):
    api.answer, api.models["claude/house"] = anchored, Model(3, 7)
    project.live("--forklab-model=claude/house").stdout.fnmatch_lines(["No price is known*--forklab-price claude/*"])
    assert api.attempts == 0
    assert project.live("--forklab-model=claude/house", "--forklab-price=claude/house=3,7").ret == 0
    assert project.json("facts", "claude-house")["cost_usd"]["total"] == pytest.approx(api.bill_usd)
    assert project.replay("--forklab-study=claude-house").ret == 0


def test_model_id_compares_models(project, api):
    api.answer = anchored
    project.edit("repeats=6", "model_id=['claude-haiku-4-5', 'claude-opus-5-5'], repeats=3").live()
    assert Counter((body["model"], str(body.get("output_config"))) for body in api.requests) == {
        ("claude-haiku-4-5", "None"): 18,
        ("claude-opus-5-5", "{'effort': 'medium'}"): 18,
    }
    assert project.json("facts")["cost_usd"]["total"] == pytest.approx(api.bill_usd)


def test_a_shared_prefix_is_warmed_once_and_belongs_to_no_run(project, api):
    api.answer, api.latency = anchored, 0.1
    api.hold_until_in_flight(2)
    project.edit("submit=Quote)", "submit=Quote, system='Be fair. ' * 900)").live()
    costs = project.json("facts")["cost_usd"]
    assert len(api.warmings) == len(project.lines("calls", kind="warm")) == 1
    assert costs["total"] == pytest.approx(api.bill_usd)
    assert sum(run["cost_usd"] for run in project.lines("runs")) == pytest.approx(costs["total"] - costs["warming"])
    reads = [call["reply"]["usage"]["cache_read_input_tokens"] for call in project.lines("calls", kind="call")]
    assert reads.count(0) <= 1  # On a busy machine the first run may start well ahead of the others.
    assert api.bill_usd < 0.3 * api.list_price_usd


def test_lone_prompts_pay_no_cache_write(project, api):
    project.write("""
        from pytest_forklab import Design, Experiment
        lone = Experiment("lone", Design(n=range(4)))
        @lone.trial
        def test_it(n, model):
            assert model.run(f"{n} long " * 900)
    """).live()
    assert api.bill_usd == pytest.approx(api.list_price_usd)
    assert len(api.requests) == 4


def test_caching_can_be_switched_off(project, api):
    project.edit("submit=Quote)", "submit=Quote, system='Be fair. ' * 900)").live("--forklab-no-cache")
    assert len(api.requests) == CALLS
    assert "cache_control" not in json.dumps(api.requests + api.warmings)


def test_a_pilot_is_balanced_free_to_edit_and_never_enters_a_study(project, api):
    api.answer = anchored
    result = project.live("--forklab-pilot=4")
    assert (result.ret, project.properties().get("test_lift.verdict")) == (0, None)
    assert Counter(run["cell"]["anchor"] for run in project.lines("runs", "pilot")) == {50: 2, 150: 2}
    assert project.edit("mentioned", "said").live("--forklab-pilot=4").ret == 0
    assert project.json("plan", "pilot")["hypotheses"] == {}
    assert len(api.requests) == 24
    assert project.live().ret == 0
    assert len(api.requests) == 24 + CALLS
    assert project.properties()["test_lift.registered"] == "pre-registered"


def test_minus_x_stops_buying(project, api):
    api.answer, api.latency = anchored, 0.02
    project.edit("repeats=6", "repeats=60").edit("> 100)\n", "> 100)\n    assert False\n")
    assert project.live("-x", "--forklab-concurrency=4").ret == 1
    assert len(api.requests) <= 3 * 4
    assert len(project.lines("calls", kind="call")) == len(api.requests)


def test_runs_overlap_up_to_the_limit_over_all_workers(project, api, workers):
    api.answer, api.latency = anchored, 0.05
    api.hold_until_in_flight(5)
    project.live("--forklab-concurrency=5", *workers).assert_outcomes(passed=RUNS + 1)
    assert api.peak_in_flight == 5


def test_a_function_scoped_fixture_may_call_the_model(project, api):
    api.answer = anchored
    project.edit("(anchor, repeat,", "(quote, anchor, repeat,").edit("    quote = model.run", "    # ")
    project.add("""
        @pytest.fixture
        def quote(model, anchor):
            return model.run(f"The buyer mentioned {anchor}.", tools=[list_price], submit=Quote)
    """)
    api.fault = lambda n, body: "no_credit" if n == 7 else None
    assert project.live().ret == 1
    assert project.live().ret == 0
    assert len(api.requests) == CALLS


def test_a_terminal_shows_progress(project, api):
    pty = pytest.importorskip("pty")
    progress, shown = re.compile(rb"[1-9]\d?/12 runs, [1-4] in flight, USD 0.0\d of 10, \d+ s left"), b""
    api.answer, api.hold_while = anchored, lambda body: len(api.requests) > 24 and not progress.search(shown)
    screen, terminal = pty.openpty()
    process = project.spawn(
        "-m", "live", "--forklab-concurrency=4", stdout=terminal, env={**os.environ, "TERM": "xterm"}
    )
    os.close(terminal)
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0
    assert progress.search(shown)
