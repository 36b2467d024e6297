"""The earlier studies that an invocation reads: its baseline, and the study whose runs it reuses."""

from pathlib import Path

from ..engine.settings import Mode
from ..errors import ForklabError, unknown
from ..experiment import Experiment, folder_name
from ..records.baseline import Baseline
from ..records.files import read_json
from ..records.labels import read_labels
from ..records.open_study import OpenStudy
from ..records.registration import same_runs
from ..records.study import Study, find_studies
from ..stats.claim import Claim
from ..stats.evaluate import Judgement
from ..stats.runs import Runs
from ..stats.selection import Scope
from .options import Options


def baseline_name(experiment: Experiment, options: Options) -> str | None:
    """The study that `runs.baseline` stands for. A study that has had one keeps it, unless another is named."""
    if options.mode == Mode.FAKE or options.pilot:
        return None
    folder = options.folder_of(experiment)
    kept = (read_json(folder / "facts.json") or read_json(folder / "plan.json")).get("baseline")
    name = options.chosen_baseline(experiment, kept and kept["study"])
    if name is None:
        return None
    other = folder.with_name(folder_name("baseline", name))
    return None if other == folder or (other.exists() and folder.exists() and other.samefile(folder)) else name


def baseline_of(study: OpenStudy, experiment: Experiment, options: Options) -> Baseline | None:
    """None also if it is absent, which is an error only for a hypothesis that reads it.

    A study goes on reading the runs that it was registered against, unless its own design has changed too.
    """
    name = baseline_name(experiment, options)
    earlier = _recorded(options.records / experiment.name / name, "a baseline") if name else None
    as_registered = study.is_sealed and same_runs(study.plan["design"], study.current_plan["design"])
    return Baseline.as_pinned(earlier, study.plan.get("baseline") if as_registered else None) if earlier else None


def check_baseline_is_whole(study: OpenStudy, claim: Claim) -> None:
    """A baseline that stopped early lacks runs that the claim needs, and those that it has were chosen by the stop."""
    if not study.baseline:
        return
    scopes = [scope for scope, _ in claim.test.reads if scope.baseline] if claim.test else [Scope()]
    left_out = (run for run in study.baseline.runs if run.outcome == "not_needed")
    if lacking := sum(any(scope.covers(run.cell) for scope in scopes) for run in left_out):
        name = study.baseline.study.folder.name
        raise ForklabError(
            f"The baseline {name} stopped early, without {lacking} runs that a comparison needs. Buy them with the "
            f"code that it was recorded with: pytest -m live --forklab-study={name} --forklab-all-runs"
        )


def check_baseline_is_there(experiment: Experiment, options: Options) -> None:
    """A misspelt name must not skip the hypothesis, and so pass a gate."""
    name = baseline_name(experiment, options)
    if name and not (options.records / experiment.name / name / "plan.json").exists():
        raise _absent(f"baseline of {experiment.name} named", name, [experiment], options)


def baseline_runs(study: OpenStudy | None) -> Runs | None:
    if not (study and study.baseline):
        return None
    earlier = study.baseline.study
    return Runs(study.baseline.design, study.baseline.runs, labels=read_labels(earlier.folder))


def reused_runs(study: OpenStudy, judgement: Judgement) -> int:
    """How many of the runs that a verdict rests on were taken over."""
    return sum((study.name, run) in judgement.rests_on for run in study.journal.origins)


def studies_to_reuse(experiments: list[Experiment], options: Options) -> dict[str, Study]:
    """By experiment, the study that `--forklab-reuse` names. A new experiment among others may lack it."""
    if not options.reuse:
        return {}
    name = folder_name("study", options.reuse)
    found = {each.name: _recorded(options.records / each.name / name, "reused") for each in experiments}
    if not any(found.values()):
        raise _absent("study to reuse named", name, experiments, options)
    return {each.name: study for each in experiments if (study := found[each.name]) and name != options.study_of(each)}


def _recorded(folder: Path, use: str) -> Study | None:
    if not (folder / "plan.json").exists():
        return None
    study = Study(folder)
    if study.facts["mode"] != "live":
        raise ForklabError(f"{folder} is a {study.facts['mode']} study, so it cannot be {use}. Name a live one.")
    return study


def _absent(kind: str, name: str, experiments: list[Experiment], options: Options) -> ForklabError:
    studies = (study for each in experiments for study in find_studies(options.records / each.name))
    return unknown(kind, name, dict.fromkeys(study.folder.name for study in studies if study.plan["mode"] == "live"))
