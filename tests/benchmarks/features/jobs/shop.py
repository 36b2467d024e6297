"""An agent on an MCP server, which has ten tools for each unit of scale."""

import random

from mcp.server.mcpserver import MCPServer
from texts import SCALE, prose

from pytest_forklab import Design, Experiment, mcp_tools

server = MCPServer("shop")
orders = Experiment("orders", Design(tone=["calm", "curt"], repeats=4))


def look_up(query: str, limit: int, archived: bool = False, fields: list[str] | None = None) -> str:
    return prose(random.Random(query), 10 * min(limit, 9))


for number in range(10 * SCALE):
    server.add_tool(look_up, name=f"look_up_{number}", description=prose(random.Random(number), 40))


@orders.trial
def test_orders(tone, repeat, model, recorder):
    with mcp_tools(server) as tools:
        replies = [model.run(f"Be {tone} about order {repeat}-{order}.", tools=tools) for order in range(4)]
    recorder.measure(reply=replies[-1])
