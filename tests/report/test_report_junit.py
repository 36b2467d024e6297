"""The terminal and junit give the whole result, in the words of the page and of Markdown."""

import json
from xml.etree import ElementTree

import xmlschema

from pytest_forklab.report.terminal import figure_table_lines

from . import records
from .test_report_command import embedded


def junit(decided, study, experiment):
    root = ElementTree.parse(decided.parent / f"{study}.xml")
    prefix = f"forklab.{experiment}."
    found = {each.get("name"): each.get("value") for each in root.iter("property")}
    properties = {name.removeprefix(prefix): value for name, value in found.items() if name.startswith(prefix)}
    return properties, {case.get("name"): case for case in root.iter("testcase")}


def test_a_verdict_reads_the_same_everywhere(decided, report):
    for study, experiment, name in [
        ("first", "refunds", "test_pushing_wins_refunds"),
        ("capped", "refunds", "test_pushing_wins_refunds"),
        ("first", "qa", "test_no_worse"),
    ]:
        folder = decided / experiment / study
        verdict = next(one for one in embedded(folder / "report.html")["studies"][0]["verdicts"] if one["name"] == name)
        properties, cases = junit(decided, study, experiment)
        places = [
            (decided.parent / f"{study}.txt").read_text(encoding="utf-8").partition("= forklab =")[2],
            properties[f"{name}.result"],
            "".join(cases[name].itertext()),
            report(folder, "--markdown").read_text(encoding="utf-8"),
        ]
        sentences = [*verdict["result"], *verdict["scope"]]
        assert len(sentences) >= 3
        assert [(sentence, place) for sentence in sentences for place in places if sentence not in place] == []


def test_junit_alone_has_the_runs_the_figures_and_the_way_to_the_page(decided):
    properties, cases = junit(decided, "first", "qa")
    estimate = json.loads((decided / "qa/first/facts.json").read_text())["hypotheses"]["test_no_worse"]["estimate"]
    assert [properties[f"test_no_worse.{key}"] for key in ("claim", "estimate_is", "estimate", "low")] == [
        "The new prompt is about as good.",
        "figure",
        f"{estimate['value']:.6g}",
        f"{estimate['low']:.6g}",
    ]
    assert (decided.parent / properties["page"]).samefile(decided / "qa/first/report.html")
    assert json.loads(properties["figures.each_expectation"])["table"][0]["with"] == "5 of 6"
    run = records.runs(decided / "qa" / "first")["q07-new-0"]
    lines = dict(line.split(": ", 1) for line in cases["test_ask[q07-new-0]"].find("system-out").text.splitlines())
    told = {name: json.loads(value) for name, value in lines.items()}
    assert told.items() >= {"cost_usd": run["cost_usd"], "measures.right": False, "measures.third": 1 / 3}.items()
    assert 'outcome: "refused"' in cases["test_ask[q20-new-0]"].find("system-out").text
    progress = junit(decided, "capped", "refunds")[0]["progress"]
    assert "stopped by the spending cap, 3 API error, 2 that the model refused to answer" in progress
    models = junit(decided, "first", "models")[0]
    assert (models["model"], "sonnet" in models["answered_by"]) == ("claude-sonnet-5-5", False)


def test_junit_stays_valid(decided, shared):
    schema = xmlschema.XMLSchema(shared / "data" / "junit-10.xsd")
    for study in ("first", "capped"):
        schema.validate(decided.parent / f"{study}.xml")


def test_the_terminal_names_the_models_the_tables_and_the_page(decided):
    text = (decided.parent / "first.txt").read_text(encoding="utf-8")
    assert "\nmodels: claude-haiku-4-5" in text
    assert "    Is <b>polite</b> to @everyone | always  5 of 6  0.333333\n    One row.\n" in text
    assert (decided.parent / "capped.txt").read_text(encoding="utf-8").count("\nThe call failed.") == 1
    assert "  page: records/qa/first/report.html\n" in text


def test_a_long_table_is_wrapped_and_cut():
    rows = [{"expectation": "The reply names the customer\x1b and the order", "met": True}] * 32
    lines = figure_table_lines({"figures": {"checks": {"table": rows}}}, 32)
    assert lines[:4] == [
        "Checks:",
        "  expectation                met",
        "  The reply names the        yes",
        "   customer\\x1b and the",
    ]
    assert lines[-1] == "  and 2 more rows, which the page has"
