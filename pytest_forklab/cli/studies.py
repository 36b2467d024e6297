"""A study as it is named on the command line."""

from pathlib import Path

from ..errors import ForklabError
from ..records.study import Study, find_studies

HELP = "a study's folder, records/<experiment>/<study>, or its name if only one study under records/ has it"


def study_named(name: str) -> Study:
    if Path(name).exists():
        return Study(name)
    known = find_studies("records")
    found = [study for study in known if study.folder.parts[-len(Path(name).parts) :] == Path(name).parts]
    if len(found) == 1:
        return found[0]
    folders = ", ".join(str(study.folder) for study in found or known[:20])
    problem = f"{len(found)} studies are named {name}." if found else f"There is no study {name}."
    raise ForklabError(problem + (f" Name one of: {folders}" if folders else " Name its folder."))
