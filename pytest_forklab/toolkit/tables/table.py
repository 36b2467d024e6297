"""What `read_table` returns."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

Row = TypeVar("Row")


class Table(list[Row]):
    """A file's rows, as a list that also says where they came from."""

    def __init__(
        self,
        rows: Iterable[Row],
        numbers: Sequence[int],
        headers: list[str],
        columns: Mapping[str, str],
        left_out: Mapping[str, list[int]],
    ) -> None:
        super().__init__(rows)
        self.headers = headers
        """The header of every column in the file."""
        self.columns = dict(columns)
        """The header of each field that has a column."""
        self.left_out = dict(left_out)
        """The numbers of the rows that were left out, by reason."""
        self._as_read = (tuple(self), numbers)

    def number_of(self, row: Row) -> int | None:
        """The number that a spreadsheet or an editor shows beside `row`. None if it is not from the file."""
        return self._numbers.get(id(row))

    @cached_property
    def _numbers(self) -> dict[int, int]:
        return {id(row): number for row, number in zip(*self._as_read, strict=True)}
