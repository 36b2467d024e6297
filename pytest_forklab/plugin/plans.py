"""The plan of an experiment as it stands today, shaped like `plan.json`."""

import inspect
import os
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..calls.masks import Masks, secrets_in_environment
from ..engine.run import fake_named
from ..engine.settings import Mode
from ..providers import resolve
from ..records.call import Json
from ..records.files import FORMAT, as_json, file_digest, now, read_json
from ..records.registration import describe
from .collection import Collected, name_of
from .internals import is_skipped
from .options import Options


def plan_of(collected: Collected, options: Options) -> Json:
    """All but `git` and the hypotheses' claims, which are found only when there is something to register."""
    experiment, root = collected.experiment, collected.module.config.rootpath
    folder = options.folder_of(experiment)
    mode = "fake" if options.mode == Mode.FAKE else "pilot" if options.pilot else "live"
    model = options.model_of(experiment)
    if options.mode == Mode.REPLAY and not options.chosen_model(experiment):
        model = read_json(folder / "plan.json").get("model", model)
    provider, model_name = resolve(model, options.providers)

    def relative(path: Any) -> Any:
        return path and _way(root, collected.path(path))

    secrets = Masks(secrets_in_environment())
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
        "effort": provider.wire.effort_for(model_name, experiment.effort),
        "max_tokens": experiment.max_tokens,
        "design": describe(experiment.design),
        "hypotheses": _hypotheses(collected, folder, mode) if judged else {},
        "seal": {relative(path): file_digest(collected.path(path)) for path in experiment.seal},
        "settings": secrets.hide(as_json(f"A setting of {experiment.name!r}", experiment.settings)),
        "arguments": secrets.hide(options.project_arguments()),
        "post_hoc": reason if experiment.post_hoc else None,
        "view": relative(experiment.view),
        "verifier": relative(experiment.verifier),
        "root": _way(folder, root),
    }


def _hypotheses(collected: Collected, folder: Path, mode: str) -> Json:
    """A hypothesis that a mark skips is left out, unless it was registered. Its parameters share its alpha."""
    registered = read_json(folder / "plan.json").get("hypotheses", {}) if mode == "live" else {}
    entries = {}
    for part, items in collected.items.items():
        if part.kind == "hypothesis":
            names = [name_of(item) for item in items if name_of(item) in registered or not is_skipped(item)]
            for name in names:
                entries[name] = {
                    "description": inspect.getdoc(part.function) or "",
                    "alpha": part.alpha / len(names),
                    "family": {"name": part.name, "size": len(names), "alpha": part.alpha} if len(names) > 1 else None,
                    "claim": None,
                    "digest": None,
                    "source": source_of(part.function) if mode == "live" else None,
                }
    return entries


def source_of(function: Callable[..., object]) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except (OSError, TypeError):
        return ""


def _way(start: Path, path: Path) -> str:
    return Path(os.path.relpath(path, start.resolve())).as_posix()
