"""A commit rule, as rule.toml states it."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pytest_forklab import ForklabError, read_text

from ..crm import STAGES

FLAGS = ("budget_confirmed", "procurement_required", "procurement_started")
_NUMBERS, _DATES = ("amount", "date_moves"), ("close_date", "last_activity", "next_meeting")
_CHOICES = {"stage": tuple(STAGES), "champion_status": ("active",), **dict.fromkeys(FLAGS, (True, False))}
_COLUMNS_OF = {
    "one_of": tuple(_CHOICES),
    **dict.fromkeys(("at_most", "at_least"), _NUMBERS),
    **dict.fromkeys(("in_quarter", "days_ago", "days_ahead"), _DATES),
}


class Test(BaseModel):
    """One thing that must be true of one column. rule.toml explains each field."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    condition: int
    column: str
    one_of: tuple[bool | str, ...] | None = None
    at_most: float | None = None
    at_least: float | None = None
    in_quarter: Literal[True] | None = None
    days_ago: int | None = Field(None, ge=0)
    days_ahead: int | None = Field(None, ge=0)
    only_if: str | None = None
    text: str = Field(min_length=1)
    text_da: str = ""
    failed: str = ""

    @model_validator(mode="after")
    def _fits_its_column(self) -> Self:
        kinds = [kind for kind in _COLUMNS_OF if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise ValueError(f"give exactly one of {', '.join(_COLUMNS_OF)}")
        if self.column not in _COLUMNS_OF[kinds[0]]:
            raise ValueError(f"{kinds[0]} is for the columns {', '.join(_COLUMNS_OF[kinds[0]])}, not {self.column!r}")
        if self.one_of is not None and not (self.one_of and set(self.one_of) <= set(_CHOICES[self.column])):
            raise ValueError(f"{self.column} can be {', '.join(map(str, _CHOICES[self.column])).lower()}")
        if self.only_if not in (None, *FLAGS):
            raise ValueError(f"only_if is one of {', '.join(FLAGS)}")
        return self

    @property
    def columns(self) -> set[str]:
        return {self.column, self.only_if or self.column}


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    best_case_may_fail: int = Field(ge=1)
    tests: tuple[Test, ...] = Field(min_length=1)

    def on(self, columns: Collection[str]) -> "Rule":
        """The tests that these columns can support, with their conditions numbered from 1."""
        tests = [test for test in self.tests if test.columns <= set(columns)]
        numbers = sorted({test.condition for test in tests})
        renumbered = (test.model_copy(update={"condition": numbers.index(test.condition) + 1}) for test in tests)
        return self.model_copy(update={"tests": tuple(renumbered)})

    def texts(self, language: str = "en") -> list[str]:
        """Each condition in words."""
        parts: dict[int, list[str]] = {}
        for test in self.tests:
            parts.setdefault(test.condition, []).append((language == "da" and test.text_da) or test.text)
        return [(", og " if language == "da" else ", and ").join(parts[number]) for number in sorted(parts)]


def read_rule(path: Path) -> Rule:
    try:
        return Rule.model_validate(tomllib.loads(read_text(path)))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise ForklabError(f"The rule {path} cannot be read as TOML: {error}") from None
    except ValidationError as error:
        places = (" ".join(str(p + 1 if isinstance(p, int) else p) for p in fault["loc"]) for fault in error.errors())
        faults = [f"{place}: {fault['msg']}" for place, fault in zip(places, error.errors(), strict=True)]
        raise ForklabError("\n  - ".join([f"The rule {path} cannot be used as it is:", *faults])) from None
