"""Applies --language, --repeats and --deals to an experiment."""

import re

import pytest

from pytest_forklab import Design, Experiment

from .data import KEY, settings, source


def apply_options(experiment: Experiment, config: pytest.Config) -> None:
    """It reads no file, since `--deals` may be meant for another study."""
    export, repeats, language = (config.getoption(name) for name in ("deals", "repeats", "language"))
    if repeats is not None:
        levels = experiment.design.levels
        experiment.design = Design(opening=levels["opening"], condition=levels["condition"], repeats=repeats)
    experiment.seal = [source(config)] if export else [source(config), KEY]
    experiment.settings = settings(config)
    suffixes = ["v2", re.sub(r"\W+", "_", export.stem)[:40] if export else "", language if language != "en" else ""]
    experiment.study_suffix = "-".join(filter(None, suffixes))
    # The fakes' verdicts are planted for our deals, at the published size.
    experiment.check_on_fake = not export and repeats is None
