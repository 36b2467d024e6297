import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_forklab import Design, ForklabError

pytestmark = pytest.mark.usefixtures("few_lanes")

arms = st.builds(
    lambda levels, repeats: (levels, repeats), st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 4)
)


def design_of(name, arm):
    levels, repeats = arm
    return Design(arm=[name], **{f"{name}{i}": range(count) for i, count in enumerate(levels)}, repeats=repeats)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arms, arms)
def test_joined_arms_run_each_slot_once_and_stay_interleaved(one, other):
    a, b = design_of("a", one), design_of("b", other)
    order = (a + b).interleaved()
    assert sorted(slot.id for slot in order) == sorted(slot.id for slot in [*a, *b])
    assert len({slot.id for slot in order}) == len(a) + len(b)
    assert [slot.id for slot in order] == [slot.id for slot in (a + b).interleaved()]
    assert all(slot.cell["b0"] is None for slot in order if slot.cell["arm"] == "a")
    for count in range(len(order)):
        share = sum(slot.cell["arm"] == "a" for slot in order[:count])
        assert abs(share - count * len(a) / len(order)) <= 1


def test_a_few_runs_are_balanced_over_every_factor():
    chosen = Design(question=range(30), tone=["neutral", "pushy"], repeats=5).balanced(10)
    assert [slot.cell["tone"] for slot in chosen].count("pushy") == 5
    assert len({slot.cell["question"] for slot in chosen}) == 10


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Design(), "The design is empty"),
        (lambda: Design(a=[]), "has no levels"),
        (lambda: Design(a=[1], repeats=0), "repeats must be"),
        (lambda: Design(a=[1], exclude=lambda cell: True), "dropped every cell"),
        (lambda: Design(a="abc"), "needs a list"),
        (lambda: Design(a={1, 2}), "needs a list"),
        (lambda: Design(a=[1, 1]), "twice"),
        (lambda: Design(a=[[1]]), "not a JSON scalar"),
        (lambda: Design(a=[float("nan")]), "not a JSON scalar"),
        (lambda: Design(model=["x"]), "use model_id"),
        (lambda: Design(a=[1], unit="b"), "no factor 'b'"),
        (lambda: Design(a=[1]) + Design(a=[1, 2]), "Both designs hold"),
        (lambda: Design(a=range(10**4), b=range(10**4)), "the limit is 1,000,000"),
    ],
)
def test_a_bad_design_is_refused(make, message):
    with pytest.raises(ForklabError, match=message):
        make()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("anchor=[50, 150]", "anchor=[]", "the factor 'anchor' has no levels"),
        ("anchor=[50, 150]", "anchor=[50], tmp_path=[1]", "The factor 'tmp_path' of 'quotes' is named like a fixture"),
        ("(anchor, repeat,", "(ancor, repeat,", "named 'ancor'. Did you mean 'anchor'?"),
        ("def test_quote(", "def quote(", "Name it test_quote"),
        ("@quotes.trial\n", "", "has no trial"),
        ("@quotes.trial\n", "@pytest.mark.parametrize('_', [1, 2])\n@quotes.trial\n", "_"),
        ("def test_lift(runs)", "def test_lift(runs, model)", "Only a trial can ask"),
        ("BAR =", "@pytest.fixture\ndef model(): ...\nBAR =", "would get the fixture 'model' of test_quotes"),
        ("fakes=FAKES", "seal=['gone.csv']", "gone.csv, which is not a file"),
        (
            "def anchored(request, rng)",
            "def anchored(request)",
            "A fake takes (request, rng), but anchored takes (request)",
        ),
        ("fakes=FAKES", "study='../up'", "becomes a folder"),
    ],
)
def test_a_bad_experiment_stops_at_collection(project, api, old, new, message):
    result = project.edit(old, new).live()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert message in result.stdout.str()
    assert api.attempts == 0
    assert not (project.path / "records").exists()


