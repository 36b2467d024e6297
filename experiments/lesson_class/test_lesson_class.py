"""Does rehearsing a lesson on simulated readers improve it, and does the lesson teach what its quiz asks?

In a class, an AI writer drafts a lesson, a quiz and a key. Four AI readers take it in isolation and say where they got
lost: a skimmer, a new hire, a second-language reader and an expert. A control takes the quiz without the lesson. A lead
orders fixes, until a round passes or the rounds run out. Then the lesson waits for a person.

This rebuilds Test Class (github.com/kjbranchesi/test-class). All 36 cards of its three published runs scored 5 of 5,
which is why we add the control. A rule that needs reading, such as that no fix points to a reader, is applied by a
checker who must quote.

Limits: one model plays every role, the three topics are our own choice, and no people take part. Simulated readers
come before a real pilot and do not replace one.
"""

import pytest

from pytest_forklab import Design, Experiment

from . import checker, configure, fakes, files, scores
from .classroom import Classroom
from .course import VERSION
from .isolation import leaks

REPEATS = 4  # Twelve classes: ten or more support a hypothesis, and two or fewer refute it.

lesson_class = Experiment(
    "lesson_class",
    Design(topic=configure.TOPICS, repeats=REPEATS),
    fakes={"planted": fakes.planted, "indifferent": fakes.indifferent},
    view="view.js",
)


@lesson_class.configure
def use_options(config):
    course = configure.load(config)
    repeats = config.getoption("repeats")
    if repeats is None:
        repeats = 1 if course.real_work else REPEATS
    lesson_class.design = Design(topic=course.topics, repeats=repeats)
    lesson_class.seal, lesson_class.settings = course.files, course.settings
    lesson_class.study_suffix = course.study_suffix
    lesson_class.max_tokens = max(8192, 6 * course.max_words)
    # With --topic or --lesson a person wants one class and its files, and one class decides no hypothesis.
    lesson_class.judged = not course.real_work
    lesson_class.check_on_fake = course.study_suffix == VERSION and repeats == REPEATS


@pytest.fixture(scope="session")
def course(pytestconfig):
    return configure.load(pytestconfig)


# Method


@lesson_class.trial
def test_class(topic, course, model, recorder):
    objection = checker.objection(model, course, topic)
    recorder.measure(rounds=[])
    assert not objection, objection
    classroom = Classroom(model, course, topic)
    try:
        report = classroom.hold()
    finally:
        recorder.measure(rounds=[held.to_json() for held in classroom.rounds])
        files.save_rounds(recorder, classroom.rounds)
    recorder.measure(report=report, **scores.measures(classroom.rounds))
    files.save_result(recorder, topic, classroom.rounds, report)


@lesson_class.invariant
def test_each_role_saw_only_its_share(runs, course):
    """No reader saw the key, a card or an earlier round, and the writer saw no card and no reader's name."""
    found = [leak for run in runs for leak in leaks(run, course)]
    assert not found, "\n".join(found)


@pytest.mark.fake
@lesson_class.invariant
def test_the_fake_classes_go_as_before(runs, snapshot):
    assert [scores.outline(run) for run in runs] == snapshot


@pytest.mark.live
@lesson_class.invariant
def test_your_lesson_passed(runs, course, study_folder):
    """In real work the exit code says whether the class passed. Its files are there either way."""
    if not course.real_work:
        pytest.skip("only with --topic or --lesson: in the study, running out of rounds is a result")
    for run in runs:
        if run.measures.get("result") == "out_of_rounds":
            pytest.fail(f"The rounds ran out. Read {study_folder / run.files['report.md']['path']}", pytrace=False)


# Results


@lesson_class.hypothesis(on_fake={"planted": "supported"})
def test_later_rounds_lose_fewer_readers(runs):
    """In most classes, passed or not, there are later rounds, and each loses fewer readers than round one."""
    assert runs.rate("fewer_readers_lost_later") > 0.5


@lesson_class.hypothesis(on_fake={"planted": "supported"})
def test_readers_beat_the_control(runs):
    """In most classes the readers' mean score is above that of the control, who never saw the lesson."""
    assert runs.rate("beat_control") > 0.5


@lesson_class.figures
def test_what_the_lesson_added(runs):
    return scores.figures(runs)
