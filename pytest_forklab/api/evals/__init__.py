"""A skill's own evals as the parts of an experiment: its cases, a judge, the tables of its result and a fake."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from random import Random
from typing import TYPE_CHECKING, Any

from ...calls.fakes import tool_call
from ...errors import ForklabError, unknown
from ..skills import Skill
from .cases import read_evals
from .judge import INSTRUCTIONS, Finding, material
from .tables import cost_table, expectation_table, query_table

if TYPE_CHECKING:
    from ...experiment import Fake
    from ...providers.neutral import Json
    from ...records.call import Request
    from ...records.run import Run
    from ..model import Model

_FOLLOWED = "A fake reply that follows the skill."


class Evals:
    """The cases and trigger queries in a skill's `evals/` folder.

    Args:
        skill: The skill's folder.
        leave_out: The ids of cases to skip. Any other case that cannot be run or graded is an error.

    Attributes:
        cases: The cases by id, as the levels of a factor named `case`. Each has `prompt`, `prompt_with_skill`,
            `expectations` and `copy_files(folder)`.
        without_command: The ids of the cases in which the agent, and no `/name` command, decides to open the skill.
        should_open: The trigger queries on which the skill should be opened.
        should_not_open: Those on which it should not.
    """

    def __init__(self, skill: str | PathLike[str], *, leave_out: Iterable[str | int] = ()) -> None:
        self._skill = Skill(skill)
        contents = read_evals(self._skill)
        skipped = {str(case_id) for case_id in leave_out}
        for case_id in sorted(skipped - {*contents.cases, *contents.unusable}):
            raise unknown("case", case_id, [*contents.cases, *contents.unusable])
        if faults := [f"case {key}: {why}" for key, why in contents.unusable.items() if key not in skipped]:
            raise ForklabError(
                "\n  ".join([f"Mend these cases of {self._skill.name}, or list their ids in leave_out=:", *faults])
            )
        self.cases = {case_id: case for case_id, case in contents.cases.items() if case_id not in skipped}
        self.without_command = [case_id for case_id, case in self.cases.items() if not case.has_command]
        self.should_open = [query for query, wanted in contents.triggers.items() if wanted]
        self.should_not_open = [query for query, wanted in contents.triggers.items() if not wanted]

    def grade(self, run: Run, judge: Model, **options: Any) -> Json:
        """For a scorer: one call of the judge for each expectation of the run's case.

        Args:
            run: A run with the factor `case`, and the measures `reply`, `tool_uses` and `files` from `claude_code`.
            judge: The scorer's model.
            **options: Passed to `judge.run`, such as `model=` or `effort=`.

        Returns:
            The measures `share_met`, from 0 to 1, and `met` and `evidence`, both by expectation.
        """
        log, measures = judge._log, run.measures
        case = self.cases.get(str(run.cell.get("case")))
        if not (case and log.workspace and "reply" in measures):
            raise ForklabError(
                "Evals.grade needs Design(case=evals.cases), and a trial with tmp_path that measures reply."
            )
        uses, written = measures.get("tool_uses", ()), measures.get("files", ())
        shown = material(case, measures["reply"], uses, written, log.workspace.path, log.masks)

        def check(expectation: str) -> Finding:
            prompt = [*shown, f"<expectation>\n{expectation}\n</expectation>"]
            return judge.run(prompt, system=INSTRUCTIONS, submit=Finding, **options)

        findings = dict(zip(case.expectations, judge.map(check, case.expectations), strict=True))
        return {
            "share_met": sum(finding.met for finding in findings.values()) / len(findings),
            "met": {expectation: finding.met for expectation, finding in findings.items()},
            "evidence": {expectation: finding.evidence for expectation, finding in findings.items()},
        }

    def tables(self, with_skill: Iterable[Run], without: Iterable[Run]) -> Json:
        """For `@experiment.figures`: how often each expectation was met, and the mean tokens, time and cost.

        Args:
            with_skill: The runs that had the skill.
            without: The runs that did not.
        """
        sides = list(with_skill), list(without)
        return {
            "Each expectation": expectation_table(self.cases.values(), *sides),
            "What the skill costs": cost_table(*sides),
        }

    def trigger_table(self, runs: Iterable[Run]) -> Json:
        """For `@experiment.figures`: how often each trigger query opened the skill, the most often wrong first.

        Args:
            runs: Runs with the factors `query` and `wanted`.
        """
        return {"Each query": query_table(runs)}

    def fake(self, *, opens: float = 0.3, met_with: float = 0.5, met_without: float = 0.5) -> Fake:
        """A fake agent and judge for `pytest -m fake` and `forklab plan`. By default the skill is of no use.

        Args:
            opens: The chance that it opens the skill where it should, and that it does not where it should not.
            met_with: The chance that an expectation is met once the skill is open.
            met_without: The chance otherwise.
        """
        for name, chance in {"opens": opens, "met_with": met_with, "met_without": met_without}.items():
            if not 0 <= chance <= 1:
                raise ForklabError(f"{name} is a chance from 0 to 1, not {chance!r}.")
        skill, unwanted = self._skill.slug, set(self.should_not_open)

        def fake(request: Request, rng: Random) -> object:
            if "submit_finding" in request.tools:
                # The expectations of one run tend to pass or fail together. Without that, power looks too high.
                draw = Random(request.prompt.rpartition("<expectation>")[0]) if rng.random() < 0.7 else rng
                met = draw.random() < (met_with if _FOLLOWED in request.prompt else met_without)
                return Finding(evidence="A fake finding.", met=met)
            if request.tool_uses or request.prompt.split()[:1] == [f"/{skill}"]:
                return f"{_FOLLOWED} {rng.getrandbits(32)}"
            if f"- {skill}:" in request.text and rng.random() < (1 - opens if request.prompt in unwanted else opens):
                return tool_call("Skill", skill=skill)
            return f"A fake reply. {rng.getrandbits(32)}"

        return fake
