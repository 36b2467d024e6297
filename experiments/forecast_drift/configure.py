"""Applies the command line's options to an experiment."""

from functools import lru_cache
from typing import Any

import pytest

from pytest_forklab import Design, Experiment

from .. import exports
from .data import FILES, KEY, OpenDeals, ours
from .own_deals import exported


@lru_cache(maxsize=1)
def load(config: pytest.Config) -> OpenDeals:
    """The deals of the export that `--deals` names. It raises `Unusable` with all that is wrong with it."""
    return exported(config)


@lru_cache(maxsize=1)
def deals_of(config: pytest.Config) -> OpenDeals:
    """The user's deals if their export is meant for this study, and else ours."""
    return load(config) if config.option.only_study == "forecast_drift" else ours(config.option.language)


def apply_options(experiment: Experiment, config: pytest.Config) -> None:
    given, repeats = deals_of(config), config.getoption("repeats")
    if repeats is not None:
        levels = experiment.design.levels
        experiment.design = Design(opening=levels["opening"], condition=levels["condition"], repeats=repeats)
    export = config.getoption("deals") if given.export else None
    experiment.seal = [export] if export else [FILES[given.language], KEY]
    experiment.settings = _settings(given, config)
    experiment.study_suffix = exports.study_suffix(experiment.settings, export and export.stem)
    # The fakes' verdicts are planted for our deals, at the published size.
    experiment.check_on_fake = not export and repeats is None


def _settings(given: OpenDeals, config: pytest.Config) -> dict[str, Any]:
    """All that shapes the prompts and the key, to be registered."""
    told = {name: getattr(given, name) for name in ("language", "currency", "target", "called", "landed")}
    told |= {"own_data": bool(given.export), "today": str(given.today), "quarter_end": str(given.quarter_end)}
    told["rule"] = given.rule.model_dump(mode="json", exclude_defaults=True)
    if given.export:
        told |= exports.settings(config) | {name: config.getoption(name) for name in ("stage", "active_champion")}
    return told
