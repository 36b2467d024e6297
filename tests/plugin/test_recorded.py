"""Tools run again, `recorded` steps run once, and a trial that cannot be replayed is named."""

import json
import re

import pytest

from pytest_forklab import recorded
from pytest_forklab.cli import main

from ..docs_examples import blocks
from .project import CALLS, RUNS, anchored, text, use

pytestmark = pytest.mark.usefixtures("few_lanes")

HEAD = """
import asyncio, os, pathlib, shutil, threading, time, uuid
from pytest_forklab import Design, Experiment, ToolError, recorded

HITS = pathlib.Path("hits.txt").absolute()
def hit():
    with HITS.open("a") as file:
        file.write("x")
    return uuid.uuid4().hex

steps = Experiment("steps", Design(tone=["a", "b"]))
"""


def hits(project):
    path = project.path / "hits.txt"
    return len(path.read_text()) if path.exists() else 0


def settled(project, api):
    """Going live again, replaying and verifying all pass, and neither call, run nor change anything."""
    before = project.lines("runs"), hits(project), len(api.requests)
    assert project.live().ret == project.replay().ret == main(["verify", str(project.folder())]) == 0
    assert (project.lines("runs"), hits(project), len(api.requests)) == before
    return [run["measures"] for run in before[0]]


@pytest.mark.parametrize("args", [[], ["--forklab-batch"]], ids=["direct", "batch"])
def test_a_whole_agent_runs_once_with_its_calls_files_and_measures(project, api, args):
    project.write(HEAD).add("""
        @steps.trial
        def test_it(tone, tmp_path, model, recorder):
            (tmp_path / "old").mkdir(), (tmp_path / "old" / "gone.txt").write_text("x")

            @recorded(fake=lambda task, folder: {"id": "fake"})
            def agent(task, folder):
                thread = threading.Thread(target=model.run, args=[f"{task} {uuid.uuid4()}"])
                thread.start(), thread.join()
                shutil.rmtree(folder / "old"), (folder / "empty").mkdir()
                (folder / "run.sh").write_bytes(b"\\xff\\r\\n" + os.fsencode(folder)), (folder / "run.sh").chmod(0o755)
                (folder / "link").symlink_to(folder / "run.sh")
                recorder.measure(inside=recorded(hit)())
                return {"id": hit(), "pair": (1, 2)}

            began, value = recorded(time.time)(), agent(tone, folder=tmp_path)
            model.run(f"Sum up {value}.")
            recorder.measure(value=value, took=recorded(time.time)() - began, calls=len(model.calls))
            recorder.measure(files=sorted(path.name for path in tmp_path.rglob("*")))
            if value["id"] != "fake":
                assert (tmp_path / "link").read_bytes() == b"\\xff\\r\\n" + os.fsencode(tmp_path)
                assert os.access(tmp_path / "run.sh", os.X_OK)
    """)
    assert (project.run().ret, hits(project)) == (0, 0)
    assert (project.live(*args).ret, hits(project), len(api.requests)) == (0, 4, 4)
    for measures in settled(project, api):
        assert (measures["files"], measures["calls"]) == (["empty", "link", "run.sh"], 2)
        assert (measures["value"]["pair"], measures["took"] > 0, len(measures["inside"])) == ([1, 2], True, 32)
    next((project.folder() / "blobs").glob("[0-9a-f]*")).write_text("changed")
    project.replay().stdout.fnmatch_lines(["*blobs/* is missing or was changed*"])
    assert main(["verify", str(project.folder())]) == 1


def test_async_steps_overlap_and_a_step_that_was_cut_off_starts_again(project, api):
    project.write(HEAD).add("""
        found = []

        @recorded
        async def search(query):
            while query == "slow" and len(found) < 2:
                await asyncio.sleep(0.01)
            if query == "slow" and "CRASH" in os.environ:
                os._exit(1)
            return hit()

        async def find(query):
            found.append(result := await search(query))
            return result

        @steps.trial
        async def test_it(recorder):
            found.clear()
            recorder.measure(found=await asyncio.gather(find("slow"), find("quick"), find("quick")))
    """)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRASH", "1")
        assert (project.live().ret, hits(project)) == (1, 4)
    assert (project.live().ret, hits(project)) == (0, 6)
    assert [len(set(measures["found"])) for measures in settled(project, api)] == [3, 3]
    project.edit('find("slow")', 'find("fast")').live().stdout.fnmatch_lines(["-query: 'slow'", "+query: 'fast'"])
    assert hits(project) == 6


