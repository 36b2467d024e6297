"""The studies of one invocation: choosing, opening and writing them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..api.claude_code import MEMORY_BYTES
from ..calls.masks import Masks, secrets_in_environment
from ..engine.jobs import Task
from ..engine.settings import Mode
from ..errors import ForklabError
from ..records.call import Json
from ..records.facts import facts_of
from ..records.hypotheses import OriginalVerdict
from ..records.open_study import OpenStudy
from ..records.study import Study, reading
from .collection import Collected, Collection, Phase, phase_of, slot_of
from .earlier import baseline_of
from .internals import is_skipped
from .options import Options
from .plans import plan_of

if TYPE_CHECKING:
    from ..gateway import Gateway

DESIGN_CHANGED = "The design differs from the recorded one. Undo the edit, or bring the study up to it with -m live."


class Studies:
    """The studies, and how the invocation went for them.

    `selected` has each experiment with a selected test, and its selected trials. `opened` has their studies by the
    experiment's name, and `facts` their facts once the invocation has ended. `blocked` is why nothing was run,
    `stop_reasons` why runs were left out, and `problems` whatever else makes the exit code non-zero. `gateway` is there
    if there was something to buy. Nothing is written unless the invocation `has_begun`.
    """

    def __init__(self, config: pytest.Config, options: Options, collection: Collection) -> None:
        self.selected: dict[Collected, list[pytest.Function]] = {}
        self.opened: dict[str, OpenStudy] = {}
        self.facts: dict[str, Json] = {}
        self.blocked: str | None = None
        self.stop_reasons: list[str] = []
        self.problems: list[str] = []
        self.gateway: Gateway | None = None
        self.has_begun = False
        self._config, self._options, self._collection = config, options, collection

    @property
    def collected(self) -> list[Collected]:
        """Every experiment, selected or not."""
        return list(self._collection.experiments.values())

    def select(self, session: pytest.Session) -> None:
        chosen = set(session.items)
        for collected in self._collection.experiments.values():
            if any(item in chosen for items in collected.items.values() for item in items):
                self.selected[collected] = [item for item in collected.trials.values() if item in chosen]

    def first_invariants(self) -> list[pytest.Function]:
        """Those of the selected experiments, whether or not they are selected themselves."""
        tests = (items for collected in self.selected for items in collected.items.values())
        first = (item for items in tests if phase_of(items[0]) == Phase.FIRST for item in items)
        return [item for item in first if self._collection.wanted(item)]

    def open(self, *, writes: bool) -> None:
        options = self._options
        for collected in self.selected:
            experiment, folder = collected.experiment, options.folder_of(collected.experiment)
            unseen = [part.name for part in experiment.parts if part not in collected.items]
            if unseen and options.mode != Mode.FAKE:
                raise ForklabError(f"pytest did not collect {unseen[0]}, which is part of the plan. Select with -k.")
            if stray := options.stray_folder(experiment, collected.module.path):
                raise ForklabError(
                    f"This study is in {stray}, but pytest's rootdir is {self._config.rootpath}. Put a pytest.ini in "
                    f"{stray.parents[2]}, or name the records to use with --forklab-records."
                )
            absent = options.mode == Mode.REPLAY and not (folder / "plan.json").exists()
            study = OpenStudy(folder, experiment.design, plan_of(collected, options), writes=writes and not absent)
            self.opened[experiment.name] = study
            study.baseline = baseline_of(study, experiment, options)
            study.current_plan |= {"baseline": study.baseline.pin} if study.baseline else {}
            if options.mode == Mode.FAKE:
                study.register()
            elif options.rescore and study.design_changed:
                raise ForklabError(DESIGN_CHANGED)

    def tasks(self) -> list[Task]:
        """Every run of the opened studies, in the order of running."""
        tasks, live = [], self._options.mode == Mode.LIVE
        for collected, items in self.selected.items():
            experiment, chosen, group = collected.experiment, set(items), collected.fixture_group()
            study = self.opened[experiment.name]
            for item in collected.trials.values():
                skipped, memory = live and is_skipped(item), MEMORY_BYTES * ("claude_code" in item.fixturenames)
                tasks.append(Task(experiment, study, slot_of(item), group, item in chosen, skipped, memory))
        return tasks

    def conclude(
        self, judged: Mapping[str, dict[str, Json]], figures: Mapping[str, Json], original: OriginalVerdict
    ) -> None:
        """Work out the facts, write each study that may be written, and close them all."""
        written, secrets = [], Masks(secrets_in_environment())
        try:
            for name, study in self.opened.items():
                if lost := study.journal.file.lost_lines():
                    self.problems.append(
                        f"{lost} lines of calls.jsonl are lost in {study.folder}: {study.journal.failure}"
                    )
                elif not self.blocked:
                    facts = facts_of(study, *secrets.hide((judged[name], figures[name])), original)
                    self.facts[name] = facts
                    if self.has_begun and study.writes and study.plan and self._try(study, partial(study.write, facts)):
                        written.append(study)
            # Pages come last, since one may show another study's facts.
            for study in written if self._options.mode != Mode.FAKE else ():
                self._try(study, partial(_write_page, study.folder))
        finally:
            self.close()

    def close(self) -> None:
        for study in self.opened.values():
            self._try(study, study.close)

    def _try(self, study: OpenStudy, write: Callable[[], object]) -> bool:
        try:
            write()
        except (ForklabError, OSError) as error:
            self.problems.append(f"{study.folder} could not be written: {error}")
            return False
        return True


def _write_page(folder: Path) -> None:
    from ..report import write_page

    with reading(study := Study(folder)):
        write_page(study, large_blobs=False)
