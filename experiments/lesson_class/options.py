"""The lesson class's command-line options. Every pytest run loads this file, so it imports nothing heavy."""

from pathlib import Path

import pytest

CHOOSE_THIS_STUDY = ("topic", "lesson", "source", "readers")


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--topic", action="append", default=[], metavar="TEXT", help="hold one lesson class on your own topic"
    )
    group.addoption("--lesson", type=Path, metavar="FILE", help="rehearse a lesson that you wrote; write --lesson=FILE")
    group.addoption("--source", type=Path, metavar="FILE", help="the facts that your lesson must teach, as .md or .txt")
    group.addoption(
        "--readers", type=Path, metavar="DIR", help="your own readers, a text file each; write --readers=DIR"
    )
    group.addoption("--rounds", type=int, metavar="N", help="the most rounds of a lesson class (default 3)")
    group.addoption("--not-a-person", action="store_true", help="do not check whether your topic is about a person")
