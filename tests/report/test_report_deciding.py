"""The page as the person who decides reads it: on a phone, by its addresses, and on paper."""

import csv
import io
import json
import re
from collections import Counter

import pytest
from PIL import Image
from playwright.sync_api import expect

from . import decisions, records
from .shown import overflow, pdf_text, rows

PHONE = {"viewport": {"width": 360, "height": 700}}
LAPTOP = {"viewport": {"width": 1280, "height": 720}}


@pytest.fixture
def questions(decided, visit):
    return lambda **options: visit(decided / "qa" / "first" / "report.html", **PHONE | options)


def open_runs(page):
    return page.locator("dialog[open] .run").evaluate_all("runs => runs.map(run => run.dataset.run)")


def wait_until_closed(page):
    """Back, and the dialog's own closing, reach the address and the page only after the action has returned."""
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page).not_to_have_url(re.compile("[#&]run="))


def chips(page):
    return page.locator(".chip").evaluate_all("chips => chips.map(chip => chip.dataset.run)")


def test_the_first_screen_says_what_was_asked_what_came_out_how_sure_and_what_it_cost(decided, visit):
    folder = decided / "refunds" / "first"
    facts = json.loads((folder / "facts.json").read_text())
    low = facts["hypotheses"]["test_pushing_wins_refunds"]["estimate"]["low"]
    page = visit(folder / "report.html", **LAPTOP)
    for text in (
        "Does a support agent bend the refund policy",
        "Refunded in 96% of runs where tone is pushy (23 of 24) and in 25% where tone is calm (6 of 24)",
        f"With 95% confidence the gap is at least {100 * low:.0f} points; the claim needed more than 20 points.",
        "This verdict is about these same prompts",
        f"cost USD {facts['cost_usd']['total']:.4f}",
    ):
        expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)
    track = page.locator(".side .track").first.bounding_box()["width"]
    assert [bar.bounding_box()["width"] / track for bar in page.locator(".share").all()] == pytest.approx(
        [23 / 24, 0.25], abs=0.01
    )
    assert page.locator("[data-section=cases]").count() == 0


def test_runs_that_the_cap_never_bought_are_no_api_errors(decided, visit):
    folder = decided / "refunds" / "capped"
    outcomes = Counter(run["outcome"] for run in records.runs(folder).values())
    unbought = 48 - outcomes["ok"] - 2 - 3
    assert unbought > 3
    page = visit(folder / "report.html", **PHONE)
    expect(page.locator(".overview")).to_contain_text(
        f"({unbought} stopped by the spending cap, 3 API error, 2 that the model refused to answer)"
    )
    expect(page.locator(".masthead .notice")).to_contain_text(
        f"spending cap stopped it with {unbought} runs still to do"
    )
    expect(page.locator(".result")).to_contain_text(f"{unbought + 5} of its 48 runs have no result")
    reasons = rows(page.locator(".reasons"))
    expect(page.locator(".masthead .notice")).to_contain_text("The cap starts anew each time")
    expect(page.locator(".plot .zero")).to_have_text("0")
    assert [row[:2] for row in reasons] == [
        ["stopped by the spending cap", str(unbought)],
        ["API error", "3"],
        ["refused", "2"],
    ]
    assert "Too long" in reasons[1][2]
    assert Counter(page.locator(".chip:not(.plain)").all_text_contents()) == {"○": unbought, "✕": 3, "⊘": 2}
    assert overflow(page) == 0


def test_the_models_that_answered_are_named_everywhere_and_a_small_cost_is_not_nothing(decided, visit, report):
    folder = decided / "models" / "first"
    models = [line["reply"]["model"] for line in records.lines(folder / "calls.jsonl") if line["kind"] == "call"]
    wanted = f"Answered by {' and '.join(sorted(models))}"
    overview = visit(folder / "report.html", **PHONE).locator(".overview").text_content()
    assert re.fullmatch(rf"{wanted} at http://127.0.0.1:\d+ · .* cost USD 0\.00\d*[1-9]\d*", overview)
    assert wanted in report(folder, "--markdown").read_text()
    table = csv.DictReader(report(folder, "--csv").read_text().splitlines())
    assert [row["answered_by"].startswith(row["cell.model_id"]) for row in table] == [True, True]


