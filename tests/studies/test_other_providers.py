"""The studies live on OpenAI's two formats, against the stand-in."""

import sys
from importlib import import_module

import pytest

from pytest_forklab.records.study import find_studies


@pytest.mark.parametrize(
    ("name", "provider", "selection"),
    [
        ("coin_flip", "openai", "not test_memo or nolean-0 or forkfirst-count-change-all-rep-0"),
        ("forecast_drift", "openai-chat", "not one_line and (not test_forecast_by or slip)"),
    ],
)
def test_a_verifier_reads_their_replies(studies, api, name, provider, selection):
    api.speak(import_module(f"experiments.{name}.fakes").planted)
    verifier = import_module(f"experiments.{name}.verifier")
    model = next(key for key, one in api.openai.models.items() if one.maker == "openai" and one.reasons_with_chat_tools)
    for module in [module for module in sys.modules if module.partition(".")[0] == "experiments"]:
        del sys.modules[module]  # So that the copy is imported. pytester puts these back.
    studies.runpytest("-m", "live", f"experiments/{name}", f"--forklab-model={provider}:{model}", "-k", selection)
    (study,) = find_studies(studies.path / "records")
    assert {(run.outcome, run.detail, len(run.judge_calls)) for run in study.runs} == {("ok", "", 1)}
    sealed = {study.path(path).name: study.path(path) for path in study.plan["seal"]}
    assert verifier.verify(study.folder, sealed) == []
    verifier.PLANTS[next(plant for plant in verifier.PLANTS if "memos" in plant or "raw replies" in plant)](
        study.folder, sealed
    )
    assert verifier.verify(study.folder, sealed)
