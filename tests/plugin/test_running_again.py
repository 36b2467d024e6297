"""A trial and its tools run again, and one that comes out otherwise or never works is named."""

import json

import pytest

from .project import CALLS, RUNS, anchored, text, use
from .steps import HEAD, settled

pytestmark = pytest.mark.usefixtures("few_lanes")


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
