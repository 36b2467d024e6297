"""A study as one invocation holds it: locked, added to, and written out at the end."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from ..design import Design
from ..errors import ForklabError
from .call import Json
from .files import file_digest, read_json, read_lines, write_atomic, write_json, write_lines
from .journal import Journal
from .registration import same_registration, same_runs, scoring_changes, study_changes
from .run import FINISHED, Run
from .study import read_runs

_REWRITTEN = ("plan.json", "facts.json", "runs.jsonl", "calls.jsonl", "superseded.jsonl", "report.html")


class Store:
    """`now` is the plan as it would be registered today; `plan` is the one on disk, if any.

    `recorded` holds the runs as the last invocation left them, and `runs` as they stand now.
    """

    def __init__(self, folder: Path, design: Design, now: Json, *, writes: bool) -> None:
        self.folder, self.design, self.now, self.writes = folder, design, now, writes
        self._closing = ExitStack()
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        if self.writes:
            self._lock()
        self.plan = read_json(self.folder / "plan.json")
        self.facts = read_json(self.folder / "facts.json")
        left = self.facts.get("records", {})
        self.journal = Journal(self.folder / "calls.jsonl", prefix=left.get("lines", 0))
        self._closing.callback(self.journal.close)
        self.earlier_cost = sum(self.journal.cost_usd.values())
        self.edited = bool(left) and self._was_edited(left)
        # The runs follow from the calls, so a file of them that is not as it was left is made anew.
        remake = self.writes and bool(left) and not self._is_as_left("runs.jsonl", left["runs"])
        self.recorded = {} if remake or self.now["mode"] == "pilot" else read_runs(self.folder)
        self.runs = dict(self.recorded)
        self._superseded = [Run(**line) for line in read_lines(self.folder / "superseded.jsonl")]
        self._texts: dict[str, str] = {}
        if self.journal.has_data and not self.plan and self.now["mode"] == "live":
            self.now["post_hoc"] = self.now["post_hoc"] or "plan.json was missing, and was written after the data"

    def _was_edited(self, left: Json) -> bool:
        only_torn = self.journal.torn and self.journal.lines == left["lines"]
        calls_stand = only_torn or self.journal.prefix_digest == left["calls"]
        plan_stands = (
            not self.facts["calls"] or self.now["mode"] != "live" or self._is_as_left("plan.json", left["plan"])
        )
        return bool(left["edited"]) or not (calls_stand and plan_stands)

    def _is_as_left(self, name: str, digest: str) -> bool:
        return (self.folder / name).exists() and file_digest(self.folder / name) == digest

    @property
    def is_sealed(self) -> bool:
        """Until there is data, a registration may be replaced freely."""
        return bool(self.plan) and self.now["mode"] == "live" and (self.journal.has_data or bool(self.recorded_results))

    @property
    def design_changed(self) -> bool:
        return bool(self.facts) and not same_runs(self.facts["design"], self.now["design"])

    @property
    def recorded_results(self) -> list[Run]:
        return [run for run in self.recorded.values() if run.outcome in FINISHED]

    def register(self) -> None:
        if not (self.is_sealed or (self.plan and same_registration(self.plan, self.now))):
            write_json(self.folder / "plan.json", self.now)
            self.plan = read_json(self.folder / "plan.json")

    def accept(self, run: Run, texts: dict[str, str], *, rescore: bool) -> None:
        """Take a run's result. A finished one gives way only to new calls or new scoring, never to a mishap."""
        standing = self.runs.get(run.id)
        if standing and standing.outcome in FINISHED:
            rescore = rescore or bool(self._superseded) or bool(self.plan and scoring_changes(self.plan, self.now))
            if run.outcome not in FINISHED or not (rescore or set(run.call_ids) != set(standing.call_ids)):
                if run.files == standing.files:
                    self._texts |= texts
                return
            if not run.differences(standing):
                run = standing  # The order of overlapping calls is no reason to rewrite a line.
        self.runs[run.id] = run
        self._texts |= texts

    def replace(self, run: Run) -> None:
        """Take a run whatever stood before, as when a rubric's edit leaves a finished one short of calls."""
        self.runs[run.id] = run

    def counted(self) -> list[Run]:
        """The runs of the design, in its order, with their calls within reach."""
        runs = []
        for slot in self.design:
            if run := self.runs.get(slot.id):
                run.cell, run.load_calls = slot.cell, self.journal.calls_of
                runs.append(run)
        return runs

    def post_hoc(self) -> list[str]:
        reasons = study_changes(self.plan or self.now, self.now)
        first = {run.id: run for run in [*self.recorded_results, *reversed(self._superseded)]}
        results = ((key, run) for key, run in self.runs.items() if key in first and run.outcome in FINISHED)
        if rescored := sum(bool(run is not first[key] and run.differences(first[key])) for key, run in results):
            reasons.append(f"{rescored} runs were scored again after the data came in")
        if self.edited:
            reasons.append("plan.json or calls.jsonl was changed by another hand")
        return reasons

    def write_runs(self) -> None:
        runs = self.counted()
        kept = {run.id: run for run in runs}
        gone = [old for old in self.recorded_results if old.id not in kept or kept[old.id].differences(old)]
        if gone:
            write_lines(self.folder / "superseded.jsonl", (run.to_json() for run in [*self._superseded, *gone]))
        for run in runs:
            before = self.recorded.get(run.id)
            for name, file in run.files.items():
                path = self.folder / file["path"]
                unchanged = before and before.files.get(name) == file and path.exists()
                if file["path"] in self._texts and not unchanged:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomic(path, self._texts[file["path"]])
        write_lines(self.folder / "runs.jsonl", (run.to_json() for run in runs))

    def close(self) -> None:
        self._closing.close()

    def _lock(self) -> None:
        from filelock import FileLock, Timeout

        fake = self.now["mode"] == "fake"
        self.folder.mkdir(parents=True, exist_ok=True)
        ignore = self.folder / ".gitignore"
        if not ignore.exists():
            ignore.write_text(".lock\n" if self.now["mode"] == "live" else "*\n")
        try:
            self._closing.enter_context(FileLock(self.folder / ".lock", timeout=-1 if fake else 0, thread_local=False))
        except Timeout:
            raise ForklabError(f"Another invocation is working on {self.folder}. Wait for it to end.") from None
        if fake:
            for name in _REWRITTEN:
                (self.folder / name).unlink(missing_ok=True)
            shutil.rmtree(self.folder / "files", ignore_errors=True)
        (self.folder / "calls.jsonl").touch()
