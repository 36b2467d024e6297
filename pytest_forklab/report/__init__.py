"""A study for people to read: the wording of its verdicts, one offline page, Markdown, and the runs as CSV."""

from .page import write_page
from .verdicts import verdict_text

__all__ = ["verdict_text", "write_page"]
