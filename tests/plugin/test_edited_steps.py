"""An edit to a recorded function is noticed, and a plan runs none that lacks a fake."""

import re

import pytest

from pytest_forklab.cli import main

from .steps import HEAD, hits

pytestmark = pytest.mark.usefixtures("few_lanes")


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
