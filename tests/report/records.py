"""Reads a study's raw files for the tests, with none of the report's code."""

import json
from collections import defaultdict


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def label(line):
    return "-".join(str(part) for part in [*line["cell"].values(), line["repeat"]] if part is not None)


def runs(study):
    return {label(run): run for run in lines(study / "runs.jsonl")}


def submissions(study, tool):
    """By run, each (role, input) that the model sent to a tool, straight from the replies."""
    found = defaultdict(list)
    for line in lines(study / "calls.jsonl"):
        if line["kind"] == "call":
            uses = [block for block in line["reply"]["content"] if block.get("name") == tool]
            found[label(line)] += [(line["role"], use["input"]) for use in uses]
    return found


def edit_json(path, change):
    value = json.loads(path.read_text(encoding="utf-8"))
    change(value)
    path.write_text(json.dumps(value), encoding="utf-8")


def letters(text):
    """Text without its layout or Markdown marks, to compare a source with what a page shows."""
    return "".join(filter(str.isalpha, text))
