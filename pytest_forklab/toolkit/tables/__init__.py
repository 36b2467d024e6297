"""Tables as people save them, read into pydantic rows or dicts."""

from .faults import Fault, TableError
from .reader import read_table
from .table import Table

__all__ = ["Fault", "Table", "TableError", "read_table"]
