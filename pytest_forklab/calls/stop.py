"""The exceptions that end a run as an error."""


class Stop(BaseException):
    """The run cannot go on. It is no Exception, so that an agent's own error handling lets it through.

    `cause` becomes the run's, and docs/records.md lists them.
    """

    def __init__(self, message: str, cause: str = "trial") -> None:
        super().__init__(message)
        self.cause = cause


class Unrecorded(Stop):
    """A call or step is not in the records, and is not to be bought just now."""

    def __init__(self) -> None:
        advice = "Buy it with -m live, or name another study with --forklab-study."
        super().__init__(f"A call is not in the records. {advice}", "unrecorded")


class Edited(Stop):
    """The trial no longer does what its records hold. The message shows the difference."""

    def __init__(self, difference: str) -> None:
        super().__init__(difference, "edit")
