"""Steps that were recorded before their function was edited. They replay, but no new run may stand beside them."""

from collections.abc import Collection

from .jobs import Result


class EditedSteps:
    """Collects the edits that one study's records show. `harmless` are the ids of those that the user vouches for."""

    def __init__(self, harmless: Collection[str]) -> None:
        self._harmless = harmless
        self._names: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._names)

    def add(self, result: Result) -> list[str]:
        """Gives the ids of the result's steps that may no longer be built on."""
        steps = {step: (edit, name) for step, (name, edit) in result.edited_steps.items() if edit not in self._harmless}
        self._names.update(steps.values())
        return list(steps)

    @property
    def finding(self) -> str:
        names = ", ".join(sorted(set(self._names.values())))
        return f"The recorded function {names} has been edited since it ran, or a file of the project that it needs."

    @property
    def way_out(self) -> str:
        edits = ",".join([*self._harmless, *sorted(self._names)])
        return f"If the edit changes nothing that it does, pass --forklab-harmless-edit={edits}"
