"""A request as the records hold it: without cache marks, and with each attachment replaced by its digest."""

import base64
import re
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ..records.blobs import FILE_REFERENCE, Blobs
from ..records.call import Json
from ..records.files import dumps

SMALLEST_ATTACHMENT = 1024
_DATA_URL = re.compile(r"data:[\w.+/-]+;base64,")
# Below these keys lie a user's own data and schemas, where `cache_control` is an ordinary name.
_USER_DATA = ("input_schema", "parameters", "schema")


def stored_form(request: Json, blobs: Blobs, text: str | None = None) -> Json:
    """The request itself if it has neither marks nor attachments. The attachments are added to `blobs`.

    `text` is the request as `dumps` gives it, if the caller has that.
    """
    text = text or dumps(request)
    return _convert(request, blobs) if '"cache_control"' in text or "base64" in text else request


def _convert(value: Any, blobs: Blobs) -> Any:
    if isinstance(value, list):
        return [_convert(item, blobs) for item in value]
    if isinstance(value, str):
        prefix = _DATA_URL.match(value)
        return prefix[0] + _reference(value[prefix.end() :], blobs) if prefix else value
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64" and isinstance(value.get("data"), str):
        return value | {"data": _reference(value["data"], blobs)}
    match value:
        # Claude Code sends a system message as a block while that holds the cache mark, and as a string afterwards.
        case {"role": "system", "content": [{"type": "text", "text": str(text), "cache_control": _}]}:
            return value | {"content": text}
    untouched = (*_USER_DATA, "input") if value.get("type") == "tool_use" else _USER_DATA
    kept = ((key, item) for key, item in value.items() if key != "cache_control")
    return {key: item if key in untouched else _convert(item, blobs) for key, item in kept}


def _reference(data: str, blobs: Blobs) -> str:
    if len(data) >= SMALLEST_ATTACHMENT:
        with suppress(ValueError):
            digest = sha256(base64.b64decode(data, validate=True)).hexdigest()
            blobs[digest] = data
            return FILE_REFERENCE + digest
    return data
