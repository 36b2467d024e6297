"""An MCP server with ten tools for each unit of scale."""

import random

from mcp.server.mcpserver import MCPServer
from texts import SCALE, prose

server = MCPServer("shop")


def look_up(query: str, limit: int, archived: bool = False, fields: list[str] | None = None) -> str:
    return prose(random.Random(query), 10 * min(limit, 9))


for number in range(10 * SCALE):
    server.add_tool(look_up, name=f"look_up_{number}", description=prose(random.Random(number), 40))
