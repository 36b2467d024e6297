"""The tools of an MCP server, through the official `mcp` package."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ForklabError, unknown
from ..providers.neutral import Json, text_of
from ..records.files import compact
from .prompts import attachment
from .tools import WHOLE_RESULT

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types

# The protocol has one flag for both kinds of failure. The `mcp` package gives a reason only for one that is meant,
# and documents this form. Its first version, which speaks an earlier protocol, gave one for a crash too.
_MEANT = re.compile(r"Error executing tool \S+: (?!.*Error (executing|reading|creating) [a-z ]+ \S+$).+", re.DOTALL)
_MASKING_SINCE = "2026-07-28"


@contextmanager
def mcp_tools(server: Any, *, may_fail: Collection[str] = ()) -> Iterator[list[tuple[Json, Callable[..., Any]]]]:
    """Open a session with an MCP server, and give its tools as a list for `tools=`.

    `server` is an `mcp.Client` that is not yet open, or whatever that takes: a URL, `StdioServerParameters`, or a
    server object to run in this process. Each tool is a pair of its definition and a function that calls it.

    A tool that only ever crashes is broken, and its runs are errors. A server made with the `mcp` package tells a
    crash from a failure that is meant. For any other, `may_fail` names the tools whose failures are meant.
    """
    try:
        from anyio.from_thread import start_blocking_portal
        from mcp import Client
    except ImportError:
        raise ForklabError("MCP tools need an extra: pip install 'pytest-forklab[mcp]'") from None

    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(server if isinstance(server, Client) else Client(server))
        with _as_forklab_error("The MCP server could not be reached"):
            client = session.__enter__()
        try:
            with _as_forklab_error("The MCP server did not list its tools"):
                listed = portal.call(_all_tools, client)
            meant, names = {may_fail} if isinstance(may_fail, str) else {*may_fail}, [tool.name for tool in listed]
            for name in meant.difference(names):
                raise unknown("tool of the MCP server named", name, names)
            yield [_pair(tool, portal, client, may_fail=tool.name in meant) for tool in listed]
        finally:
            # The trial's exception stays out of the session, which would wrap it in an ExceptionGroup.
            with _as_forklab_error("The session with the MCP server failed"):
                session.__exit__(None, None, None)


async def _all_tools(client: "Client") -> list["types.Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _pair(
    tool: "types.Tool", portal: "BlockingPortal", client: "Client", *, may_fail: bool
) -> tuple[Json, Callable[..., Any]]:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:64]  # MCP allows more in a name than the APIs do.

    def call(**arguments: Any) -> Any:
        with _as_forklab_error(f"The MCP server did not answer a call of {tool.name}"):
            result = portal.call(partial(client.call_tool, tool.name, arguments))
        blocks = _blocks(result)
        if result.is_error:
            text = text_of(blocks) or "The tool failed."
            meant = may_fail or (client.protocol_version >= _MASKING_SINCE and bool(_MEANT.fullmatch(text)))
            return {WHOLE_RESULT: {"content": text, "is_error": True, "raised": not meant}}
        if all(block["type"] == "text" for block in blocks):
            return text_of(blocks)
        return {WHOLE_RESULT: {"content": blocks, "is_error": False}}

    call.__name__ = call.__qualname__ = name
    return {"name": name, "description": tool.description, "input_schema": tool.input_schema}, call


def _blocks(result: "types.CallToolResult") -> list[Json]:
    blocks = [block for part in result.content if (block := _block(part)).get("text", "no text").strip()]
    if not blocks and result.structured_content is not None:
        blocks = [{"type": "text", "text": compact(result.structured_content)}]
    return blocks


def _block(part: Any) -> Json:
    """Text, an image or a PDF as itself, and anything else as its description without the data."""
    item = part.resource if part.type == "resource" else part
    if isinstance(text := getattr(item, "text", None), str):
        return {"type": "text", "text": text}
    data = getattr(item, "data", None) or getattr(item, "blob", None)
    described = item.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"data", "blob", "meta"})
    return (data and attachment(item.mime_type or "", data)) or {"type": "text", "text": compact(described)}


@contextmanager
def _as_forklab_error(what: str) -> Iterator[None]:
    """A server that is down is not the model's mistake, so it ends the run and the model is not told."""
    try:
        yield
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        raise ForklabError(f"{what}: {type(cause).__name__}: {cause}") from error
