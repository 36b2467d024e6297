"""Makes a large study out of a small one, and measures the CPU time of its page.

python -m tests.report.large STUDY RUNS
"""

import json
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from pytest_forklab.records.study import Study
from pytest_forklab.report import write_page

from . import records
from .conftest import OFFLINE


def enlarged(study, folder, times):
    """A copy of `study` in which every cell has `times` its repeats, made of copies of its runs and calls."""
    shutil.copytree(study, folder)
    root = str(Study(study).path("."))
    records.edit_json(folder / "plan.json", lambda plan: plan.update(root=root))
    repeats = defaultdict(int)

    def grow(facts):
        for entry in facts["design"]["cells"]:
            repeats[json.dumps(entry["cell"])] = entry["repeats"]
            entry["repeats"] *= times

    records.edit_json(folder / "facts.json", grow)
    for name in ("runs.jsonl", "calls.jsonl"):
        with (folder / name).open("w") as file:
            for line in records.lines(study / name):
                step = repeats[json.dumps(line.get("cell"))]
                copies = [line | {"repeat": line["repeat"] + step * n} for n in range(times)] if step else [line]
                file.writelines(json.dumps(copy, separators=(",", ":")) + "\n" for copy in copies)
    return folder


def measure(study, runs):
    def seconds(action):
        start = time.process_time()
        action()
        return time.process_time() - start

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = enlarged(study, Path(scratch, "records", "large", "large"), runs // Study(study).facts["planned"])
        writing = median(seconds(lambda: write_page(Study(folder))) for _ in range(5))
        path = folder / "report.html"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        opening = []
        for _ in range(5):
            page = browser.new_page(offline=True)
            devtools = page.context.new_cdp_session(page)
            devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(path.as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            metrics = {metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]}
            opening.append(metrics["TaskDuration"])
            page.close()
        print(f"{path.stat().st_size / 1e6:.1f} MB, written in {writing:.2f} s, opens in {median(opening):.2f} s")


if __name__ == "__main__":
    measure(Path(sys.argv[1]), int(sys.argv[2]))
