"""The `recorder` fixture."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from ..calls.log import CallLog
from ..errors import ForklabError
from ..records.files import as_json


class Recorder:
    """What a run keeps besides its calls. Ask for the `recorder` fixture rather than making one."""

    def __init__(self, log: CallLog) -> None:
        self._log = log

    def __repr__(self) -> str:
        return "<Recorder>"

    def measure(self, /, **values: object) -> None:
        """Keep JSON values with the run, by name. None and NaN count as not measured."""
        self._log.measure({name: as_json(f"The measure {name!r}", _number(value)) for name, value in values.items()})

    def save(self, name: str, text: str, *, approval: bool = False) -> None:
        """Keep `text` as the run's file `name`. With `approval`, it waits for a person's `forklab approve`."""
        if not re.fullmatch(r"(\w[\w. -]{0,99}/){0,8}\w[\w. -]{0,99}", name):
            raise ForklabError(f"{name!r} is not a file name: use letters, digits, '_', '-', '.', and '/' for folders.")
        self._log.save(name, text.replace("\r\n", "\n"), approval)


def _number(value: object) -> object:
    if isinstance(value, Decimal | Fraction):
        value = float(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and math.isnan(value) else value
