"""The docs' links lead somewhere, and the README's excerpts come from examples that other tests run."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.docs_examples import ROOT, blocks

PATTERNS = ("*.md", "docs/**/*.md", "experiments/**/README.md", "skills/*/README.md")
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    headings = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    addresses = [urlsplit(url) for child in inline if (url := child.attrGet("href") or child.attrGet("src"))]
    return [
        ((page.parent / unquote(url.path or page.name)).resolve(), url.fragment) for url in addresses if not url.scheme
    ]


def test_every_link_and_anchor_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set((ROOT / "docs").resolve().rglob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize(
    ("language", "index", "source"),
    [
        ("python", 1, "examples/apps/test_openai_app.py"),
        ("sh", 0, "docs/how-to/gate.md"),
        ("sh", 1, "docs/how-to/claude-code.md"),
    ],
)
def test_the_readmes_excerpts_are_cut_from_their_sources(language, index, source):
    text = (ROOT / source).read_text(encoding="utf-8")
    assert [line for line in blocks("README.md", language)[index].splitlines() if line not in text] == []
