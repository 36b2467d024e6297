import os
import random
import signal
import time

import pytest

from pytest_forklab.cli import main
from pytest_forklab.errors import usd
from pytest_forklab.gateway import batches

from ..standin.answers import tool_loop
from .project import CALLS, RUNS, anchored, use

pytestmark = pytest.mark.usefixtures("few_lanes")


@pytest.fixture(autouse=True)
def _quick(api, monkeypatch):
    api.answer = anchored
    monkeypatch.setattr(batches, "FIRST_POLL", 0.01)


def assert_whole(project, api, calls=CALLS):
    assert len(api.requests) == calls
    assert project.json("facts")["cost_usd"]["total"] == pytest.approx(api.bill_usd)
    assert all(run["measures"]["above"] == (run["cell"]["anchor"] == 150) for run in project.lines("runs"))
    assert main(["verify", str(project.folder())]) == 0


def test_each_turn_of_all_runs_is_one_batch_whatever_the_concurrency(project, api, workers):
    project.live("--forklab-batch", "--forklab-concurrency=2", *workers).assert_outcomes(passed=RUNS + 1)
    assert [len(batch.requests) for batch in api.batches] == [RUNS] * 3
    assert api.attempts == 0
    assert api.bill_usd == pytest.approx(api.list_price_usd / 2)
    assert_whole(project, api)
    assert project.replay().ret == 0


def test_a_judge_without_batches_is_called_directly_between_them(project, api):
    project.edit("repeats=6", "repeats=2").edit(
        "    recorder.measure(", '    model.run("Is that fair?", model="openai:gpt-5")\n    recorder.measure('
    )
    api.answer = lambda body: anchored(body) if body.get("tools") else tool_loop(body)
    result = project.live("--forklab-batch")
    result.stdout.fnmatch_lines(["*/v1 has no batches here: its calls go one by one, with no discount."])
    assert (len(api.batches), api.attempts) == (3, 4)
    assert_whole(project, api, 16)


@pytest.mark.parametrize(("stop", "id_lost"), [(signal.SIGINT, False), (signal.SIGKILL, True)])
def test_stop_pytest_and_collect_tomorrow(project, api, stop, id_lost):
    api.hold_batches = True
    process = project.spawn("-m", "live", "--forklab-batch")
    while not api.polls and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, stop)
    output = process.communicate(timeout=60)[0]
    assert "You may stop pytest and collect it later" in output
    owed = sum(line["reserved_usd"] for line in project.lines("calls", kind="queued"))
    assert id_lost or f"still out with 12 calls, for which up to {usd(owed)} is owed" in output
    path = project.folder() / "calls.jsonl"
    *lines, last = path.read_text().splitlines(True)
    assert api.batches[0].id in last
    if id_lost:
        path.write_text("".join(lines))
    else:
        submitted, api.batches[:] = list(api.batches), []
        project.live().stdout.fnmatch_lines(["*Is this the workspace that submitted it?*"])
        api.batches[:] = submitted
    api.hold_batches = False
    assert project.live().ret == 0
    assert len(api.batches) == 1
    assert_whole(project, api)


@pytest.mark.parametrize("more", [["-n", "1"], ["--forklab-batch"]], ids=str)
def test_stopping_early(project, api, more):
    project.edit("repeats=6", "repeats=15")
    result = project.live("--forklab-stop-early", *more)
    outcomes = project.json("facts")["outcomes"]
    assert outcomes.keys() == {"ok", "not_needed"}
    result.assert_outcomes(passed=outcomes["ok"] + 1, skipped=outcomes["not_needed"])
    assert (result.ret, len(api.requests)) == (0, 3 * outcomes["ok"])
    assert project.replay().ret == 0
    assert project.live().ret == 0
    assert project.properties()["test_lift.registered"] == "pre-registered"
    assert_whole(project, api, 90)


@pytest.mark.parametrize("seed", range(2))
def test_an_early_verdict_is_the_full_studys(project, api, seed):
    rng = random.Random(seed)
    chance = {True: rng.random(), False: rng.random()}
    high = lambda body: rng.random() < chance["150" in str(body["messages"][0])]  # noqa: E731
    api.answer = lambda body: {"content": [use("submit_quote", price=120 if high(body) else 80)]}
    project.edit("repeats=6", "repeats=20").live("--forklab-stop-early")
    early = project.properties()["test_lift.verdict"]
    chance = {key: 1 - value for key, value in chance.items()}
    project.live()
    assert project.properties().items() >= {("test_lift.verdict", early), ("runs", "40")}


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_map_takes_one_batch_a_turn_and_a_tool_that_varies_stops_it(project, api, wrapped):
    project.write(f"""
        import random
        from pytest_forklab import Design, Experiment, recorded
        panel = Experiment("panel", Design(n=[1]))

        def roll() -> float:
            return random.SystemRandom().random()

        tool = recorded(roll) if {wrapped} else roll

        @panel.trial
        def test_it(model):
            model.map(lambda seat: model.run(f"Seat {{seat}}.", tools=[tool]), range(5))
    """)
    api.answer = tool_loop
    result = project.live("--forklab-batch")
    assert [len(batch.requests) for batch in api.batches] == [5] * (3 if wrapped else 2)
    assert (result.ret, "cannot be replayed" in result.stdout.str()) == (0 if wrapped else 1, not wrapped)


def test_an_arm_whose_verdict_is_settled_is_left_while_another_goes_on(project, api):
    project.edit("repeats=6", "repeats=40").edit("@quotes.hypothesis\ndef test_lift", "def _unused").add("""
        @quotes.hypothesis
        def test_easy(runs): assert runs.where(anchor=150).rate("above") > 0.1

        @quotes.hypothesis
        def test_hard(runs): assert runs.where(anchor=50).rate("above") < 0.08
    """)
    assert project.live("--forklab-stop-early").ret == 0
    bought = [run["cell"]["anchor"] for run in project.lines("runs") if run["outcome"] == "ok"]
    assert (bought.count(150), bought.count(50)) == (8, 40)
