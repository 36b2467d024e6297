"""Reading and writing a study's small files."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import ForklabError
from .shapes import check_shape

FORMAT = 2
WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
"""What parsing and reading JSON can raise when it is not as forklab wrote it."""

# ASCII escapes let any string through, lone surrogates included.
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
compact = json.JSONEncoder(separators=(",", ":"), check_circular=False, ensure_ascii=False).encode


def as_json(what: str, value: object) -> Any:
    """A copy of `value` as it will be read back from the records. `what` names it in the error if it is not JSON."""
    try:
        return json.loads(_encode_plain(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise ForklabError(f"{what} is not a JSON value: {error}.") from None


def _plain(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)


_encode_plain = json.JSONEncoder(allow_nan=False, default=_plain).encode


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def file_digest(path: Path, first_lines: int | None = None) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as lines:
        for line in islice(lines, first_lines):
            digest.update(with_lf(line))
    return digest.hexdigest()


def with_lf(line: bytes) -> bytes:
    return line[:-2] + b"\n" if line.endswith(b"\r\n") else line


def write_atomic(path: Path, text: str | Iterable[str]) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the old file whole."""
    scratch = path.with_name(f".{path.name}.new")
    try:
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines([text] if isinstance(text, str) else text)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_atomic(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """`plan.json` or `facts.json`; empty if it is not there."""
    if not path.exists():
        return {}
    try:
        value = json.loads(path.read_bytes())
        if (version := value["format"]) not in range(1, FORMAT + 1):
            raise ForklabError(
                f"{path} has format {version!r}, and this release reads up to {FORMAT}. Upgrade pytest-forklab."
            )
        check_shape(path.name, value)
    except WRONG_SHAPE as error:
        raise ForklabError(f"{path} is damaged ({error}). Restore it from git.") from None
    return dict(value)


def read_lines(path: Path) -> list[dict[str, Any]]:
    """A JSON Lines file, without a last line that was cut off; empty if it is not there."""
    if not path.exists():
        return []
    values = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                values += [json.loads(line)] if line.strip() else []
            except (ValueError, RecursionError):
                if line.endswith(b"\n"):
                    raise ForklabError(f"Line {number} of {path} is damaged. Restore the file from git.") from None
    return values


def write_lines(path: Path, values: Iterable[object]) -> None:
    write_atomic(path, (dumps(value) + "\n" for value in values))


def append_lines(path: Path, values: Iterable[object]) -> None:
    write_lines(path, [*read_lines(path), *values])
