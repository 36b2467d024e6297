"""Each live run is a plain pytest item, alone in its process, while many overlap."""

import os
import signal
import socket
import sys
import time

import psutil
import pytest

from .project import CALLS, RUNS, anchored, still_running, text

HEAD = """
import datetime, os, pathlib, sqlite3, threading, time
import pytest
from pytest_forklab import Design, Experiment

LOG = pathlib.Path("log.txt").absolute()
def log(text):
    with LOG.open("a") as file:
        file.write(text + "\\n")

lanes = Experiment("lanes", Design(tone=["a", "b"], repeats=3))
"""


def logged(project):
    return (project.path / "log.txt").read_text().splitlines()


def hold_replies_until(api, count):
    api.answer = lambda body: {"content": [text("Done.")]}
    api.hold_until_in_flight(count)


def test_data_is_set_up_once_and_what_holds_a_file_or_thread_is_never_forked(project, api):
    project.write(HEAD).add("""
        @pytest.fixture(scope="session")
        def data():
            log("data up")
            yield [1, 2]
            log("data down")

        @pytest.fixture(scope="module")
        def connection(data):
            connection = sqlite3.connect(LOG.with_name(f"{os.getpid()}.db"))
            connection.execute("create table if not exists t(n)")
            yield connection, os.getpid()
            connection.close()

        @pytest.fixture(scope="module")
        def worker():
            stop = threading.Event()
            thread = threading.Thread(target=stop.wait)
            thread.start()
            yield thread
            stop.set(), thread.join()

        @pytest.fixture(scope="module")
        def later_data():
            log("later data up")

        @pytest.fixture(autouse=True)
        def each():
            yield
            log("run down")

        @lanes.trial
        def test_it(data, connection, worker, later_data, model):
            model.run("Go.")
            assert (data, connection[1], worker.is_alive()) == ([1, 2], os.getpid(), True)
    """)
    hold_replies_until(api, 6)
    project.live().assert_outcomes(passed=6)
    assert api.peak_in_flight == 6
    assert logged(project) == ["data up", "later data up", *["run down"] * (6 + 1 + 6), "data down"]


SHARING = """
    @pytest.fixture(scope="session")
    def path(tmp_path_factory):
        return PATH

    @lanes.trial
    def test_it(path, model, recorder):
        path.write_text("")
        model.run("One.")
        with path.open("a") as file:
            file.write("x")
        model.run("Two.")
        recorder.measure(alone=path.read_text() == "x")

    @lanes.hypothesis
    def test_few(runs):
        assert runs.rate("alone") > 0.5
"""


@pytest.mark.parametrize(
    "path", ["tmp_path_factory.mktemp('db') / 'f'", "pathlib.Path(__import__('tempfile').mkdtemp(), 'f')"]
)
def test_a_wide_fixtures_temporary_file_is_each_lanes_own(project, api, path):
    api.hold_until_in_flight(2)
    project.write(HEAD).add(SHARING.replace("PATH", path)).live().assert_outcomes(passed=7)
    assert api.peak_in_flight > 1


def test_runs_that_share_a_file_give_no_verdict_until_they_go_alone(project, api, monkeypatch):
    monkeypatch.setattr("pytest_forklab.engine.results.check_replay", lambda scheduler, task, run, then: then(None))
    api.hold_while = lambda body: len(api.requests) < (6 if "One." in str(body) else 12)
    result = project.write(HEAD).add(SHARING.replace("PATH", "LOG")).live()
    result.stdout.fnmatch_lines(["*cannot be replayed*", "measure 'alone': False -> True", "*--forklab-concurrency=1*"])
    assert (result.ret, project.properties()["test_few.verdict"]) == (1, "inconclusive")
    result.assert_outcomes(passed=6, errors=6, skipped=1)
    assert (project.path / "junit.xml").read_text().count("<error ") == 6
    project.live("--forklab-concurrency=1").assert_outcomes(passed=7)
    assert (len(api.requests), project.properties()["test_few.registered"]) == (12, "pre-registered")


USES = {
    "file": "LOG.with_name('notes').write_text('x')",
    "renamed": "(tmp_path / 'new').touch(), (tmp_path / 'new').replace(LOG.with_name('notes'))",
    "sqlite": "sqlite3.connect('shop.db').close()",
    "server": "socket.create_connection(('127.0.0.1', PORT)).close()",
    "nothing": "open(__file__).close(), urlopen(model.env['ANTHROPIC_BASE_URL'] + '/v1/models')",
}


