"""A study for people to read: one offline page, the verdicts as Markdown, and the runs as CSV."""

from .page import write_page

__all__ = ["write_page"]
