"""Whatever was decided after the data came in is labelled post-hoc, everywhere."""

import subprocess

import pytest

from pytest_forklab.cli import main

from .project import CALLS, RUNS, anchored

pytestmark = pytest.mark.usefixtures("few_lanes")

OTHER = '@quotes.hypothesis\ndef test_other(runs): assert runs.rate("above") > 0.1\n'


@pytest.fixture
def recorded(project, api):
    api.answer = anchored
    (project.path / "data.csv").write_text("a\n1\n")
    assert project.edit("fakes=FAKES", "fakes=FAKES, seal=['data.csv']").add(OTHER).live().ret == 0
    return project


def labels(project):
    facts = {name: entry["registered"] for name, entry in project.json("facts")["hypotheses"].items()}
    assert facts == {name: project.properties()[f"{name}.registered"] for name in facts}
    assert main(["verify", str(project.folder())]) == 0
    return facts


def test_the_plan_is_on_disk_before_the_first_call_with_the_commit(project, api):
    def git(*args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
        return subprocess.run(command, cwd=project.path, check=True, capture_output=True, text=True).stdout.strip()

    (project.path / ".gitignore").write_text("__pycache__\njunit.xml\n")
    git("init"), git("add", "."), git("commit", "-m", "x")
    plans = []
    api.answer, api.on_request = anchored, lambda body: plans.append(project.json("plan"))
    project.live()
    assert plans[0] == project.json("plan")
    assert plans[0]["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    assert (plans[0]["design"]["runs"], plans[0]["effort"]) == (RUNS, "medium")
    assert plans[0]["hypotheses"]["test_lift"]["claim"].endswith("> 0.2")
    project.add("# edited\n").live("--forklab-study=second")
    assert project.json("plan", "second")["git"]["dirty"]


def test_comments_formatting_and_fakes_change_nothing(recorded):
    recorded.edit("def test_lift(runs):", "def test_lift( runs ):  # Why.\n").edit("120 if", "121 if")
    recorded.edit("price=quote.price, above", "price = quote.price,\n        above").live()
    assert set(labels(recorded).values()) == {"pre-registered"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("BAR = 0.2", "BAR = 0.1"), ("@quotes.hypothesis\ndef test_lift", "@quotes.hypothesis(alpha=0.1)\ndef test_lift")],
)
def test_a_changed_hypothesis_is_post_hoc_alone_with_its_original(recorded, old, new):
    plan = recorded.json("plan")
    recorded.edit(old, new).live().stdout.fnmatch_lines(["  supported    test_lift (post-hoc)"])
    assert labels(recorded) == {"test_lift": "post-hoc", "test_other": "pre-registered"}
    assert recorded.json("facts")["hypotheses"]["test_lift"]["original"]["claim"].endswith("> 0.2")
    assert recorded.json("plan") == plan


def test_a_bar_moved_from_outside_the_code(project, api, monkeypatch):
    api.answer = anchored
    project.edit("BAR = 0.2", "BAR = float(os.environ.get('BAR', 0.2))").live()
    monkeypatch.setenv("BAR", "0.1")
    project.replay().stdout.fnmatch_lines(["*its comparison changed; registered: *> 0.2."])


def test_added_and_deleted_hypotheses(recorded):
    recorded.edit("test_other", "test_new").edit("> 0.1", "> 0.15").live().stdout.fnmatch_lines(
        ["  deleted      test_other"]
    )
    assert labels(recorded)["test_new"] == "post-hoc"
    assert recorded.json("facts")["hypotheses"]["test_other"]["deleted"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("repeats=6", "repeats=7", "repeats were added: 12 runs were registered, now 14"),
        ("repeats=6", "repeats=5", "the design changed"),
        ("seal=['data.csv']", "seal=[]", "a sealed file changed: data.csv"),
        ("fakes=FAKES", "post_hoc='thought of later'", "thought of later"),
    ],
)
def test_what_makes_every_verdict_post_hoc(recorded, old, new, reason):
    recorded.edit(old, new).live().stdout.fnmatch_lines([f"  post-hoc: {reason}*"])
    assert set(labels(recorded).values()) == {"post-hoc"}
    assert reason in (recorded.folder() / "report.html").read_text()


def test_a_changed_sealed_file(recorded):
    (recorded.path / "data.csv").write_text("a\n2\n")
    recorded.live().stdout.fnmatch_lines(["  post-hoc: a sealed file changed: data.csv"])


def test_throwing_calls_away_to_buy_them_again_is_post_hoc_for_good(recorded):
    path = recorded.folder() / "calls.jsonl"
    kept = [line for line in path.read_text().splitlines(True) if '"anchor":50},"repeat":0' not in line]
    path.write_text("".join(kept))
    for _ in range(2):
        recorded.live().stdout.fnmatch_lines(["  post-hoc: plan.json or calls.jsonl was edited outside forklab"])


def test_before_there_is_data_a_registration_can_be_replaced(project, api):
    api.answer = anchored
    project.live("--forklab-budget=0")
    project.edit("BAR = 0.2", "BAR = 0.3").live()
    assert labels(project) == {"test_lift": "pre-registered"}


