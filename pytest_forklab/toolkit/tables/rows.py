"""From a table's values to the rows of its pydantic model."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from .body import CHUNK
from .faults import Fault

Row = TypeVar("Row", bound=BaseModel)


def validated(
    row: type[Row],
    records: Iterator[dict[str, Any]],
    numbers: Sequence[int],
    locate: Callable[[int, str], str],
    unread: Collection[str],
) -> tuple[list[Row], list[Fault]]:
    """The rows, and one fault for each field and rule that some of them break.

    `locate` words the place of a record's field. `unread` are fields whose faults are known, and which `records` lack.
    """
    if unread and any(one.info.mode != "after" for one in row.__pydantic_decorators__.model_validators.values()):
        return [], []  # The model's own code would trip over the absent fields.
    adapter = TypeAdapter(list[row])  # type: ignore[valid-type]
    # Half of a row's memory is its set of the fields that were given. Rows that have them all can share one.
    every = set(row.model_fields) if row.model_config.get("extra") != "allow" else None
    share = vars(BaseModel)["__pydantic_fields_set__"].__set__
    rows: list[Row] = []
    found: dict[tuple[str, str], tuple[str, list[int]]] = {}
    for start in range(0, len(numbers), CHUNK):
        chunk = list(islice(records, CHUNK))
        try:
            made = adapter.validate_python(chunk, by_alias=False, by_name=True)
        except ValidationError as invalid:
            for error in invalid.errors(include_url=False, include_context=False):
                index, name = start + int(error["loc"][0]), str(error["loc"][1]) if error["loc"][1:] else ""
                if name in unread or (unread and not name):
                    continue
                blank = error["type"] == "missing" or (error["type"] == "string_too_short" and error["input"] == "")
                if (key := (name, "blank" if blank else error["type"])) not in found:
                    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
                    reason = f"it is blank, and {name} needs a value. Fill it in" if blank else reason
                    found[key] = (f"{locate(index, name)}: {reason}.", [])
                found[key][1].append(numbers[index])
            continue
        for one, record in zip(made, chunk, strict=True):
            if every and len(record) == len(every):
                share(one, every)
        rows += made
    return rows, [
        Fault("blank" if rule == "blank" else "invalid", problem, list(dict.fromkeys(where)), name or None)
        for (name, rule), (problem, where) in found.items()
    ]
