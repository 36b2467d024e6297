"""Tables as people save them, read into pydantic rows."""

from .reader import read_table

__all__ = ["read_table"]