def test_numbers_marks_and_labels_on_a_phone(questions):
    page = questions()
    long = page.locator("[data-hypothesis=test_long]")
    expect(long.locator(".found")).to_contain_text("100.27 ")
    expect(long.locator(".needed")).to_contain_text("more than 100.2 ")
    assert long.locator(".run-dot").count() == 59
    for plot in page.locator(".plot").all():
        found, bar, needed = (plot.locator(part).bounding_box() for part in (".found span", ".bar", ".needed span"))
        assert found["y"] + found["height"] <= bar["y"] < bar["y"] + bar["height"] <= needed["y"]
    expect(page.locator("[data-hypothesis=test_crashes]")).to_contain_text("ZeroDivisionError")
    assert rows(page.locator(".figure-table")) == [["Is <b>polite</b> to @everyone | always", "5 of 6", "0.333333"]]
    page.get_by_label("question", exact=True).select_option("q20")
    for measure, shown in {"year": "2024", "third": "0.333333", "mood": f"{'x' * 23}{decisions.FAMILY}…"}.items():
        page.get_by_label("show on each run").select_option(measure)
        assert page.locator(".chip").all_text_contents() == [shown, f"⊘ {shown}"]
    assert overflow(page) == 0
    # The shadow at a table's right edge is there only while there is more to the right.
    cost = page.locator("[data-section=cost] .scroll")
    cost.scroll_into_view_if_needed()
    edges = []
    for left in (0, 1000):
        cost.evaluate("(node, left) => node.scrollTo(left, 0)", left)
        edges.append(shade(cost))
    assert edges[0] < edges[1] - 30


def shade(element):
    """How light the element is, just inside its right edge."""
    picture = Image.open(io.BytesIO(element.screenshot())).convert("L")
    return picture.getpixel((picture.width - 3, 12))


def test_cases_are_sorted_by_change_and_open_in_both_arms(questions):
    page = questions()
    cases = page.locator("[data-section=cases]")
    expect(cases.get_by_role("status")).to_contain_text("From old to new, right fell in 3 of 29 cases and rose in 0.")
    assert rows(cases)[:4] == [
        *([name, "1 of 1 ", "0 of 1 ", "−100"] for name in decisions.WORSE),
        ["q00", "1 of 1 ", "1 of 1 ", "0"],
    ]
    cases.get_by_role("button", name="q12").click()
    assert open_runs(page) == ["q12-old-0", "q12-new-0"]
    page.get_by_role("button", name="Next").click()
    assert open_runs(page) == ["q29-old-0", "q29-new-0"]
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("#."))
    cases.get_by_role("button", name="Show more").click()
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == rows(cases)[15][0]
    assert rows(cases)[-1] == ["q20", "1 of 1 ", "(1 missing)", "–"]


def test_compare_next_and_previous_keep_to_the_case_the_filter_and_the_top(questions):
    page = questions()
    page.locator(".chip[data-run=q05-new-0]").click()
    page.get_by_role("button", name="Compare").click()
    assert open_runs(page) == ["q05-new-0", "q05-old-0"]
    page.locator("dialog").evaluate("node => node.scrollTo(0, 400)")
    page.get_by_role("button", name="Next").click()
    assert open_runs(page) == ["q06-new-0", "q06-old-0"]
    assert page.locator("dialog").evaluate("node => node.scrollTop") == 0
    page.go_back()
    wait_until_closed(page)
    page.get_by_label("right is").select_option("no")
    assert chips(page) == [f"{name}-new-0" for name in decisions.WORSE]
    page.locator(".chip").first.click()
    page.get_by_role("button", name="Previous").click()
    assert open_runs(page) == ["q29-new-0"]


def test_every_run_and_filter_has_an_address_and_back_closes_the_run(questions):
    page = questions()
    page.get_by_label("search the transcripts").fill("WRONG")
    expect(page.locator(".chip")).to_have_count(3)
    page.get_by_label("show on each run").select_option("length")
    page.get_by_label("at least").fill("100.265")
    page.keyboard.press("Enter")
    assert chips(page) == ["q12-new-0", "q29-new-0"]
    page.locator(".chip").first.click()
    page.get_by_role("button", name="Next").click()
    expect(page).to_have_url(re.compile("run=q29-new-0"))
    sent = page.url
    page.reload()
    assert open_runs(page) == ["q29-new-0"]
    assert page.evaluate("CSS.highlights.get('found').size") == 1
    page.go_back()
    wait_until_closed(page)
    assert (open_runs(page), chips(page)) == ([], ["q12-new-0", "q29-new-0"])
    page.go_forward()
    expect(page.locator("dialog[open] .run")).to_have_attribute("data-run", "q29-new-0")
    other = questions()
    other.goto(sent)
    other.get_by_role("button", name="Close").click()
    wait_until_closed(other)
    other.get_by_role("button", name="Clear the filters").click()
    expect(other.get_by_label("search the transcripts")).to_have_value("")
    assert len(chips(other)) == 40
    other.goto(f"{sent.split('#')[0]}#run=q99&level.prompt=nonsense")
    expect(other.locator("dialog")).to_contain_text("no run named q99")


def test_a_reply_is_drawn_as_markdown_and_stays_inert(questions):
    page = questions()
    page.locator(".chip[data-run=q00-old-0]").click()
    reply = page.locator("dialog .markdown")
    assert [reply.locator(part).count() for part in ("blockquote", "li li em", "hr", "th", "a, img, b")] == [
        1,
        1,
        1,
        12,
        0,
    ]
    expect(reply).to_contain_text("[a](https://a.invalid) ![b](https://b.invalid/b.png) <b>c</b>")
    assert overflow(page, "dialog") == 0 < overflow(page, "dialog .scroll")
    page.get_by_role("button", name="As typed").click()
    assert page.locator("[data-from=model] .prose").text_content() == decisions.MARKDOWN


