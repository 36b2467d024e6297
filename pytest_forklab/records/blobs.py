"""`blobs/`: attachments and the files of recorded steps, each stored once under its SHA-256."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import ForklabError
from .files import write_atomic

FILE_REFERENCE = "forklab-file:"

Blobs = dict[str, str]
"""Contents in base64 by digest, which is how they travel between processes."""


def add_blob(blobs: Blobs, content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    blobs[digest] = base64.b64encode(content).decode()
    return digest


def write_blobs(folder: Path, blobs: Mapping[str, str]) -> None:
    for digest, content in blobs.items():
        path = _path(folder, digest)
        if not path.exists():
            if not (attributes := path.with_name(".gitattributes")).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomic(attributes, "* -text\n")  # git must not convert their line ends.
            scratch = path.with_name(f".{digest}.new")
            scratch.write_bytes(base64.b64decode(content))
            scratch.replace(path)


def read_blob(folder: Path, digest: str) -> bytes:
    path = _path(folder, digest)
    content = path.read_bytes() if path.is_file() else None
    if content is None or hashlib.sha256(content).hexdigest() != digest:
        raise ForklabError(f"{path} is missing or was changed. Restore it from git.")
    return content


def step_files(folder: Path, lines: Iterable[Mapping[str, Any]]) -> Blobs:
    """The files that the recorded steps among these lines wrote."""
    digests = {digest for line in lines if line["kind"] == "step" for digest in line["files"].values()}
    return {digest: base64.b64encode(read_blob(folder, digest)).decode() for digest in digests - {None, "/"}}


def _path(folder: Path, digest: str) -> Path:
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise ForklabError(f"The records in {folder} name a stored file {digest!r}, which is no digest.")
    return folder / "blobs" / digest