def test_an_exception_is_kept_if_the_run_goes_on_and_tried_again_if_it_ends_the_run(project, api, monkeypatch):
    project.write(HEAD).add("""
        class Busy(KeyError):
            def __init__(self, *, status):
                super().__init__(hit())
                self.status = status

        @recorded
        def fetch():
            raise Busy(status=503)

        @steps.trial
        def test_it(recorder):
            try:
                fetch()
            except Busy as error:
                recorder.measure(said=f"{type(error).__name__}: {error}", status=error.status)
            recorded(lambda: 1 / ("DOWN" not in os.environ))()
    """)
    monkeypatch.setenv("DOWN", "1")
    project.live().assert_outcomes(errors=2)
    monkeypatch.delenv("DOWN")
    assert (project.live().ret, hits(project)) == (0, 2)
    assert [(measures["said"][:7], measures["status"]) for measures in settled(project, api)] == [("Busy: '", 503)] * 2


EDITABLE = """
    import app

    GREETING = "Hello"
    class Polish:
        def __call__(self, text): return self.clean(text)
        def clean(self, text): return text.strip()
    polish = Polish()

    @recorded
    def ask(tone):  # a comment
        return hit() and polish(app.answer(f"{GREETING} {tone}"))

    @steps.trial
    def test_it(tone, model, recorder):
        model.run(f"Before {tone}")
        recorder.measure(said=ask(tone), other=1)
"""


@pytest.fixture
def editable(project):
    (project.path / "words.py").write_text("END = '!'")
    (project.path / "app.py").write_text("from words import END\ndef answer(text): return text + END")
    return project.write(HEAD).add(EDITABLE)


@pytest.mark.parametrize(
    ("file", "old", "new", "same"),
    [
        ("test_quotes", "# a comment", "\n", True),
        ("test_quotes", "@recorded", "@recorded(fake=None)", True),
        ("test_quotes", "other=1", "other=2", True),
        ("test_quotes", "import asyncio,", "import json, asyncio,", True),
        ("words", "'!'", '"!"  # loud', True),
        ("test_quotes", "} {tone}", "}, {tone}", False),
        ("test_quotes", "Hello", "Howdy", False),
        ("test_quotes", "strip", "lower", False),
        ("app", "text + END", "END + text", False),
        ("words", "!", "?", False),
    ],
)
def test_which_edits_a_steps_digest_sees(editable, file, old, new, same):
    def digests():
        assert editable.run().ret == 0
        return {line.get("code") for line in editable.lines("calls", "fake", "step")} - {None}

    before, path = digests(), editable.path / f"{file}.py"
    path.write_text(path.read_text().replace(old, new))
    editable.add("")  # Forgets the compiled files.
    assert (len(before), digests() == before) == (1, same)


@pytest.mark.parametrize("step", ["recorded(polish)", "recorded(polish.__call__)", "recorded(lambda x: polish(x))"])
def test_an_edit_is_seen_in_any_kind_of_callable(editable, api, step):
    editable.edit("said=ask", f"said={step}").live("-k", "a-0")
    editable.edit("strip", "lower").live().stdout.fnmatch_lines(["*has been edited since it ran*"])
    assert len(api.requests) == 1


