"""The study copied alone into a user's folder, and run there."""

import json
import shutil
import sys
from unittest import mock

from tests.docs_examples import ROOT, SHARED_BY_THE_STUDIES

STUDY = "experiments/forecast_drift"


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        for folder in (STUDY, "skills/forecast-fork-first"):
            shutil.copytree(ROOT / folder, self.path / folder, ignore=shutil.ignore_patterns("__pycache__"))
        (self.path / "snapshots").mkdir()
        for name in ("conftest.py", *SHARED_BY_THE_STUDIES, "snapshots/test_forecast_drift.ambr"):
            shutil.copy(ROOT / name, self.path / name)
        pytester.makeini("[pytest]\ntestpaths = experiments")

    def run(self, *arguments):
        """In this process, with the copy's modules in place of this repository's."""
        ours = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "experiments"}
        for name in ours:
            del sys.modules[name]
        try:
            with mock.patch.object(sys, "path", [str(self.path), *sys.path]):
                return self.pytester.runpytest_inprocess("-p", "no:cacheprovider", *arguments)
        finally:
            sys.modules.update(ours)

    def edit(self, name, old, new):
        path = self.path / STUDY / name
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def folder(self, study="fake", experiment="forecast_drift"):
        return self.path / "records" / experiment / study

    def read(self, name, study="fake", experiment="forecast_drift"):
        return json.loads((self.folder(study, experiment) / name).read_text(encoding="utf-8"))
