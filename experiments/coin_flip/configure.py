"""Applies the command line's options to the study."""

from functools import lru_cache
from typing import Any

import pytest

from pytest_forklab import read_table

from .. import exports
from . import data
from .readings import Case


@lru_cache(maxsize=1)
def load(config: pytest.Config) -> Case:
    """The case of the export that `--deals` names. It raises `Unusable` with all that is wrong with it."""
    deals, export = data.exported(config)
    return Case(deals, _settings(config, export.name, export.currency), export)


@lru_cache(maxsize=1)
def case_of(config: pytest.Config) -> Case:
    """The user's case if their export is meant for this study, and else ours."""
    if config.option.only_study == "coin_flip":
        return load(config)
    return Case(read_table(data.OUR_DEALS, data.Deal), _settings(config, None, config.option.currency or "DKK"))


def _settings(config: pytest.Config, own_deals: str | None, currency: str | None) -> dict[str, Any]:
    terms = {name: config.getoption(name) for name in ("pilot_rep", "before", "during", "line")}
    return {"own_deals": own_deals, "currency": currency, **terms, **exports.settings(config)}


def study_suffix(case: Case) -> str:
    ours = case.is_ours and case.settings["currency"] == "DKK"
    return exports.study_suffix(case.settings, None if ours else "own")