def test_an_edited_function_replays_but_its_steps_get_no_new_neighbours(editable, api):
    editable.live("--forklab-study=a", "-k", "a-0")
    editable.edit("Hello", "Howdy")
    assert editable.replay("--forklab-study=a", "-k", "a-0").ret == 0
    refused = editable.live("--forklab-study=a")
    refused.stdout.fnmatch_lines(["*recorded function ask has been edited*", "*--forklab-reuse=a", "If the edit *"])
    assert (refused.ret, len(api.requests), hits(editable)) == (1, 1, 1)
    harmless = re.search(r"--forklab-harmless-edit=\w+", refused.stdout.str())[0]

    def said(study, *args):
        assert editable.live(f"--forklab-study={study}", *args).ret == 0
        return sorted(run["measures"]["said"] for run in editable.lines("runs", study))

    assert (said("b", "--forklab-reuse=a"), len(api.requests)) == (["Howdy a!", "Howdy b!"], 2)
    assert said("c", "--forklab-reuse=a", harmless) == ["Hello a!", "Howdy b!"]
    assert editable.edit("Howdy", "Hi").live("--forklab-study=a", harmless).ret == 1
    editable.edit("Hi", "Howdy")
    assert said("a", harmless) == said("a") == ["Hello a!", "Howdy b!"]


def test_a_plan_runs_no_function_that_lacks_a_fake_unless_it_is_told_to(editable, capsys):
    def plan(*args):
        with editable.forgetting():
            return main(["plan", "--pool=1", *args]), hits(editable)

    assert plan() == (2, 0)
    assert "The recorded function ask has no fake=" in capsys.readouterr().err
    assert plan("--run-recorded") == (0, 2)
    editable.run().stdout.fnmatch_lines(["*The recorded function ask has no fake=, so it really runs."])
    editable.edit("@recorded", "@recorded(fake=str)")
    assert plan() == (0, 4)


def test_outside_a_trial_a_recorded_function_is_the_function():
    assert recorded(lambda: (1, 2), fake=lambda: 0)() == (1, 2)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("model.run(f'Ticket {uuid.uuid4()}')", "+messages[[]0[]].content: 'Ticket *"),
        ("model.run('Go.'), recorder.measure(took=time.perf_counter())", "measure 'took': * -> *"),
    ],
    ids=["prompt", "measure"],
)
def test_what_varies_is_named_by_a_fake_and_stops_a_live_study(project, api, body, said):
    project.write(HEAD.replace('"b"]', '"b"], repeats=10')).add(f"@steps.trial\ndef test_it(model, recorder): {body}\n")
    for args in ([], ["-m", "live", "--forklab-concurrency=1"]):
        result = project.run(*args)
        result.stdout.fnmatch_lines(["steps[[]*[]] cannot be replayed, *", said, "Wrap a clock*recorded()*"])
        assert result.ret == 1
    assert len(api.requests) == 1


def test_a_measure_that_begins_to_vary_replaces_no_result(project, api):
    api.answer = anchored
    project.live()
    before = project.files()
    project.edit("price=quote.price", "price=os.urandom(4).hex()").live().stdout.fnmatch_lines(["*cannot be replayed*"])
    assert project.files() == before


def test_the_workspace_has_one_path_for_the_model_and_the_records(project, api):
    project.write(HEAD).add("""
        @steps.trial
        def test_it(tmp_path, model, recorder):
            def write(path: str) -> dict:
                pathlib.Path(path).write_text("x")
                return {"wrote": path, "in": tmp_path.name}
            recorder.measure(said=model.run(f"Work in {tmp_path}", tools=[write]), done=(tmp_path / "out").exists())
    """)
    path = "/tmp/forklab-workspace/out"
    api.answer = lambda body: {"content": [use("write", path=path) if len(body["messages"]) == 1 else text(path)]}
    assert project.live().ret == 0
    assert settled(project, api) == [{"said": path, "done": True}] * 2
    results = {body["messages"][2]["content"][0]["content"] for body in api.requests if len(body["messages"]) > 1}
    assert list(map(json.loads, results)) == [{"wrote": path, "in": "forklab-workspace"}]


