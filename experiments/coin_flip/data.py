"""The closed deals: the study's own, or the export that `--deals` names."""

import hashlib
import json
from datetime import date
from pathlib import Path
from typing import Any

import pytest
from pydantic import BaseModel, Field

from pytest_forklab import ForklabError, read_table

OUR_DEALS = Path(__file__).with_name("deals.csv")
READING = ("column", "won", "lost", "encoding", "decimal", "date_order")
TERMS = ("pilot_rep", "before", "during", "line", "currency")
# The reader's errors advise its own keywords. These are the options that set them.
FLAGS = {
    "columns": "--column=OURS=YOURS",
    "values": "--won=LABEL and --lost=LABEL, or --pilot-rep=NAME",
    "encoding": "--encoding",
    "decimal": "--decimal",
    "date_order": "--date-order",
}


class Deal(BaseModel):
    deal_id: str
    rep: str
    pilot_rep: bool | None = None
    created: date
    closed: date
    amount: float = Field(ge=0, le=1e15)
    won: bool


def path(config: pytest.Config) -> Path:
    return config.invocation_params.dir / Path(config.getoption("deals") or OUR_DEALS).expanduser()


def load(config: pytest.Config) -> list[Deal]:
    option = config.getoption
    if both := set(option("won")) & set(option("lost")):
        raise ForklabError(f"The label {min(both)!r} is given to both --won and --lost.")
    labels = dict.fromkeys(option("won"), True) | dict.fromkeys(option("lost"), False)
    how = {name: option(name) for name in ("encoding", "decimal", "date_order")}
    try:
        return read_table(path(config), Deal, columns=option("column"), values={"won": labels} if labels else {}, **how)
    except ForklabError as error:
        flags = [flag for keyword, flag in FLAGS.items() if f"{keyword}=" in str(error)]
        raise ForklabError(f"{error} In this study, use {' or '.join(flags)}." if flags else str(error)) from None


def settings(config: pytest.Config) -> dict[str, Any]:
    """The options as they are registered. `own_deals` is the name of the user's file, if there is one."""
    own = path(config).name if config.getoption("deals") else None
    return {"own_deals": own} | {name: config.getoption(name) for name in ("language", *READING, *TERMS)}


def is_our_case(given: dict[str, Any]) -> bool:
    """Whether the readings are those of our deals on our terms, and so follow the published pattern."""
    return not any(given[name] for name in ("own_deals", "pilot_rep", "before", "during")) and given["line"] == 3


def study_suffix(given: dict[str, Any]) -> str:
    """Other options make other prompts, and so need a study of their own."""
    parts = [given["language"]] if given["language"] != "en" else []
    if not is_our_case(given) or given["currency"] != "DKK":
        parts.append("own-" + hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:6])
    return "-".join(parts)
