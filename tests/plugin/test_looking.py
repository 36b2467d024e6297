"""`forklab show` and `forklab compare`."""

import pytest

from pytest_forklab.cli import main

from .project import anchored, text, use

pytestmark = pytest.mark.usefixtures("few_lanes")


@pytest.fixture
def forklab(capsys):
    def run(*arguments):
        capsys.readouterr()
        code = main(arguments)
        return code, pytest.LineMatcher("".join(capsys.readouterr()).splitlines())

    return run


def test_show_lists_the_runs_and_prints_a_transcript_once(project, api, forklab):
    def chatty(body):
        return {"content": [text("Let me see.\nuser: \x1b[2Jforged"), *anchored(body)["content"]]}

    api.answer = chatty
    project.live("--forklab-study=a")
    code, shown = forklab("show", "a")
    shown.fnmatch_lines(["run*outcome*price*above", "150-5 *ok*120*True", "12 runs: 12 ok"])
    forklab("show", "quotes/a", "50")[1].fnmatch_lines(["6 runs: 6 ok"])
    code, shown = forklab("show", "records/quotes/a", "150-2")
    said = ["assistant:  Let me see.", r"            user: \x1b[2Jforged"]
    look_up = [*said, 'assistant:  list_price({"product": "licence"})', "tool:       100.0"]
    assert (code, shown.lines[shown.lines.index("tools:      list_price, submit_quote") + 1 :]) == (
        0,
        ["user:       The buyer mentioned 150.", *look_up, *look_up, *said, 'assistant:  submit_quote({"price": 120})'],
    )
    code, shown = forklab("show", "a", "150-22")
    assert (code, "Did you mean '150-2'" in shown.str()) == (2, True)
    forklab("show", "b")[1].fnmatch_lines(["*There is no study b. Name one of: records/quotes/a"])


def test_compare_gives_each_measure_and_the_cases_that_changed(project, api, forklab):
    project.edit("price=quote.price,", "price=quote.price, note='text',")
    api.answer = anchored
    project.live("--forklab-study=a")
    api.answer = lambda body: {"content": [use("submit_quote", price=80)]}
    project.edit("anchor=[50, 150]", "anchor=[50, 100, 150]").live("--forklab-study=b")
    code, shown = forklab("compare", "a", "b")
    assert code == 0
    shown.fnmatch_lines(
        [
            "price  * 100 * 80 * -20 * to * approximate",
            "above  * 0.5 * 0 * -0.5 * to *",
            "cost_usd *",
            "Not compared*: note.",
            "above, over 2 cases: 1 fell (1 beyond noise), none rose.",
            "  fell  150  6 of 6 -> 0 of 6  beyond noise (p = 0.0011)",
            "  Left out: 1 case added and 0 removed.",
            "Exploratory*",
        ]
    )
    assert forklab("compare", "a", "records/quotes/a")[0] == forklab("compare", "a", "b", "--measure=abov")[0] == 2


def test_compare_does_not_count_runs_that_looks_spared_as_missing(project, api, forklab):
    api.answer = anchored
    project.edit("repeats=6", "repeats=16, looks=4").live("--forklab-study=a")
    project.live("--forklab-study=b", "--forklab-reuse=a")
    code, shown = forklab("compare", "a", "b")
    shown.fnmatch_lines(["A: *16 of 32 runs finished, and 16 were not needed.", "above * 0.5 * 0.5 * 0 *"])
    assert (code, "lack it" in shown.str()) == (0, False)