def test_two_experiments_of_one_name(project, api, workers):
    (project.path / "test_twin.py").write_text(project.module.read_text())
    result = project.live(*workers)
    result.stdout.fnmatch_lines(["Two experiments are named 'quotes', in test_quotes.py and test_twin.py*"])
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert api.attempts == 0


@pytest.mark.parametrize(("old", "new"), [("where(anchor=150)", "where(ancor=150)"), ("anchor=150", "anchor=15")])
def test_a_typo_in_a_selection_is_found_before_spending(project, api, old, new):
    result = project.edit(old, new).live()
    result.stdout.fnmatch_lines(["*test_lift: There is no *Did you mean*"])
    assert (result.ret, api.attempts) == (1, 0)


def test_a_typo_in_a_measure_is_an_error_and_no_verdict(project):
    project.edit('.rate("above")', '.rate("abov")').run().assert_outcomes(passed=12, errors=1)
    assert "Did you mean 'above'?" in project.cases()["test_lift"][1]


def test_a_forgotten_decorator(project, api):
    result = project.edit("@quotes.hypothesis", "").live()
    result.stderr.fnmatch_lines(["*test_lift asks for `runs`, so it needs @experiment.hypothesis*"])
    assert api.attempts == 0


def test_a_bug_in_a_tool_is_an_error_and_a_complaint_is_counted(project, api):
    project.edit("return 100.0", "return PRICES[product]").live().assert_outcomes(errors=12, skipped=1)
    project.add("PRICES = {}\n").live().stdout.fnmatch_lines(["  tools answered with an error: list_price 24 times"])
    assert len(api.requests) == 36


def test_a_fake_that_submits_where_nothing_can_be(project):
    project.edit(", submit=Quote", "").run().stdout.fnmatch_lines(["*but the call has no submit=Quote."])


def test_an_untyped_tool_is_said_once(project, api):
    result = project.edit("product: str", "product").live()
    assert result.stdout.str().count("\nThe tool list_price has no type for 'product'") == 1
    assert (result.ret, api.attempts) == (1, 0)


@pytest.mark.parametrize(
    "args",
    [
        ["--forklab-budget=ten"],
        ["--forklab-budget=nan"],
        ["--forklab-concurrency=0"],
        ["--forklab-price=m=1"],
        ["--forklab-fake=ancored"],
        ["--forklab-experiment=qotes"],
        ["--forklab-rescore"],
        ["-m", "live or fake"],
    ],
    ids=" ".join,
)
def test_a_bad_option_is_a_usage_error(project, args):
    result = project.run(*args)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "Traceback" not in result.stdout.str() + result.stderr.str()


@pytest.mark.parametrize("table", ["tool.pytest", "tool.pytest.ini_options"])
def test_options_are_ini_keys_too(project, api, table):
    project.pytester.makepyprojecttoml(f"[{table}]\nforklab_budget = 0.01\nforklab_study = 'named'\n")
    project.live().stdout.fnmatch_lines(["*The cap is USD 0.01.", "*for the study named."])


def test_a_trial_gets_objects_and_the_records_get_labels(project):
    project.write("""
        from pytest_forklab import Design, Experiment
        shapes = Experiment("shapes", Design(shape={"ø/1": (1, 2)}) + Design(size=[3], repeats=2))

        @shapes.trial
        async def test_shape(shape, size, cell, repeat, recorder):
            assert cell == {"shape": shape, "size": size}
            recorder.measure(seen=[shape, size, repeat])
    """)
    project.run().assert_outcomes(passed=3)
    assert [(run["cell"], run["measures"]["seen"]) for run in project.lines("runs", "fake")] == [
        ({"shape": "ø/1", "size": None}, [[1, 2], None, 0]),
        ({"shape": None, "size": 3}, [None, 3, 0]),
        ({"shape": None, "size": 3}, [None, 3, 1]),
    ]
