"""The plan of an experiment as it stands today, shaped like `plan.json`."""

import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pytest

from ..engine.run import as_json, fake_named
from ..experiment import Part
from ..providers import DEFAULT_EFFORT
from ..providers.anthropic_rules import takes_effort
from ..records.call import Json
from ..records.files import FORMAT, file_digest, now, read_json
from ..records.registration import describe
from .collection import Collected
from .internals import fixtures_of
from .options import Options


def plan_of(collected: Collected, options: Options) -> Json:
    """All but `git` and the hypotheses' claims, which are found only when there is something to register."""
    experiment, root = collected.experiment, collected.module.config.rootpath
    folder = options.folder_of(experiment)
    mode = "fake" if options.mode == "fake" else "pilot" if options.pilot else "live"
    model = options.model_of(experiment)
    if options.mode == "replay" and not options.chosen_model(experiment):
        model = read_json(folder / "plan.json").get("model", model)

    def relative(path: Any) -> Any:
        return path and _way(root, collected.path(path))

    def code(parts: Iterable[Part], *more: Callable[..., Any]) -> dict[str, str] | None:
        if mode != "live":
            return None
        from ..records.fingerprint import fingerprint

        fixtures = [fixture.func for part in parts for fixture in _fixtures(collected, part)]
        return fingerprint([*(part.function for part in parts), *fixtures, *more], root)

    judged = experiment.judged and mode != "pilot"
    reason = experiment.post_hoc if isinstance(experiment.post_hoc, str) else "the experiment declares itself post-hoc"
    return {
        "format": FORMAT,
        "experiment": experiment.name,
        "study": folder.name,
        "description": inspect.getdoc(getattr(collected.module, "obj", None)) or "",
        "mode": mode,
        "fake": fake_named(experiment, options.fake)[0] if mode == "fake" else None,
        "registered_at": now(),
        "git": None,
        "model": model,
        "effort": (experiment.effort or DEFAULT_EFFORT) if takes_effort(model) else None,
        "max_tokens": experiment.max_tokens,
        "design": describe(experiment.design),
        "hypotheses": {
            part.name: {
                "description": inspect.getdoc(part.function) or "",
                "alpha": part.alpha,
                "claim": None,
                "source": _source(part) if mode == "live" else None,
                "code": code([part]),
            }
            for part in experiment.parts
            if part.kind == "hypothesis" and judged
        },
        "scoring": code([part for part in experiment.parts if part.kind == "trial"], *experiment.scorers) or {},
        "seal": {relative(path): file_digest(collected.path(path)) for path in experiment.seal},
        "settings": as_json(f"A setting of {experiment.name!r}", experiment.settings),
        "arguments": options.project_arguments(),
        "post_hoc": reason if experiment.post_hoc else None,
        "view": relative(experiment.view),
        "verifier": relative(experiment.verifier),
        "root": _way(folder, root),
    }


def _fixtures(collected: Collected, part: Part) -> Iterable[pytest.FixtureDef[Any]]:
    return fixtures_of(collected.items[part][0]).values() if part in collected.items else ()


def _source(part: Part) -> str:
    from ..records.fingerprint import source_of

    return source_of(part.function)


def _way(start: Path, path: Path) -> str:
    return Path(os.path.relpath(path, start.resolve())).as_posix()
