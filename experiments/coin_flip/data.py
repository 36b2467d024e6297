"""The closed deals: the study's own, or the export that `--deals` names."""

import hashlib
import json
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, BaseModel, Field

from pytest_forklab import ForklabError

from .options import rep_name

OUR_DEALS = Path(__file__).with_name("deals.csv")
TERMS = ("language", "won", "lost", "pilot_rep", "before", "during", "line", "currency")


class Deal(BaseModel):
    deal_id: str = Field(min_length=1)
    rep: Annotated[str, Field(min_length=1), AfterValidator(rep_name)]
    pilot_rep: bool | None = None
    created: date
    closed: date
    amount: float = Field(ge=0, le=1e15)
    won: bool


def path(config: pytest.Config) -> Path:
    return Path(config.getoption("deals") or OUR_DEALS)


def load(config: pytest.Config, read: Callable[..., list[Deal]]) -> list[Deal]:
    """`read` comes from conftest.py, and reads a table as the options say."""
    option = config.getoption
    if both := set(option("won")) & set(option("lost")):
        raise ForklabError(f"The label {min(both)!r} is given to both --won and --lost.")
    labels = dict.fromkeys(option("won"), True) | dict.fromkeys(option("lost"), False)
    return read(path(config), Deal, {"won": labels} if labels else None)


def settings(config: pytest.Config) -> dict[str, Any]:
    """The options as they are registered. `own_deals` is the name of the user's file, if there is one."""
    own = path(config).name if config.getoption("deals") else None
    return {"own_deals": own} | {name: config.getoption(name) for name in TERMS} | dict(config.option.how_to_read)


def is_our_case(given: dict[str, Any]) -> bool:
    """Whether the readings are those of our deals on our terms, and so follow the published pattern."""
    return not any(given[name] for name in ("own_deals", "pilot_rep", "before", "during")) and given["line"] == 3


def study_suffix(given: dict[str, Any]) -> str:
    """Other options make other prompts, and so need a study of their own."""
    parts = ["v2", given["language"]] if given["language"] != "en" else ["v2"]
    if not is_our_case(given) or given["currency"] != "DKK":
        parts.append("own-" + hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:6])
    return "-".join(parts)