@pytest.mark.parametrize("use", USES)
def test_every_run_that_shares_something_is_replayed_alone(project, api, monkeypatch, use):
    for name in ("FEWEST_ALONE", "SHARE_OF_TIME"):
        monkeypatch.setattr(f"pytest_forklab.engine.replay_checks.{name}", 0)
    hold_replies_until(api, 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.write(HEAD).add(f"""
            import socket, subprocess
            from urllib.request import urlopen
            PORT = {server.getsockname()[1]}

            @lanes.trial
            def test_run(tone, tmp_path, model):
                {USES[use]}
                subprocess.run(f"echo ran >> {{LOG.name}}", shell=True)
                model.run("Hello.")
        """).live().assert_outcomes(passed=6)
    assert len(logged(project)) == 6 + 1 + 6 * (use != "nothing")


def test_experiments_overlap_and_each_keeps_its_own_module_fixtures(project, api):
    project.module.unlink()
    for day in (1, 2, 3):
        (project.path / f"test_{day}.py").write_text(f"""if True:
            import datetime, freezegun, pytest
            from pytest_forklab import Design, Experiment
            dated = Experiment("day{day}", Design(repeats=2))

            @pytest.fixture(scope="module", autouse=True)
            def frozen():
                with freezegun.freeze_time("2001-01-0{day}"):
                    yield

            @dated.invariant
            def test_first(): assert datetime.date.today().day == {day}

            @dated.trial
            def test_it(model):
                model.run(f"It is {{datetime.date.today()}}.", system="Rules. " * 600)
                assert datetime.date.today().day == {day}
        """)
    hold_replies_until(api, 6)
    project.pytester.runpytest_subprocess("-m", "live").assert_outcomes(passed=9)
    assert api.peak_in_flight == 6
    assert '"at":"2001' not in next(project.path.glob("records/day1/*/calls.jsonl")).read_text()


def test_a_thread_or_connection_from_import_makes_the_lanes_spawn(project, api):
    project.write(HEAD).add("""
        database = sqlite3.connect("shared.db")
        database.execute("create table if not exists t(n)")
        IMPORTED_IN = os.getpid()

        @lanes.trial
        def test_it(model):
            model.run("Go.")
            assert IMPORTED_IN == os.getpid()
    """)
    result = project.pytester.runpytest_subprocess("-m", "live", "--forklab-concurrency=2")
    result.assert_outcomes(passed=6)
    result.stdout.fnmatch_lines(["forklab: Collecting the tests opened the file *shared.db, so lanes are spawned*"])


def test_a_spawned_lane_shows_what_it_prints_under_s(project, api):
    project.edit("    recorder.measure", "    print('said in a lane')\n    recorder.measure")
    result = project.pytester.runpytest_subprocess("-m", "live", "-s", "-k", "150-0", "--forklab-spawn")
    result.stdout.fnmatch_lines(["*said in a lane*"])


def test_a_spawned_lane_that_cannot_start_is_one_clear_error(project, api):
    project.add("if os.path.exists('seen'): os._exit(os.write(1, b'only once'))\nopen('seen', 'w').close()\n")
    project.live("--forklab-spawn", "--capture=sys").stdout.fnmatch_lines(
        ["No process could be started for *", "*only once*"]
    )
    assert api.attempts == 0


def test_output_properties_and_warnings_stay_with_their_run(project, api):
    project.write(HEAD).add("""
        @lanes.trial
        def test_it(tone, repeat, model, request):
            print(f"before {tone}{repeat}")
            model.run("Go.")
            os.system(f"echo after {tone}{repeat}")
            request.node.user_properties.append(("day", datetime.date(2001, 1, 1)))
            __import__("warnings").warn(f"careful {tone}")
            assert False
    """)
    api.latency = 0.1
    recorded = project.pytester.inline_run("-m", "live")
    reports = [report for report in recorded.getreports("pytest_runtest_logreport") if report.failed]
    runs = [report.nodeid[-4] + report.nodeid[-2] for report in reports]
    assert [report.capstdout for report in reports] == [f"before {run}\nafter {run}\n" for run in runs]
    assert (len(runs), reports[0].user_properties) == (6, [("day", "2001-01-01")])
    warned = {str(call.warning_message.message) for call in recorded.getcalls("pytest_warning_recorded")}
    assert warned >= {"careful a", "careful b"}


def test_a_crash_is_tried_once_more_and_then_an_error_of_that_run_alone(project, api, workers):
    api.answer, api.latency = anchored, 0.05
    project.edit("    recorder.measure", "    crash(anchor, repeat)\n    recorder.measure").add("""
        def crash(anchor, repeat):
            if (anchor, repeat) == (50, 1) or ((anchor, repeat) == (50, 0) and not os.path.exists("crashed")):
                repeat or open("crashed", "w").close()
                os._exit(1)
    """)
    project.live(*workers).stdout.fnmatch_lines(["The run's process crashed*"])
    assert [(run["repeat"], run["cause"]) for run in project.lines("runs") if run["cause"]] == [(1, "crash")]
    assert project.edit("(50, 1) or", "(0, 0) or").live().ret == 0
    assert len(api.requests) == CALLS


def test_x_stops_buying_at_the_first_failure(project, api, workers):
    api.answer = anchored
    result = project.edit("    recorder.measure", "    assert False\n    recorder.measure").live(
        "-x", "--forklab-concurrency=2", *workers
    )
    assert result.parseoutcomes() in ({"failed": 1}, {"failed": 2})
    assert len(project.lines("calls", kind="call")) == len(api.requests) < CALLS / 2


def test_a_timeouts_alarm_is_an_error_that_is_mended_for_free(project, api, monkeypatch):
    api.answer = anchored
    project.edit("    return 100.0", "    'SLOW' in os.environ and run_out_of_time()\n    return 100.0").add("""
        import signal, time
        def run_out_of_time():
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            time.sleep(100)
    """)
    monkeypatch.setenv("SLOW", "1")
    project.pytester.runpytest_subprocess("-m", "live", "--timeout=100", "-k", "50-0")
    assert {(run["outcome"], run["cause"]) for run in project.lines("runs")} == {("error", "timeout")}
    monkeypatch.delenv("SLOW")
    project.live().assert_outcomes(passed=RUNS + 1)
    assert (len(api.requests), project.properties()["test_lift.registered"]) == (CALLS, "pre-registered")


@pytest.mark.parametrize(
    "stuck", ["@lanes.trial\ndef test_it", "@pytest.fixture(scope='module')\ndef slow"], ids=["trial", "fixture"]
)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_what_is_stuck_is_torn_down_and_no_process_is_left(project, api, number, stuck):
    project.write(HEAD).add("""
        @pytest.fixture(scope=SCOPE)
        def resource():
            yield
            log("down")

        STUCK(resource):
            __import__("subprocess").Popen(["sleep", "100"])
            log("stuck")
            time.sleep(100)
    """).edit("STUCK", stuck).edit("SCOPE", "'function'" if "trial" in stuck else "'module'")
    project.add("" if "trial" in stuck else "@lanes.trial\ndef test_it(slow): pass\n")
    process, log = project.spawn("-m", "live", "-k", "a-0"), project.path / "log.txt"
    while process.poll() is None and not (log.exists() and log.read_text()):
        time.sleep(0.02)
    started = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    process.communicate(timeout=60)
    assert (len(started) >= 3, still_running(started)) == (True, [])
    assert logged(project) == ["stuck", "down"]


def test_a_low_limit_of_open_files_is_raised_to_fit_the_lanes(project, api):
    """macOS starts with 256."""
    pytest.importorskip("resource")
    api.answer = anchored
    project.add("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        @quotes.invariant
        def test_limit():
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 256 + 3 * 2
    """)
    process = project.spawn("-m", "live", "--forklab-concurrency=2")
    said = process.communicate()[0]
    assert process.returncode == 0, said


def test_nothing_stays_frozen_in_a_process_that_calls_pytest(project, api):
    api.answer = anchored
    program = """if True:
        import gc, pytest
        before = gc.get_freeze_count()
        assert pytest.main(["-m", "live"]) == 0
        assert gc.get_freeze_count() <= before and gc.isenabled()"""
    assert project.pytester.run(sys.executable, "-c", program).ret == 0


ORDINARY = """
    import pytest
    @pytest.mark.live
    def test_ordinary(worker_id):
        assert worker_id.startswith("gw")
"""


def test_workers_start_only_if_an_ordinary_test_may_be_selected(project, api):
    api.answer = anchored
    project.pytester.makepyfile(test_unmarked="def test_other(): assert False")
    alone = project.live("-n", "2")
    alone.assert_outcomes(passed=RUNS + 1, deselected=1, warnings=0)
    alone.stdout.no_fnmatch_line("2 workers*")
    project.pytester.makepyfile(test_marked=ORDINARY)
    project.live("-n", "2", "--forklab-study=beside").assert_outcomes(passed=RUNS + 2)
    assert project.json("facts", "beside")["finished"] == RUNS


def test_a_file_that_only_a_cycle_holds_is_flushed_at_exit(project):
    project.add("""
        class Log:
            file = open("log.txt", "w")
            file.write("kept")
    """)
    assert project.pytester.runpytest_subprocess("-m", "fake").ret == 0
    assert logged(project) == ["kept"]