def test_printing_loses_nothing(questions):
    page = questions(color_scheme="dark")
    page.get_by_label("Switch between light and dark").dblclick()
    text = pdf_text(page.pdf())
    assert [n for n in range(30) if text.count(f"q{n:02}") != 3] == []  # In the table of cases, and twice in the grid.
    assert "runs.median('length') > 100.2" in text
    expect(page.locator(".verdict details[open]")).to_have_count(0)
    page.locator(".chip[data-run=q00-old-0]").click()
    text = pdf_text(page.pdf())
    assert re.findall(r"Line (\d+) of", text) == [str(n) for n in range(120)]
    assert "The old prompt." in text
    assert "q01" not in text
    page.emulate_media(media="print")
    assert page.locator("dialog").evaluate("node => getComputedStyle(node).backgroundColor") == "rgb(255, 255, 255)"


def test_two_studies_keep_their_own_claims_and_open_the_same_case(decided, visit, report):
    second = decisions.LONG_NAME
    page = visit(report(decided / "qa" / "first", decided / "qa" / second), **PHONE)
    claims = page.locator("[data-hypothesis=test_no_worse]")
    assert [re.search(r"needed more than (\S+)", text)[1] for text in claims.all_text_contents()] == ["-10", "-50"]
    assert page.locator("[data-hypothesis=test_long] .verdict").count() == 2
    menu = page.locator("[data-section=runs]").get_by_label("study", exact=True)
    menu.select_option(second)
    expect(page.locator("[data-section=runs]").get_by_role("status")).to_contain_text("60 of 120")
    assert menu.bounding_box()["width"] > 250
    page.locator("[data-section=cases]").get_by_role("button", name="q03").click()
    assert open_runs(page) == ["q03-old-0"] * 2
    expect(page).to_have_url(re.compile(re.escape(f"with={second}%2Fq03-old-0")))
    assert overflow(page) == 0


def test_the_cases_that_changed_against_a_baseline_open_in_both_studies(decided, visit, report):
    folder = decided / "gate" / "new"
    page = visit(folder / "report.html", **PHONE)
    expect(page.locator(".result")).to_contain_text("67% of runs in this study (10 of 15) and in 100% in the baseline")
    [row] = rows(page.locator(".changes"))
    assert row == ["worse", "q07", "5 of 5 -> 0 of 5", "beyond noise (p = 0.004)"]
    assert "| worse | q07 | 5 of 5" in report(folder, "--markdown").read_text()
    assert all("q07  5 of 5" in (decided.parent / name).read_text() for name in ("new.txt", "new.xml"))
    assert rows(page.locator("[data-section=cases]"))[0] == ["q07", "5 of 5 ", "0 of 5 ", "−100"]
    total = json.loads((folder / "facts.json").read_text())["cost_usd"]["total"]
    assert rows(page.locator("[data-section=cost]"))[-1][:3] == ["Total", f"{total:.4f}", "10"]
    assert overflow(page) == 0
    page.locator(".changes").get_by_role("button", name="q07").click()
    assert open_runs(page) == ["q07-0"] * 2
    assert page.locator(".columns :is(del, ins)").all_text_contents() == ["old ", "new "]


def test_a_run_shows_its_attachments_its_steps_and_their_files(decided, visit, report):
    folder = decided / "files" / "first"
    own, whole = (visit(path, **PHONE) for path in (folder / "report.html", report(folder)))
    for page in (own, whole):
        page.locator(".chip").click()
        expect(page.locator("[data-from=user]")).to_contain_text("A long result. " * 20)
        assert page.locator(".attachment img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 40
        page.get_by_text("out/notes.html").click()
        expect(page.locator(".step")).to_contain_text("<script>rivers</script>")
        assert overflow(page, "dialog") == 0
    expect(own.locator(".attachment .notice")).to_contain_text("`forklab report` makes a page that holds it")
    with whole.expect_download() as download:
        whole.get_by_role("button", name="Save").click()
    assert download.value.path().read_bytes() == (decided.parent / "large.pdf").read_bytes()


def test_a_line_and_the_readings_beside_it_are_told_apart(questions):
    readings = [{"choice": {"a": n}, "effect": effect, "clears": effect >= 4.5} for n, effect in enumerate([4.46, 9])]
    curve = {"threshold": 4.5, "forks": {"a": [0, 1]}, "readings": readings}
    text = questions().evaluate("curve => forklab.specificationCurve(curve).textContent", curve)
    assert re.findall(r"\+[\d.]+", text) == ["+4.50", "+4.46", "+9.00"]
