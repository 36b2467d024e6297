"""Who writes which file of a run's workspace, so that a recorded step keeps no file of what runs beside it."""

from collections import defaultdict

from .steps import Step
from .threads import separate_job


class Writers:
    """`open_steps` are the run's steps that are running, oldest first."""

    def __init__(self, open_steps: list[Step]) -> None:
        self._open_steps = open_steps
        self._jobs: defaultdict[str, set[object]] = defaultdict(set)

    def note(self, names: set[str], writer: Step | None) -> None:
        """The caller is about to write these files. `writer` is the step that it belongs to."""
        for step in list(self._open_steps):
            (step.own_files if writer and step in writer.lineage else step.others_files).update(names)
        if job := separate_job():
            for name in names:
                self._jobs[name].add(job)

    def note_process(self, starter: Step | None) -> None:
        for step in starter.lineage if starter else ():
            step.started_process = True

    def not_of(self, step: Step) -> set[str]:
        """The files that others have opened and the calling step has not.

        Another thread may write through a file that it opened before the step began, as it does with a database. But
        the step's own subprocess is the likelier writer of such a file.
        """
        own, names = separate_job(), set(step.others_files)
        if not step.started_process:
            names.update(name for name, jobs in list(self._jobs.items()) if jobs - {own})
        return names - step.own_files
