"""Reads what a page shows, many elements at a time."""

import io
import unicodedata

from pypdf import PdfReader


def pdf_text(content):
    """The text of a printed page, with ligatures as letters and all white space as single spaces."""
    text = " ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    return " ".join(unicodedata.normalize("NFKC", text).split())


def overflow(page, selector="html"):
    """By how many pixels an element is wider than its room."""
    return page.locator(selector).evaluate("node => node.scrollWidth - node.clientWidth")


def rows(locator):
    """The cells' text, for each row of the tables within."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return locator.locator("tbody tr, tfoot tr").evaluate_all(script)


def each(locator, **parts):
    """For each element, its data attributes and, for each selector in `parts`, the text of all that match."""
    script = """(all, parts) => all.map(one => ({...one.dataset, ...Object.fromEntries(Object.entries(parts).map(
        ([name, selector]) => [name, [...one.querySelectorAll(selector)].map(node => node.textContent)]))}))"""
    return locator.evaluate_all(script, parts)


def press(page, group, option):
    """Set one of a view's switches."""
    page.locator(f'[data-key="{group}={option}"]').click()


def amount(text):
    return float(text.replace("−", "-").replace(",", "").removeprefix("DKK "))
