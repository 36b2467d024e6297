"""Reads the examples out of the docs, so that tests can run them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
SHARED_BY_THE_STUDIES = [f"experiments/{path.name}" for path in ROOT.glob("experiments/*.py")]


def blocks(page, language="python"):
    """The fenced blocks of one language in a page such as "docs/verdicts.md"."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    found = [token.content for token in tokens if token.type == "fence" and token.info == language]
    assert found, f"{page} has no {language} example"
    return found
