"""The one place where a user's bytes become text."""

from os import PathLike
from pathlib import Path

from .errors import ForklabError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: str | PathLike[str], encoding: str | None = None) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252 (or `encoding`), without byte-order mark and with LF line ends."""
    from charset_normalizer import from_bytes

    match = from_bytes(Path(path).read_bytes(), cp_isolation=[encoding] if encoding else ENCODINGS, threshold=1).best()
    if match is None:
        raise ForklabError(f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
