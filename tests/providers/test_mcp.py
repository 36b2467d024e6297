import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from pytest_forklab import ForklabError, mcp_tools
from pytest_forklab.api.tools import Tool

from ..plugin.project import text, use
from .test_loop import PNG


def shop():
    server, cart = MCPServer("shop", log_level="CRITICAL"), []

    @server.tool(name="cart.add")
    def add(item: str) -> int:
        """Put an item in the cart."""
        cart.append(item)
        return len(cart)

    @server.tool()
    def photo() -> list:
        return ["The cart:", Image(data=PNG, format="png")]

    @server.tool()
    def pay() -> str:
        raise RuntimeError("no database")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    return server


def test_a_servers_tools_keep_their_session_and_give_text_images_and_errors(loop):
    loop.says(
        [use("cart_add", item="a"), use("cart_add", item=1), use("photo"), use("cart_add", item="b"), use("pay")],
        [text("Done.")],
    )
    with mcp_tools(shop()) as tools:
        assert loop.run(tools=tools) == "Done."
    request = loop.calls[1].request
    assert request.tools["cart_add"]["description"] == "Put an item in the cart."
    assert [(use.result, use.is_error) for use in request.tool_uses][:4] == [
        ("1", False),
        ("item: 1 is not of type 'string'", True),
        ("The cart:", False),
        ("2", False),
    ]
    assert request.tool_uses[4].is_error
    assert str(request["messages"][2]).count("'media_type': 'image/png'") == 1


@pytest.mark.parametrize(
    ("error", "mode", "may_fail", "broken"),
    [
        (ToolError, "auto", (), False),
        (RuntimeError, "auto", (), True),
        (ToolError, "legacy", (), True),
        (ToolError, "legacy", ["pay"], False),
    ],
)
def test_a_failure_that_is_meant_does_not_count_as_broken(error, mode, may_fail, broken):
    server = MCPServer("bank", log_level="CRITICAL")

    @server.tool()
    def pay() -> str:
        raise error("Declined.")

    with mcp_tools(Client(server, mode=mode), may_fail=may_fail) as [tool]:
        result = Tool.of(tool).execute({})
    assert (result["is_error"], result["raised"]) == (True, broken)
    with pytest.raises(ForklabError, match="Did you mean 'pay'"), mcp_tools(server, may_fail="pays"):
        pass


def test_the_trials_exception_comes_through_as_itself():
    with pytest.raises(KeyError), mcp_tools(shop()):
        raise KeyError


def test_a_server_that_is_down_ends_the_run_and_is_not_shown_to_the_model(request):
    with pytest.raises(ForklabError, match="could not be reached"), mcp_tools(StdioServerParameters(command="false")):
        pass
    program = ["-c", f"from {__name__} import shop; shop().run()"]
    with mcp_tools(StdioServerParameters(command=sys.executable, args=program, cwd=request.config.rootpath)) as tools:
        add, _, pay, crash = map(Tool.of, tools)
        assert add.execute({"item": "a"}) == {"content": "1", "is_error": False}
        assert pay.execute({})["raised"]
        with pytest.raises(ForklabError, match="did not answer a call of crash"):
            crash.execute({})
