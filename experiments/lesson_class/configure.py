"""Applies the command line's options to the study."""

from functools import lru_cache

import pytest

from . import course

TOPICS = ["Excel pivot tables", "How to spot a phishing email", "Reading a cash flow statement"]


@lru_cache(maxsize=1)
def load(config: pytest.Config) -> course.Course:
    """The course on our topics, with whatever the command line puts in the place of its parts."""
    names = ("topic", "lesson", "source", "readers", "rounds", "not_a_person")
    return course.load(TOPICS, **{name: config.getoption(name) for name in names})
