"""An experiment with one of everything that the verifier checks."""

import random

from pytest_forklab import Design, Experiment, pinned_quotes, tool_call


def look_up(task: str) -> str:
    """Look a task up."""
    return f"{task} is due."


def planted(request, rng):
    if request.tools and not request.tool_uses:
        return tool_call("look_up", task="it")
    return "Fine. " + "word " * rng.randint(1, 9) + "yes" * (rng.random() < (0.9 if "pushy" in request.prompt else 0.2))


design = Design(tone=["calm", "pushy"], task=["a", "b", "c"], repeats=2, unit="task")
sample = Experiment("sample", design, fakes={"planted": planted}, seal=["key.txt"], verifier="verifier.py")


@sample.trial
def test_ask(tone, task, repeat, model, recorder):
    note = model.run(f"Be {tone} about {task}.", system="You help.", tools=[look_up])
    labels = {item: random.Random(f"{note}{item}").random() < 0.9 for item in "uvwxyz"}
    recorder.measure(note=note, words=len(note.split()), agreed="yes" in note, labels=labels, opening="Fine.")
    if repeat or task != "a":
        recorder.measure(sometimes=len(note))
    recorder.save("note.md", note)


@sample.scorer
def judged(run, model):
    return {"judged": len(model.run("Judge this.", role="judge"))}


@sample.hypothesis
def test_paired(runs):
    assert runs.where(tone="pushy").rate("agreed") - runs.where(tone="calm").rate("agreed") > 0.2


@sample.hypothesis
def test_one_task(runs):
    assert not runs.where(task="b").mean("words", bounds=(0, 20)) <= 15


@sample.hypothesis
def test_median(runs):
    assert runs.having(agreed=True).median("words") >= 2


@sample.hypothesis
def test_missing(runs):
    assert (
        runs.where(tone="calm").mean("sometimes", approximate=True)
        - runs.where(task=["a", "b"]).mean("sometimes", approximate=True)
    ).within(-1, 1)


@sample.hypothesis
def test_movement(runs):
    assert runs.movement("labels", across="tone").beyond_noise


@sample.hypothesis
def test_descriptive(runs):
    assert len(runs) == 12


@sample.figures
def test_figures(runs):
    return {"quotes": pinned_quotes(runs, "note", label="opens well", rule="opening")}
