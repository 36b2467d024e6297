"""Makes a large study out of a small one."""

import json
import shutil
from collections import defaultdict

from pytest_forklab.records.study import Study

from . import records


def enlarged(study, folder, times):
    """A copy of `study` in which every cell has `times` its repeats, made of copies of its runs and calls."""
    shutil.copytree(study, folder)
    root = str(Study(study).path("."))
    records.edit_json(folder / "plan.json", lambda plan: plan.update(root=root))
    repeats = defaultdict(int)

    def grow(facts):
        for entry in facts["design"]["cells"]:
            repeats[json.dumps(entry["cell"])] = entry["repeats"]
            entry["repeats"] *= times

    records.edit_json(folder / "facts.json", grow)
    for name in ("runs.jsonl", "calls.jsonl"):
        with (folder / name).open("w") as file:
            for line in records.lines(study / name):
                step = repeats[json.dumps(line.get("cell"))]
                copies = [line | {"repeat": line["repeat"] + step * n} for n in range(times)] if step else [line]
                file.writelines(json.dumps(copy, separators=(",", ":")) + "\n" for copy in copies)
    return folder
