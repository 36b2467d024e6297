"""Running the same command again buys only what is missing."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_forklab.cli import main
from pytest_forklab.records.journal_file import JournalFile

from .kills import kill_and_resume
from .project import CALLS, RUNS, anchored

pytestmark = pytest.mark.usefixtures("few_lanes")


@pytest.fixture(autouse=True)
def _anchored(api):
    api.answer = anchored


def test_a_repeat_is_a_new_sample_and_more_repeats_buy_only_themselves(project, api):
    project.live()
    assert len({call["reply"]["id"] for call in project.lines("calls", kind="call")}) == CALLS
    project.live().stdout.fnmatch_lines(["Nothing needed buying."])
    result = project.edit("repeats=6", "repeats=7").live()
    assert len(api.requests) == CALLS + 6
    result.stdout.fnmatch_lines(["*14 of 14 runs scored, 42 calls, USD * (USD * earlier)*"])


@pytest.mark.parametrize("args", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_kills_at_random_moments(project, api, args):
    kill_and_resume(project, api, kills=2, args=args)


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, []), (signal.SIGINT, ["-n2"]), (signal.SIGTERM, [])])
def test_ctrl_c_and_sigterm_keep_the_replies_in_flight(project, api, number, workers):
    api.latency = 0.2
    process = project.needing_workers().spawn("-m", "live", "--forklab-concurrency=8", *workers)
    api.on_request = lambda body: len(api.requests) == 15 and os.killpg(process.pid, number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    assert len(project.lines("calls", kind="call")) == len(api.requests) < CALLS
    api.latency = 0
    assert project.live().ret == 0
    assert len(api.requests) == CALLS


@pytest.mark.parametrize("cut", [1, 40])
def test_a_torn_last_line(project, api, cut):
    project.live()
    path = project.folder() / "calls.jsonl"
    whole = path.read_bytes()
    torn = whole[: whole.index(b"\n", whole.rindex(b'{"kind":"call"')) + 1][:-cut]
    for name in ("facts.json", "runs.jsonl"):
        (project.folder() / name).unlink()
    path.write_bytes(torn)
    assert project.live().ret == 0
    assert len(api.requests) == CALLS + (cut > 1)
    assert path.read_bytes().startswith(torn)
    assert project.replay().ret == 0
    assert main(["verify", str(project.folder())]) == 0


def test_damage_in_the_middle_stops_everything_and_changes_nothing(project, api):
    project.live()
    path = project.folder() / "calls.jsonl"
    path.write_text(path.read_text().replace("\n", "\n<<<<<<< HEAD\n", 1))
    before = project.files()
    project.live().stdout.fnmatch_lines(["Line 2 of *calls.jsonl is damaged. Restore the file from git*"])
    assert (project.files(), len(api.requests)) == (before, CALLS)


def test_records_survive_gits_line_ends(project, api):
    project.live()
    for path in project.folder().glob("*.json*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert project.live().ret == 0
    assert (len(api.requests), project.json("facts")["post_hoc"]) == (CALLS, [])


def test_a_full_disk_stops_buying_and_the_spare_room_takes_the_replies_in_flight(project, api, monkeypatch):
    flush = JournalFile._flush

    def flush_unless_full(file):
        if file._size > 9000 and file.spare and not file.spare._file.closed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(file)

    api.latency = 0.1
    with monkeypatch.context() as patch:
        patch.setattr(JournalFile, "_flush", flush_unless_full)
        result = project.live("--forklab-concurrency=8")
    result.stdout.fnmatch_lines(["*calls.jsonl cannot be written: No space left on device."])
    assert len(project.lines("calls", kind="call")) == len(api.requests) < CALLS
    assert project.live().ret == 0
    assert len(api.requests) == CALLS


def test_a_file_that_cannot_grow_at_all_loses_only_what_was_in_flight(project, api):
    resource = pytest.importorskip("resource")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))  # noqa: E731
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    output = project.spawn("-m", "live", "--forklab-concurrency=2", "--junitxml=", preexec_fn=limit, env=env)
    assert "lines of calls.jsonl are lost" in output.communicate(timeout=60)[0]
    assert project.live().ret == 0
    assert CALLS <= len(api.requests) <= CALLS + 2


def test_a_second_invocation_on_one_study_is_turned_away(project, api):
    api.hold_while = lambda body: True
    first = project.spawn("-m", "live")
    while not api.requests and first.poll() is None:
        time.sleep(0.02)
    first.send_signal(signal.SIGSTOP)
    try:
        project.live().stdout.fnmatch_lines(["Another invocation is working on *"])
    finally:
        api.hold_while = lambda body: False
        first.send_signal(signal.SIGCONT)
    first.communicate(timeout=60)
    assert (first.returncode, len(api.requests)) == (0, CALLS)


@pytest.mark.parametrize("args", [[], ["-n", "1"], ["-k", "150-6"], ["test_quotes.py::test_quote[150-6]"]], ids=str)
def test_an_edited_prompt_stops_before_spending_even_where_the_recorded_runs_are_deselected(project, api, args):
    project.needing_workers().live()
    before = project.files()
    result = project.edit("repeats=6", "repeats=7").edit("mentioned", "insisted on").live(*args)
    result.stdout.fnmatch_lines(["-messages*'The buyer mentioned*", "+messages*insisted on*", "  pytest *-reuse=*"])
    assert (result.ret, len(api.requests), project.files()) == (1, CALLS, before)


def test_an_edited_prompt_is_a_loud_miss_in_replay_and_fine_in_a_new_study(project, api):
    project.live()
    result = project.edit("Look up a", "Fetch a").replay()
    result.stdout.fnmatch_lines(["+tools[[]0[]].description: *Fetch a*"])
    result.assert_outcomes(errors=RUNS, skipped=1)
    before = project.files()
    assert project.replay("--forklab-rescore").ret == 1
    assert project.files() == before
    assert project.live("--forklab-study=second").ret == 0


def test_rescoring_does_not_accept_runs_that_were_never_bought(project, api):
    project.live()
    before = project.files()
    for flags in ([], ["--forklab-rescore"]):
        project.edit("repeats=6", "repeats=6 + 1").replay(*flags).stdout.fnmatch_lines(["The design differs*-m live."])
    assert project.files() == before


def test_another_rootdir_does_not_buy_the_study_again(project, api):
    project.live()
    project.live("--rootdir=..").stdout.fnmatch_lines(["This study is in *, but pytest's rootdir is *"])
    assert len(api.requests) == CALLS


def test_a_crash_in_the_trial_keeps_its_calls_and_never_replaces_a_result(project, api):
    project.edit("    recorder.measure", "    os.environ['NEEDED']\n    recorder.measure").live()
    assert {(run["outcome"], len(run["call_ids"])) for run in project.lines("runs")} == {("error", 3)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEEDED", "1")
        assert project.live().ret == 0
    before = project.files()
    project.live().stdout.fnmatch_lines(["*now fails on its recorded calls*"])
    assert (len(api.requests), project.files()) == (CALLS, before)


def test_identical_requests_in_a_map_keep_their_places_whatever_their_order(project, api):
    project.write("""
        import time
        from pytest_forklab import Design, Experiment
        drafts = Experiment("drafts", Design(n=[1]))

        @drafts.trial
        def test_it(model):
            def draft(delay):
                time.sleep(delay)
                return model.run("Draft.")
            model.run(f"Choose from {model.map(draft, [0.2, 0])}.")
    """)
    api.answer = lambda body: {"content": [{"type": "text", "text": f"Draft {len(api.requests)}."}]}
    assert project.live().ret == project.replay().ret == 0
    assert main(["verify", str(project.folder())]) == 0


def test_nothing_is_bought_beside_recorded_runs_that_a_skip_keeps_from_being_checked(project, api):
    project.live("-k", "150")
    project.pytester.makeconftest(
        "import pytest\ndef pytest_runtest_setup(item): '[150' in item.name and pytest.skip()"
    )
    project.edit("mentioned", "said").live().stdout.fnmatch_lines(["*is skipped, so *Lift the skip."])
    assert len(api.requests) == CALLS / 2


def test_socket_workers_share_no_folder_hold_no_key_and_one_is_killed(project, api, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC")}
    serve = """if True:
        import os
        from execnet.gateway_base import get_execmodel
        from execnet.script import socketserver
        socketserver.execmodel = get_execmodel("thread")
        listener = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
        print(listener.getsockname()[1], flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        socketserver.startserver(listener)
    """
    machines, specs = [], []
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "test_quotes.py").write_text(project.module.read_text())
        machines.append(subprocess.Popen([sys.executable, "-c", serve], cwd=tmp_path / name, env=env, stdout=-1))
        port = next(line for line in machines[-1].stdout if line.strip().isdigit())
        specs += ["--tx", f"socket=127.0.0.1:{int(port)}//chdir={tmp_path / name}"]
    api.latency, api.on_request = 0.2, lambda body: len(api.requests) == 15 and machines[0].kill()
    try:
        result = project.live("--dist=load", "--forklab-concurrency=8", *specs)
    finally:
        for machine in machines:
            machine.kill()
            machine.communicate()
    result.assert_outcomes(passed=RUNS + 1)
    assert project.json("facts")["cost_usd"]["total"] == pytest.approx(api.bill_usd)
    assert not list(tmp_path.rglob("records"))
    assert project.live().ret == 0
    assert (len(api.requests), project.properties()["test_lift.verdict"]) == (CALLS, "supported")