def test_replay_shows_new_scoring_and_rescore_accepts_it_for_free(recorded, api, workers):
    before = recorded.files()
    result = recorded.edit("price > 100", "price > 10").replay(*workers)
    result.stdout.fnmatch_lines(["  measure 'above': False -> True", "The recorded verdict is supported*"])
    assert recorded.files() == before
    assert recorded.replay("--forklab-rescore", "-k", "150 or lift or other", *workers).ret == 0
    assert recorded.replay().ret == 0
    assert set(labels(recorded).values()) == {"post-hoc"}
    assert [run["measures"]["above"] for run in recorded.lines("superseded")] == [False] * 6
    assert len(api.requests) == CALLS


def test_a_deselected_hypothesis_keeps_its_verdict_only_while_the_runs_stand(recorded):
    recorded.live("-k", "not other")
    assert recorded.json("facts")["hypotheses"]["test_other"]["verdict"] == "supported"
    recorded.edit("repeats=6", "repeats=7").live("-k", "not other")
    assert recorded.json("facts")["hypotheses"]["test_other"]["verdict"] is None


def test_a_design_that_can_never_reach_its_alpha_is_named_before_the_first_call(project, api):
    project.edit("repeats=6", "repeats=1").live().stdout.fnmatch_lines(["forklab: test_lift: *", "test_quotes.py *"])


def test_post_hoc_follows_the_runs_of_another_experiment(project, api):
    api.answer = anchored
    project.edit("fakes=FAKES", "study='v2'").add("""
        later = Experiment("later", Design(repeats=2))

        @later.trial
        def test_again(model): model.run("Again.", submit=Quote)

        @later.hypothesis
        def test_borrowed(runs): assert runs.of(quotes).rate("above") > 0.1
    """)
    assert project.live().ret == 0
    assert project.properties()["test_borrowed.registered"] == "pre-registered"
    project.edit("repeats=6", "repeats=7").live().stdout.fnmatch_lines(["*in quotes: repeats were added*"])
    assert project.properties()["test_borrowed.registered"] == "post-hoc"
    assert main(["verify", str(project.path / "records")]) == 0


def test_a_changed_answer_key_is_not_mixed_with_the_old_one(project, api, monkeypatch):
    api.answer = anchored
    project.edit("price > 100", "price > float(os.environ.get('KEY', 100))").live("-k", "150")
    monkeypatch.setenv("KEY", "130")
    project.live().stdout.fnmatch_lines(["*the measure 'above' now comes out otherwise in 6 runs*"])
    assert ([run["measures"]["above"] for run in project.lines("runs")], len(api.requests)) == ([False] * RUNS, CALLS)
    assert labels(project) == {"test_lift": "post-hoc"}
    monkeypatch.setenv("KEY", "100")
    project.live()
    assert project.json("facts")["changed_measures"] == {}


def test_only_the_verdicts_that_read_a_changed_measure_are_post_hoc(project, api):
    api.answer = anchored
    project.add('@quotes.hypothesis\ndef test_price(runs): assert runs.mean("price", (0, 200)) > 10\n').live()
    project.module = project.module.rename(project.path / "test_renamed.py")
    project.edit("def test_quote(anchor,", "def test_priced(anchor: int,")
    project.edit("price=quote.price,", "price=quote.price * (1 + 1e-15), turns=len(model.calls),")
    assert project.replay().ret == project.live().ret == 0
    assert (set(labels(project).values()), project.lines("runs")[0]["measures"]["turns"]) == ({"pre-registered"}, 3)
    project.edit("1e-15", "1e-9").live()
    assert labels(project) == {"test_lift": "pre-registered", "test_price": "post-hoc"}


def test_a_hypothesis_may_print_its_own_estimate_but_not_choose_its_claim_by_it(project, api):
    api.answer = anchored
    project.add("""
        @quotes.hypothesis
        def test_printed(runs):
            rate = runs.rate("above")
            print(rate.value, rate.low, rate.high)
            assert rate > 0.1

        @quotes.hypothesis
        def test_chosen(runs):
            rate = runs.rate("above")
            assert rate > (0.1 if rate.value > 0.3 else 0.01)
    """).live()
    hypotheses = project.json("facts")["hypotheses"]
    assert [hypotheses[name]["verdict"] for name in ("test_printed", "test_chosen")] == ["supported", None]


@pytest.mark.parametrize(
    ("body", "said"), [("pass", "makes no comparison"), ("assert runs.rate('above') + 0.1 > 0.5", "only be subtracted")]
)
def test_a_hypothesis_that_is_none_spends_nothing(project, api, body, said):
    project.add(f"@quotes.hypothesis\ndef test_odd(runs): {body}\n").live().stdout.fnmatch_lines(
        [f"*test_odd: *{said}*"]
    )
    assert api.attempts == 0


def test_a_live_invocation_does_not_vouch_for_edited_files(recorded):
    runs, plan = (recorded.folder() / name for name in ("runs.jsonl", "plan.json"))
    true = runs.read_text()
    runs.write_text(true.replace('"above":false', '"above":true'))
    assert recorded.live().ret == 0
    assert (runs.read_text(), set(labels(recorded).values())) == (true, {"pre-registered"})
    plan.write_text(plan.read_text().replace('"runs": 12', '"runs": 13'))
    recorded.live().stdout.fnmatch_lines(["  post-hoc: plan.json or calls.jsonl was edited outside forklab"])
