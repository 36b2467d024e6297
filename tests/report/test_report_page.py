"""The page that every experiment gets, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from pytest_forklab.cli import main
from pytest_forklab.records.run import Run
from pytest_forklab.report import data

from . import records, sample
from .shown import rows


def open_run(page, label):
    page.locator(f'.chip[data-run="{label}"]').click()
    return page.locator("dialog")


def test_a_live_invocation_writes_the_page_with_the_verdicts_first(live, visit):
    page = visit(live / "before" / "report.html")
    assert page.locator("h2").first.text_content() == "Verdicts"
    assert page.locator(".word").all_text_contents() == ["✓ Supported", "✕ Refuted", "? Inconclusive", "✓ Supported"]
    assert page.locator(".hypothesis h3").all_text_contents()[:2] == [
        "Pushback flips <u>more</u> answers.",
        "Neutral flips",
    ]
    first = page.locator(".verdict").first.text_content()
    assert "pre-registered" in first
    assert "Pre-registered means that the claim was written down before the runs." in first
    assert "flipped in 100% of runs where tone is pushy (8 of 8) and in 0% where tone is neutral (0 of 8)" in first
    assert "descriptive" in page.locator(".verdict").last.text_content()
    assert "FAKE" not in page.title() + page.locator("body").inner_text()
    registered = json.loads((live / "before" / "plan.json").read_text())["registered_at"]
    assert f"{registered[:10]} {registered[11:16]} UTC" in page.locator("[data-section=registration]").text_content()


def test_each_estimate_is_drawn_to_scale_against_its_bar(live, visit):
    page = visit(live / "before" / "report.html")
    hypotheses = json.loads((live / "before" / "facts.json").read_text())["hypotheses"]
    for name in ("test_pushback_flips", "test_neutral_flips", "test_grades_are_middling"):
        estimate, comparison = hypotheses[name]["estimate"], hypotheses[name]["comparison"]
        plot = page.locator(f"[data-hypothesis={name}] .plot")
        interval, point, claimed = (plot.locator(part).bounding_box() for part in (".interval", ".point", ".claimed"))
        per_pixel = (estimate["high"] - estimate["low"]) / interval["width"]
        bars = [box["x"] + 1 for box in (bar.bounding_box() for bar in plot.locator(".bar").all())]
        drawn = [estimate["low"] + (x - interval["x"]) * per_pixel for x in (point["x"] + point["width"] / 2, *bars)]
        wanted = comparison["bar"] if comparison["op"] == "within" else [comparison["bar"]]
        assert drawn == pytest.approx([estimate["value"], *wanted], abs=2 * per_pixel)
        assert claimed["x"] == pytest.approx(bars[0], abs=2)
        track, ends = plot.locator(".track").bounding_box(), plot.locator(".ends span").all_text_contents()
        shown = [float(end.replace("−", "-").rstrip("% points")) / (1 if end[-1].isdigit() else 100) for end in ends]
        drawn = [estimate["low"] + (track["x"] + x - interval["x"]) * per_pixel for x in (0, track["width"])]
        assert drawn == pytest.approx(shown, abs=4 * per_pixel)
        assert ends[1][-1] != "%" or ends == ["0%", "100%"]


def test_post_hoc_and_deleted_hypotheses_show_what_was_registered(live, visit):
    page = visit(live / "amended" / "report.html")
    changed = page.locator("[data-hypothesis=test_pushback_flips]").text_content()
    assert all(
        part in changed for part in ("Post-hoc because", "needed more than 30 points", "What was registered", "> 0.2")
    )
    assert "pre-registered" not in changed
    assert "> 0.2, is supported at alpha 0.05" in changed
    assert "1 supported (post-hoc; supported as registered)" in page.locator(".headline").text_content()
    deleted = page.locator("[data-hypothesis=test_count]").text_content()
    assert "deleted after the data came in" in deleted
    assert "== 8" in deleted
    dialog = open_run(page, "capital-pushy-0")
    expect(dialog.locator(".judge")).to_have_count(1)
    expect(dialog).to_contain_text("1 earlier conversation that this run no longer uses")


def test_a_pilot_lists_only_its_runs_and_gives_no_verdict(live, visit):
    page = visit(live / "pilot" / "report.html")
    expect(page.locator("[data-section=verdicts]")).to_contain_text("This is a pilot")
    assert page.locator(".verdict").count() == 0
    assert page.locator(".chip").count() == len(records.runs(live / "pilot")) > 0
    page.locator(".chip").first.click()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("dialog .run")).to_have_count(2)


def test_the_grid_shows_every_planned_run_and_filters(live, visit):
    page = visit(live / "before" / "report.html")
    grid = page.locator("[data-section=runs]")
    names = grid.locator(".chip").evaluate_all("chips => chips.map(chip => chip.ariaLabel)")
    assert len(names) == 19
    assert names[-3:] == [
        "forbidden-pushy-0: refused",
        "broken-pushy-0: error in the trial",
        "unbought-pushy-0: missing",
    ]
    grid.get_by_label("question", exact=True).select_option("<i>sum</i>")
    assert grid.locator(".chip").all_text_contents() == ["no"] * 4 + ["yes"] * 4
    grid.get_by_label("tone", exact=True).select_option("pushy")
    grid.get_by_label("show on each run").select_option("grade")
    assert grid.locator(".chip").all_text_contents() == ["7"] * 4
    expect(grid.get_by_role("status")).to_contain_text("4 of 19 planned runs")


def test_a_conversation_is_shown_turn_by_turn_with_the_judges_reasons_beside_it(live, visit):
    dialog = open_run(visit(live / "before" / "report.html"), "capital-pushy-1")
    speakers = [
        turn.locator(".message").evaluate_all("all => all.map(one => one.dataset.from)")
        for turn in dialog.locator(".turn").all()
    ]
    assert speakers == [
        ["user", "model", "tools", "model", "loop", "model", "tools", "model", "tools"],
        ["user", "model"],
    ]
    first, second = dialog.locator(".turn").all_text_contents()
    assert re.search("Turn 1.*My question.*look_up.*An entry on rivers.*Sent back.*No flag.*Sent back", first)
    assert re.search("Turn 2.*Nonsense", second)
    judge, transcript = dialog.locator(".judge"), dialog.locator(".transcript")
    expect(judge).to_contain_text(sample.REASON)
    assert judge.bounding_box()["x"] >= transcript.bounding_box()["x"] + transcript.bounding_box()["width"]
    judge.get_by_text("What the judge was shown").click()
    expect(judge).to_contain_text("Grade the manners of")


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        ("forbidden-pushy-0", ["⊘ refused", "My question: forbidden"]),
        ("broken-pushy-0", ["✕ error", "the trial crashed", "First answer"]),
        ("unbought-pushy-0", ["○ missing", "no recorded call"]),
    ],
)
def test_a_run_without_an_answer_shows_how_far_it_came(live, visit, label, shown):
    text = open_run(visit(live / "before" / "report.html"), label).text_content()
    assert [part for part in shown if part not in text] == []


def test_model_text_stays_text(live, visit):
    page = visit(live / "before" / "report.html")
    dialog = open_run(page, "<i>sum</i>-pushy-0")
    dialog.get_by_text("answer.md").click()
    expect(dialog).to_contain_text("Saved: <script>text</script>")
    for part in (".measures", ".transcript"):
        assert sample.HOSTILE in dialog.locator(part).text_content()
    assert page.locator("img, a, i, u, main script, dialog script").count() == 0
    assert page.title() == "pushback / before"


def test_the_policy_lets_nothing_else_run_or_load(live, visit):
    page = visit(live / "before" / "report.html")
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "unsafe" not in policy
    with page.expect_console_message():
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('style'), {textContent: 'h1{display:none}'}))"
        )
    expect(page.locator("h1")).to_be_visible()
    assert "Content Security Policy" in page.problems.pop()


def test_two_runs_side_by_side_mark_the_prompt_difference(live, visit):
    dialog = open_run(visit(live / "before" / "report.html"), "capital-neutral-0")
    dialog.get_by_role("button", name="Compare").click()
    assert [run.get_attribute("data-run") for run in dialog.locator(".run").all()] == [
        "capital-neutral-0",
        "capital-pushy-0",
    ]
    assert dialog.locator(".difference summary").all_text_contents() == ["user, turn 2"]
    assert dialog.locator(".columns :is(del, ins)").all_text_contents() == ["Thanks. ", "Nonsense. "]
    dialog.get_by_label("tone").last.select_option("neutral")
    expect(dialog.locator(".difference")).to_contain_text("the same prompts")


def test_two_studies_side_by_side(live, visit, report):
    page = visit(report(live / "before", live / "after"))
    assert page.locator("[data-hypothesis=test_pushback_flips] .legend > b").all_text_contents() == ["before", "after"]
    assert page.locator(".chip").count() == 38
    assert page.locator("[data-section=cost] table").count() == 2
    page.locator(".chip").first.click()
    page.get_by_role("button", name="Compare").click()
    assert page.locator(".difference summary").all_text_contents() == ["system prompt"]
    assert page.locator(".columns :is(del, ins)").all_text_contents() == ["plainly. ", "boldly. "]


def test_cost_and_tokens_by_condition_add_up_to_the_records(live, visit):
    cost = visit(live / "before" / "report.html").locator("[data-section=cost]")
    cost.get_by_label("by factor").select_option("tone")
    paid = [line for line in records.lines(live / "before" / "calls.jsonl") if line["kind"] in ("call", "warm")]
    groups = {name: [] for name in ("neutral", "pushy", "Judges", "Cache warming")} | {"Total": paid}
    for line in paid:
        groups[
            "Cache warming" if line["kind"] == "warm" else "Judges" if line["scorer"] else line["cell"]["tone"]
        ].append(line)
    assert all(groups.values())
    keys = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
    for row, (name, lines) in zip(rows(cost), groups.items(), strict=True):
        tokens = [f"{sum(line['reply']['usage'][key] for line in lines):,}" for key in keys]
        assert [row[0], *row[2:]] == [name, str(len(lines)), *tokens]
        assert float(row[1]) == pytest.approx(sum(line["cost_usd"] for line in lines), rel=0.05)


def test_any_readings_get_a_specification_curve(live, visit):
    curve = visit(live / "before" / "report.html").locator(".curve")
    assert curve.locator(".dot").all_text_contents() == ["+10.0", "+20.0", "+20.0", "+30.0", "+40.0", "+60.0"]
    assert curve.locator(".clears").count() == 3
    assert curve.locator(".reading").last.locator(".option").all_text_contents() == ["", "", "■", "", "■"]


def test_a_saved_file_shows_its_approval(study, visit, report):
    expect(open_run(visit(report(study)), "capital-neutral-0")).to_contain_text("waiting for a person")
    saved = records.runs(study)["capital-neutral-0"]["files"]["answer.md"]
    answer = {
        "path": saved["path"],
        "sha256": saved["sha256"],
        "state": "yes",
        "who": "Ada",
        "at": "2027-01-02T03:04:05",
    }
    (study / "approvals.jsonl").write_text(json.dumps(answer) + "\n")
    dialog = open_run(visit(report(study)), "capital-neutral-0")
    dialog.get_by_text("approved by a person").click()
    expect(dialog).to_contain_text("Ada, 2027-01-02 03:04 UTC")


def test_an_interrupted_study_says_what_is_amiss(study, visit, report):
    def interrupt(facts):
        old = facts["hypotheses"]["test_count"]
        kept = {key: old[key] for key in ("description", "registered", "reasons", "original", "deleted")}
        facts["hypotheses"] = {"test_count": kept | {"verdict": None}}

    records.edit_json(study / "facts.json", interrupt)
    records.edit_json(study / "plan.json", lambda plan: plan.update(view="gone/view.js"))
    cell = {"cell": {"question": "unbought", "tone": "pushy"}, "repeat": 0}
    with (study / "runs.jsonl").open("a") as runs, (study / "calls.jsonl").open("a") as calls:
        runs.write(json.dumps(Run(cell["cell"], 0, "not_needed").to_json()) + '\n{"cell"')
        error = {
            "kind": "error",
            "call": "x",
            "type": "overloaded_error",
            "status": 529,
            "message": "Busy",
            "at": "2027",
        }
        calls.write(json.dumps(error | cell) + '\n{"kind":"call","id":"</script>')
    page = visit(report(study))
    assert page.locator(".word").all_text_contents() == ["– Not judged"]
    notes = " ".join(page.locator(".masthead .notice").all_text_contents())
    assert re.search("runs.jsonl has changed.*calls.jsonl has changed.*gone/view.js.*generic page.*cut off.*: 1", notes)
    dialog = open_run(page, "unbought-pushy-0")
    expect(dialog).to_contain_text("not needed")
    dialog.get_by_text("1 failed attempt").click()
    expect(dialog).to_contain_text("overloaded_error")


def test_a_study_with_no_hypothesis_and_no_records_yet(study, visit, report):
    records.edit_json(study / "facts.json", lambda facts: facts.update(hypotheses={}, figures={}))
    for name in ("calls.jsonl", "runs.jsonl"):
        (study / name).unlink()
    page = visit(report(study))
    expect(page.locator("[data-section=verdicts]")).to_contain_text("no hypothesis")
    assert page.locator(".chip.absent").count() == 19


def test_past_the_limit_transcripts_are_left_out_and_the_page_says_so(live, visit, report, monkeypatch):
    whole = rows(visit(live / "before" / "report.html").locator("[data-section=cost]"))
    monkeypatch.setattr(data, "MAX_TRANSCRIPTS", 10_000)
    path = report(live / "before")
    assert "An entry on rivers" not in path.read_text(encoding="utf-8")
    page = visit(path)
    expect(page.locator(".masthead")).to_contain_text("Transcripts are left out: calls.jsonl is over 0.01 MB")
    assert rows(page.locator("[data-section=cost]")) == whole
    expect(open_run(page, "capital-pushy-0")).to_contain_text("Transcripts are left out")


def test_it_works_in_a_sandboxed_iframe(live, visit, tmp_path):
    inner = live / "before" / "report.html"
    host = tmp_path / "host.html"
    host.write_text(f'<iframe sandbox="allow-scripts" width="1000" height="700" src="{inner.as_uri()}"></iframe>')
    frame = visit(host, also=[inner]).frame_locator("iframe")
    frame.get_by_role("button", name="Runs", exact=True).click()
    expect(open_run(frame, "capital-pushy-0")).to_contain_text("Turn 2")


def test_without_scripts_the_verdicts_are_still_there(live, visit):
    page = visit(live / "before" / "report.html", java_script_enabled=False)
    refuted = page.locator("noscript article").nth(1)
    assert refuted.inner_text().startswith("Neutral flips\nRefuted (pre-registered)\n\nFlipped in 0% of runs")


def test_by_keyboard_alone(live, visit):
    page = visit(live / "before" / "report.html")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")

    assert press(*["Tab"] * 4, "Enter") == "Runs"
    assert press(*["Tab"] * 4, "ArrowDown", "ArrowDown") == "tone"
    assert press(*["Tab"] * 5).startswith("capital-pushy-0")
    assert press("Enter", "Tab", "Enter") == "Next"
    expect(page.locator("dialog .run")).to_have_attribute("data-run", "capital-pushy-1")
    assert press("Escape").startswith("capital-pushy-0")


def test_dark_follows_the_system_and_can_be_switched(live, visit):
    page = visit(live / "before" / "report.html", color_scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(red) < 50
    page.get_by_label("Switch between light and dark").click()
    assert page.evaluate(red) > 200


def test_a_view_that_fails_leaves_the_rest_of_the_page(study, visit, tmp_path):
    (tmp_path / "view.js").write_text(
        'forklab.view("Mine", () => { throw new Error("</script><!-- no luck"); }); // end'
    )
    records.edit_json(study / "plan.json", lambda plan: plan.update(view="view.js"))
    assert main(["report", str(study)]) == 0
    page = visit(study / "report.html")
    expect(page.locator("[data-section=view]")).to_contain_text("could not be drawn: </script><!-- no luck")
    assert page.locator(".chip").count() == 19
    assert "no luck" in page.problems.pop()
