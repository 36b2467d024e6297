"""A page grows in step with its study, and draws only a screenful of it."""

import pytest

from .large import enlarged


def test_the_size_grows_linearly(live, tmp_path, report):
    sizes = [report(enlarged(live / "before", tmp_path / str(times), times)).stat().st_size for times in (1, 10, 100)]
    assert (sizes[2] - sizes[1]) / 90 == pytest.approx((sizes[1] - sizes[0]) / 9, rel=0.01)
    assert sizes[2] < 1.3 * sum(path.stat().st_size for path in (tmp_path / "100").glob("*.jsonl"))


def test_every_one_of_8000_runs_can_be_reached_though_few_are_drawn(fakes, tmp_path, report, visit):
    page = visit(report(enlarged(fakes / "coin_flip" / "fake", tmp_path / "a" / "b" / "c", 100)))
    assert "8,000 of 8,000 planned runs" in page.locator("[data-section=runs]").text_content()
    assert page.locator("main *").count() < 5000
    page.locator(".chip").first.click()
    page.get_by_role("button", name="Previous").click()
    assert page.locator("dialog .run").get_attribute("data-run") == "forkfirst-value-side-new-deal-199"
