"""What a reader does with a page, timed in Chromium."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from ...report.conftest import OFFLINE
from .project import Figure

ACTIONS: dict[str, Callable[[Page], object]] = {
    "filter": lambda page: page.locator('[data-key="level.prompt"]').select_option(index=1),
    "sort the cases": lambda page: page.locator('[data-key="cases.first"]').select_option(index=1),
    "open a run": lambda page: page.locator("button.chip").first.click(),
    "compare two runs": lambda page: page.locator("dialog button", has_text="Compare").click(),
    "next run": lambda page: page.locator("dialog button", has_text="Next").first.click(),
    "close the run": lambda page: page.keyboard.press("Escape"),
    "search": lambda page: page.evaluate("location.hash = 'search=courier+receipt'"),
}


def browse(path: Path, subject: str, size: str, *actions: str) -> list[Figure]:
    """The figures of opening a page, and then of each action in turn."""
    figures = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(offline=True)
        page.set_default_timeout(300_000)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        before = 0.0
        for name, act in {"open": lambda page: page.goto(path.as_uri()), **{a: ACTIONS[a] for a in actions}}.items():
            start = time.perf_counter()
            act(page)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            seconds = time.perf_counter() - start
            now = {metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]}
            cpu, before = now["TaskDuration"] - before, now["TaskDuration"]
            figures.append(Figure(f"page of {subject}: {name}", size, cpu, seconds, now["JSHeapUsedSize"] / 1e6))
    return figures
