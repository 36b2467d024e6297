"""The one place where a user's bytes become text."""

from os import PathLike
from pathlib import Path

from ..errors import ForklabError


def decode(data: bytes, encoding: str | None = None) -> str:
    """UTF-8, Windows-1252, whatever a byte-order mark names, or `encoding`, as text without that mark."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ForklabError(f"The file cannot be read as {encoding!r}: {error}.") from None
    if not data:
        return ""
    from bs4.dammit import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    known = (read.original_encoding or "").startswith(("utf-", "cp1252")) and not read.contains_replacement_characters
    if not known:
        raise ForklabError("The file is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return read.unicode_markup or ""


def read_text(path: str | PathLike[str], encoding: str | None = None) -> str:
    """A text file, without byte-order mark and with LF line ends.

    :param path: The file.
    :param encoding: Needed only for one other than UTF-8, UTF-16 with a byte-order mark, and Windows-1252.
    """
    try:
        text = decode(Path(path).read_bytes(), encoding)
    except ForklabError as error:
        raise ForklabError(f"{path}: {error}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