def test_ignored_text_is_sent_and_a_resumed_run_resends_it_as_recorded(project, api, monkeypatch):
    api.answer, api.fault = anchored, lambda n, body: "no_credit" if n == 5 else None
    project.edit("tools=[", "system=f\"Today is {os.environ['DAY']}.\", tools=[")
    monkeypatch.setenv("DAY", "2027-01-01")
    assert project.live("--forklab-concurrency=1").ret == 1
    monkeypatch.setenv("DAY", "2027-01-02")
    project.live().stdout.fnmatch_lines(["+system: 'Today is 2027-01-02.'"])
    assert project.edit("fakes=FAKES", r"ignore=[r'\d{4}-\d\d-\d\d']").live().ret == 0
    days = [body["system"][0]["text"][-2] for body in api.requests]
    assert (days.count("1"), days.count("2"), api.rejected) == (6, CALLS - 6, [])
    monkeypatch.setenv("DAY", "2027-01-03")
    settled(project, api)
    project.edit("Today is", "It is").live().stdout.fnmatch_lines(["+system: 'It is .'"])


def test_a_tool_whose_result_has_changed_stops_the_study_but_not_a_pilot(project, api):
    api.answer = anchored
    project.live("-k", "150"), project.live("--forklab-pilot=2")
    bought = len(api.requests)
    project.edit("return 100.0", "return 90.0").live().stdout.fnmatch_lines(["-messages*'100.0'", "+messages*'90.0'"])
    assert len(api.requests) == bought
    assert (project.live("--forklab-pilot=2").ret, len(api.requests)) == (0, bought + 4)


def test_a_trial_that_no_longer_makes_a_recorded_call_is_edited(project, api):
    project.write(HEAD).add("@steps.trial\ndef test_it(model):\n    model.run('One.')\n    model.run('Two.')\n").live()
    result = project.edit("model.run('Two.')", "").live()
    result.stdout.fnmatch_lines(["It no longer makes this call:", "*'Two.'"])
    assert result.ret == 1


@pytest.mark.parametrize("wrap", ["", "@__import__('pytest_forklab').recorded\n"], ids=["plain", "recorded"])
def test_a_tool_that_never_works_is_an_error_and_mending_it_keeps_the_registration(project, api, wrap):
    api.answer = anchored
    project.edit("def list_price", f"{wrap}def list_price").edit("return 100.0", "return float(open('price').read())")
    project.live().assert_outcomes(errors=RUNS, skipped=1)
    assert "list_price has never worked in this study: FileNotFoundError" in project.cases()["test_quote[50-0]"][1]
    assert (
        project.properties()["tool_errors.list_price"]
        == str(project.json("facts")["tool_errors"]["list_price"])
        == "24"
    )
    assert (project.replay().ret, project.properties()["test_lift.verdict"]) == (1, "inconclusive")
    (project.path / "price").write_text("100")
    project.live().assert_outcomes(passed=RUNS + 1)
    assert (len(api.requests), project.properties()["test_lift.registered"]) == (CALLS + 2 * RUNS, "pre-registered")
    settled(project, api)


@pytest.mark.parametrize(
    "body",
    [
        "raise __import__('pytest_forklab').ToolError('Closed.')",
        "return 1 / ('50-0' not in os.environ['PYTEST_CURRENT_TEST'])",
    ],
)
def test_a_failure_that_is_meant_or_occasional_is_the_models_to_handle(project, api, body):
    api.answer = anchored
    project.edit("return 100.0", body).live().assert_outcomes(passed=RUNS + 1)
    assert project.json("facts")["tool_errors"]["list_price"] in (24, 4)
    settled(project, api)


def test_the_level_of_model_id_names_the_model_and_not_its_label(project, api):
    project.write(HEAD.replace('tone=["a", "b"]', 'model_id={"new": "claude-opus-5-5"}'))
    assert project.add("@steps.trial\ndef test_it(model): model.run('Go.')\n").live().ret == 0
    assert [body["model"] for body in api.requests] == ["claude-opus-5-5"]


def test_the_example_of_the_docs(project, api):
    project.write(blocks("docs/how-to/state.md")[0])
    assert project.run().ret == project.live().ret == 0
    assert settled(project, api) == [{"items": 1, "wrote": True}] * 16


