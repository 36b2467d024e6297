"""A study as it is named on the command line."""

import os
import re
from pathlib import Path

from ..errors import ForklabError
from ..records.study import Study, find_studies
from .init import settings_file

HELP = "a study's folder, records/<experiment>/<study>, or its name if only one study under records/ has it"


def study_named(name: str) -> Study:
    if Path(name).exists():
        return Study(name)
    known = find_studies(records_folder())
    found = [study for study in known if study.folder.parts[-len(Path(name).parts) :] == Path(name).parts]
    if len(found) == 1:
        return found[0]
    folders = ", ".join(str(study.folder) for study in found or known[:20])
    problem = f"{len(found)} studies are named {name}." if found else f"There is no study {name}."
    raise ForklabError(problem + (f" Name one of: {folders}" if folders else " Name its folder."))


def records_folder() -> Path:
    """Where pytest's settings for this folder keep the studies. If they name no place, `records` here comes first."""
    settings = settings_file(Path.cwd())
    if not settings:
        return Path("records")
    named = re.search(
        r"""^forklab_records *[=:] *["']?([^"'\n]+)""", settings.read_text("utf-8", errors="replace"), re.MULTILINE
    )
    if not named and Path("records").is_dir():
        return Path("records")
    return Path(os.path.relpath(settings.parent / (named[1].strip() if named else "records")))
