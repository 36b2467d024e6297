"""A prompt, with its images and PDFs, as neutral blocks."""

import re
from base64 import b64encode
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..errors import ForklabError
from ..providers.neutral import Json

Prompt = str | PathLike[str] | Sequence[str | PathLike[str]]

MAX_FILE_BYTES = 50 * 2**20
# The APIs check a file's stated type against its content, so its first bytes decide, not its name.
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "application/pdf": rb".{0,1024}%PDF-\d",
}


def prompt_blocks(prompt: Prompt) -> list[Json]:
    """A block for each text and file of `prompt`. A file's name is not sent, since it could give away the cell."""
    parts = prompt if isinstance(prompt, list | tuple) and prompt else [prompt]
    return [_block(part) for part in parts]


def attachment(media_type: str, data: str) -> Json | None:
    """The block for a file in base64, or None if models do not take its type."""
    kind = "image" if media_type.startswith("image/") else "document"
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": kind, "source": source} if media_type in _SIGNATURES else None


def _block(part: object) -> Json:
    if isinstance(part, PathLike):
        return _file(Path(part))
    if not (isinstance(part, str) and part.strip()):
        raise ForklabError(
            f"A prompt is text that is not empty, or a list of such texts and Paths of files, not {part!r:.200}."
        )
    return {"type": "text", "text": part}


def _file(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ForklabError(f"The prompt's file {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise ForklabError(f"The prompt's file {path} has over {MAX_FILE_BYTES // 2**20} MB, which no API takes.")
    media_type = next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), "")
    if block := attachment(media_type, b64encode(content).decode()):
        return block
    raise ForklabError(
        f"The prompt's file {path} is {'not a PNG, JPEG, GIF, WebP or PDF' if content else 'empty'}. "
        "To send a text file, put read_text(path) in the prompt."
    )
