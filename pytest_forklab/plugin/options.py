"""The mode and the options of one invocation."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import pytest

from ..api.model import DEFAULT_MODEL
from ..engine.settings import Mode, Settings, is_secret_option
from ..errors import ForklabError
from ..experiment import Experiment, folder_name
from ..gateway.prices import stated_prices
from ..providers import known_providers

T = TypeVar("T")

SCRATCH = ("fake", "pilot")
FAIL_ON = ("inconclusive", "refuted")
MAX_CONCURRENCY = 4096


def modes_asked_for(expression: str) -> list[Mode]:
    """The modes that a `-m` expression names without negating them."""
    asked, outer, negated = set(), [False], False
    for token in re.findall(r"[()]|[^\s()]+", expression):
        if token == "not":
            negated = not negated
            continue
        if token == "(":
            outer.append(outer[-1] != negated)
        elif token == ")":
            outer = outer[:-1] or [False]
        elif outer[-1] == negated:
            asked.add(token)
        negated = False
    return [mode for mode in Mode if mode in asked]


class Options(Settings):
    """The flags and ini keys. A flag wins over the experiment, which wins over the ini key."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.mode = self._mode()
        self.budget = self._number("budget", float, 10.0, "an amount in USD from 0", lambda usd: 0 <= usd < math.inf)
        self.concurrency = self._number(
            "concurrency", int, 128, f"a whole number from 1 to {MAX_CONCURRENCY}", lambda n: 1 <= n <= MAX_CONCURRENCY
        )
        self.pilot = self._number("pilot", int, 0, "a whole number from 1", lambda count: count >= 1)
        self.seed = self._number("seed", int, 0, "a whole number", lambda _: True)
        self.fake = self._get("fake")
        self.experiment: str | None = self._get("experiment")
        self.records = (config.rootpath / (self._get("records") or "records")).resolve()
        self.prices = stated_prices([*(config.getini("forklab_price") or ()), *(self._flag("price") or ())])
        self.rescore = self.mode == Mode.REPLAY and bool(self._get("rescore"))
        self.batch = self.mode == Mode.LIVE and bool(self._get("batch"))
        self.stop_early = self.mode == Mode.LIVE and not self.pilot and bool(self._get("stop_early"))
        self.all_runs = bool(self._get("all_runs"))
        self.root, self.moved, self.spawn = config.rootpath, bool(self._flag("moved")), bool(self._get("spawn"))
        self.providers = known_providers(os.environ, config.getini("forklab_endpoints"))
        self.harmless_edits = re.findall(r"\w+", self._get("harmless_edit") or "")
        self.cache = not self._get("no_cache")
        self.arguments = list(map(str, config.invocation_params.args))
        self.reuse: str | None = self._get("reuse") if self.mode == Mode.LIVE and not self.pilot else None
        self.fail_on = self._get("fail_on") or FAIL_ON[0]
        if self.fail_on not in FAIL_ON:
            raise ForklabError(f"--forklab-fail-on takes {' or '.join(FAIL_ON)}, not {self.fail_on!r}.")
        if self._flag("rescore") and self.mode != Mode.REPLAY:
            raise ForklabError("--forklab-rescore goes with -m replay.")

    def fails_on(self, verdict: str, missing: Collection[str]) -> bool:
        """Whether a live verdict makes the exit code non-zero. `missing` are the reasons why it lacks runs."""
        if verdict == "inconclusive" and self.fail_on == "refuted":
            return any(reason != "not_needed" for reason in missing)
        return verdict != "supported"

    def model_of(self, experiment: Experiment) -> str:
        return self.chosen_model(experiment) or DEFAULT_MODEL

    def chosen_model(self, experiment: Experiment) -> str | None:
        return self._flag("model") or experiment.model or self._get("model")

    def chosen_baseline(self, experiment: Experiment, kept: str | None) -> str | None:
        """`kept` is the one that the study has had so far."""
        return self._flag("baseline") or kept or experiment.baseline or self._get("baseline")

    def study_of(self, experiment: Experiment) -> str:
        name = self._flag("study")
        if self.mode == Mode.FAKE:
            return "fake"
        if self.pilot:
            return f"{folder_name('study', name)}.pilot" if name and name != "pilot" else "pilot"
        if not name:
            name = experiment.study or self._get("study") or re.sub(r"[^\w.-]+", "-", self.model_of(experiment))
            name = "-".join(filter(None, [name.strip(".-"), experiment.study_suffix]))
        if name.lower() in SCRATCH or name.lower().endswith(".pilot"):
            raise ForklabError(f"The study name {name!r} is kept for scratch studies. Choose another.")
        return folder_name("study", name)

    def folder_of(self, experiment: Experiment) -> Path:
        return self.records / experiment.name / self.study_of(experiment)

    def stray_folder(self, experiment: Experiment, module: Path) -> Path | None:
        """The same study under another rootdir. Without an ini file, that depends on where pytest is started."""
        folder = self.folder_of(experiment)
        if self.mode == Mode.FAKE or self.pilot or self._get("records") or (folder / "plan.json").exists():
            return None
        others = (parent / "records" / experiment.name / folder.name for parent in module.resolve().parents)
        return next((other for other in others if (other / "plan.json").exists()), None)

    def project_arguments(self) -> list[str]:
        """The command line's options that a conftest.py defines, which a replay will need again.

        They go into files that are committed, so one that may be a credential is left out.
        """
        theirs = vars(self._config.option).keys() - vars(self._config.known_args_namespace).keys()
        words = iter(map(str, self._config.invocation_params.args))
        found = []
        for word in words:
            name = word.partition("=")[0].removeprefix("--").replace("-", "_")
            if word.startswith("--") and name in theirs and not is_secret_option(word):
                whole = "=" in word or isinstance(self._config.getoption(name), bool)
                found.append(word if whole else f"{word}={next(words, '')}")
        return found

    def _mode(self) -> Mode:
        expression = self._config.getoption("markexpr")
        asked = modes_asked_for(expression)
        if len(asked) > 1:
            raise ForklabError(f"-m {expression!r} asks for {' and '.join(asked)}. An invocation has one mode.")
        words = list(map(str, self._config.invocation_params.args))
        typed = any(re.fullmatch(rf"(-\w*m=?)?{re.escape(expression)}", word) for word in words)
        if asked == [Mode.LIVE] and not typed:
            raise ForklabError("-m live comes from addopts, where plain pytest would spend money. Type it instead.")
        return asked[0] if asked else Mode.FAKE

    def _flag(self, name: str) -> Any:
        return self._config.getoption(f"forklab_{name}")

    def _get(self, name: str) -> Any:
        flag = self._flag(name)
        return self._config.getini(f"forklab_{name}") if flag is None else flag

    def _number(self, name: str, kind: Callable[[str], T], default: T, wanted: str, fits: Callable[[T], bool]) -> T:
        try:
            given = self._get(name)
            if given is None:
                return default
            if fits(value := kind(given)):
                return value
        except (TypeError, ValueError):
            given = self._flag(name)
        raise ForklabError(f"--forklab-{name} takes {wanted}, not {'the ini value' if given is None else repr(given)}.")
