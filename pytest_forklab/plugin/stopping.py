"""What the claims say about which runs to buy: which first, which at all, and when to stop."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from ..engine.jobs import Task
from ..experiment import Experiment
from ..records.run import Run
from ..stats.claim import Claim
from ..stats.evaluate import evaluate
from ..stats.spelling import RUNS_WITHOUT, SpellingCheck
from .collection import PART
from .hypotheses import Hypotheses
from .options import Options
from .plans import source_of
from .studies import Studies


class ClaimsAdvice:
    """The engine's `Advice`, from the claims that have been captured."""

    def __init__(self, options: Options, studies: Studies, hypotheses: Hypotheses) -> None:
        self._options, self._studies, self._hypotheses = options, studies, hypotheses
        self._checks: defaultdict[str, SpellingCheck] = defaultdict(SpellingCheck)
        # A study that has runs already was checked when it began, and whoever resumes it means to go on.
        new = {name for name, study in studies.opened.items() if not study.recorded_results}
        for item, claim in hypotheses.claims.items():
            for scope, measure in claim.test.reads if claim.test else ():
                name = (scope.other or item.stash[PART].experiment).name
                if name in new and not scope.baseline:
                    self._checks[name].expect(item.name, scope, measure)

    def first(self, tasks: list[Task]) -> list[Task]:
        """A few runs for each measure whose name is not written in its trial or a scorer, and so may be misspelt."""
        chosen: dict[Task, None] = {}
        for collected in self._studies.selected:
            experiment = collected.experiment
            trials = [part.function for part in experiment.parts if part.kind == "trial"]
            code = "\n".join(map(source_of, [*trials, *experiment.scorers]))
            written = {"".join(found) for found in re.findall(r"""(\w+)=|"([^"\n]+)"|'([^'\n]+)'""", code)}
            for wanted in self._checks[experiment.name].wanted:
                if wanted.measure not in written:
                    own = (
                        task for task in tasks if task.experiment is experiment and wanted.scope.covers(task.slot.cell)
                    )
                    chosen |= dict.fromkeys(islice(own, RUNS_WITHOUT))
        return list(chosen)

    def why_stop(self, task: Task, run: Run) -> str | None:
        return self._checks[task.experiment.name].observe(run)

    def needed(self) -> set[tuple[str, str]]:
        """The runs that an unsettled verdict rests on, and all those of an experiment that is not to stop early."""
        needed: set[tuple[str, str]] = set()
        for collected in self._studies.selected:
            experiment, captured = collected.experiment, self._hypotheses.claims
            claims = [captured[item] for item in self._hypotheses.items_of(collected) if item in captured]
            if not (claims and self._options.may_stop_early(experiment.design.looks)):
                needed |= _all_runs([experiment])
            for claim in claims:
                needed |= self._awaited(claim, experiment)
        return needed

    def _awaited(self, claim: Claim, experiment: Experiment) -> set[tuple[str, str]]:
        consulted = self._hypotheses.consulted
        consulted.clear()
        try:
            judgement = evaluate(claim, self._hypotheses.runs_of(experiment))
        except Exception:  # It may need data that is not in yet. If it is broken, its own test will say so.
            return _all_runs(consulted)
        if judgement.settled:
            return set()
        # A descriptive hypothesis is any code at all, and may go on to read runs that it has not reached yet.
        return set(judgement.rests_on) if judgement.claim else _all_runs(consulted)


def _all_runs(experiments: Iterable[Experiment]) -> set[tuple[str, str]]:
    return {(experiment.name, slot.id) for experiment in experiments for slot in experiment.design}