def test_a_run_that_waits_for_a_batch_does_nothing_in_finally_or_teardown(project, api):
    project.write(HEAD).add("""
        import pytest, sqlite3
        mail = recorded(lambda status: HITS.open("a").write(status))

        @pytest.fixture
        def database(tmp_path):
            connection = sqlite3.connect(tmp_path / "s.db", isolation_level=None)
            connection.execute("create table t(n)")
            yield connection
            mail("t")

        @steps.trial
        def test_it(database, model, recorder):
            status = "f"
            try:
                recorded(lambda: database.execute("insert into t values (1)").rowcount)()
                model.run("One."), model.run("Two.")
                status = "d"
            finally:
                try:
                    model.run(f"It ended as {status}.")
                finally:
                    mail(status)
            recorder.measure(rows=database.execute("select count(*) from t").fetchone()[0])
    """)
    assert (project.live("--forklab-batch").ret, len(api.requests)) == (0, 6)
    assert sorted((project.path / "hits.txt").read_text()) == list("ddtt")
    assert settled(project, api) == [{"rows": 1}] * 2


@pytest.mark.parametrize("mode", ["fake", "live"])
def test_a_wide_fixture_cannot_call_a_recorded_function(project, api, mode):
    project.write(HEAD).add("""
        @__import__("pytest").fixture(scope="module")
        def found(): return recorded(hit)()

        @steps.trial
        def test_it(found): pass
    """).run("-m", mode).stdout.fnmatch_lines(["The module fixture 'found' serves many runs, so it cannot call *"])
    assert hits(project) == 0


def test_a_fake_of_ones_own_finds_a_broken_tool_and_an_async_one_runs_in_the_trials_thread(project):
    project.edit("def list_price", "async def list_price").edit(
        "return 100.0", "return DB.execute('select n').fetchone()"
    )
    project.add("DB = __import__('sqlite3').connect(':memory:')\n").edit(
        "def anchored(request, rng):\n",
        "def anchored(request, rng):\n    if not request.tool_uses: return tool_call('list_price', product='a')\n",
    )
    result = project.run()
    assert "<error " in (project.path / "junit.xml").read_text()
    result.stdout.fnmatch_lines(["The tool list_price has never worked in this study: *no such column: n"])
    assert (result.ret, project.run("--forklab-fake=default").ret, project.edit("select n", "select 1").run().ret) == (
        1,
        0,
        0,
    )


BESIDE = """
    import sqlite3
    from concurrent.futures import ThreadPoolExecutor

    @steps.trial
    def test_run(tone, tmp_path, recorder):
        opened, began, written = threading.Event(), threading.Barrier(3), threading.Event()

        @recorded
        def search(query):
            began.wait(), written.wait()
            (tmp_path / query).write_text("found")

        def refund():
            database = sqlite3.connect(tmp_path / "shop.db", isolation_level=None)
            opened.set()
            if not os.environ.get("REPLAYING"):
                began.wait()
            database.execute("create table refunds(n)")
            with (tmp_path / "log").open("a") as log:
                log.write("x")
            written.set()

        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(refund), opened.wait() and pool.submit(search, "a"), pool.submit(search, "b")]
        assert [job.result() for job in jobs] == [None] * 3
        recorder.measure(files={path.name: path.stat().st_size for path in tmp_path.iterdir() if "db" not in path.name})
"""


def test_a_step_keeps_no_file_or_step_of_what_runs_beside_it(project, api, monkeypatch):
    monkeypatch.setattr("pytest_forklab.engine.results.check_replay", lambda scheduler, task, run, then: then(None))
    project.write(HEAD).add(BESIDE).live("--forklab-concurrency=1").assert_outcomes(passed=2)
    steps = project.lines("calls", kind="step")
    assert sorted((*step["files"], "step" in step) for step in steps) == [("a", False)] * 2 + [("b", False)] * 2
    monkeypatch.setenv("REPLAYING", "1")
    project.replay().assert_outcomes(passed=2)
    assert [run["measures"] for run in project.lines("runs")] == [{"files": {"a": 5, "b": 5, "log": 1}}] * 2
