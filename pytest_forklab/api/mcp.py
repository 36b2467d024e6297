"""The tools of an MCP server, through the official `mcp` package."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ForklabError
from ..providers.neutral import Json, text_of
from ..records.files import compact
from .prompts import attachment
from .tools import WHOLE_RESULT

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types


@contextmanager
def mcp_tools(server: Any) -> Iterator[list[tuple[Json, Callable[..., Any]]]]:
    """Open a session with an MCP server, and give its tools as a list for `tools=`.

    `server` is an `mcp.Client` that is not yet open, or whatever that takes: a URL, `StdioServerParameters`, or a
    server object to run in this process. Each tool is a pair of its definition and a function that calls it.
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
            yield [_pair(tool, portal, client) for tool in listed]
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


def _pair(tool: "types.Tool", portal: "BlockingPortal", client: "Client") -> tuple[Json, Callable[..., Any]]:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:64]  # MCP allows more in a name than the APIs do.

    def call(**arguments: Any) -> Any:
        with _as_forklab_error(f"The MCP server did not answer a call of {tool.name}"):
            return _result(portal.call(partial(client.call_tool, tool.name, arguments)))

    call.__name__ = call.__qualname__ = name
    return {"name": name, "description": tool.description, "input_schema": tool.input_schema}, call


def _result(result: "types.CallToolResult") -> str | Json:
    blocks = [block for part in result.content if (block := _block(part)).get("text", "no text").strip()]
    if not blocks and result.structured_content is not None:
        blocks = [{"type": "text", "text": compact(result.structured_content)}]
    if result.is_error:
        # MCP does not tell an expected failure from a crash, so a tool that never succeeds counts as broken.
        return {WHOLE_RESULT: {"content": text_of(blocks) or "The tool failed.", "is_error": True, "raised": True}}
    if all(block["type"] == "text" for block in blocks):
        return text_of(blocks)
    return {WHOLE_RESULT: {"content": blocks, "is_error": False}}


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
