"""The one place where a user's bytes become text."""

from os import PathLike
from pathlib import Path

from ..errors import ForklabError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Left to choose from all, the library reads a Danish file's ø as ř.


def decode(data: bytes, encoding: str | None = None) -> str:
    """UTF-8, UTF-16 or Windows-1252 (or `encoding`) as text, without byte-order mark."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ForklabError(f"The file cannot be read with encoding={encoding!r}: {error}.") from None
    from charset_normalizer import from_bytes

    # The library ranks by how much a text looks like prose, which turns a table's € into â‚¬. So our order decides.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise ForklabError("The file is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding))).removeprefix("\ufeff")


def read_text(path: str | PathLike[str], encoding: str | None = None) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252 (or `encoding`), without byte-order mark and with LF line ends."""
    try:
        text = decode(Path(path).read_bytes(), encoding)
    except ForklabError as error:
        raise ForklabError(f"{path}: {error}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
