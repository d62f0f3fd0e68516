"""A real MCP server for tests: over stdio, or over HTTP on the listening socket whose descriptor is given."""

import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp import McpError, types
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("tides", log_level="ERROR")


@server.tool(name="tides.high")
def high_tide(port: str) -> str:
    """The time of high tide at a port."""
    if port != "Kestrow":
        raise ValueError("Unknown port.")
    return "High tide is at 06:42."


@server.tool()
def describe(context: Context) -> str:
    """What the server was given."""
    request = context.request_context.request
    return request.headers.get("authorization", "no token") if request else " ".join(os.environ)


@server.tool()
def shut_down() -> str:
    """Stop without a reply."""
    os._exit(1)


@server.tool()
def chart(part: str) -> types.CallToolResult:
    """Results with no text."""
    if part == "depth":
        return types.CallToolResult(content=[], structuredContent={"depth": 7})
    link = types.ResourceLink(type="resource_link", name="Chart", uri="tides://charts/kestrow")
    return types.CallToolResult(content=[link])


_handlers = server._mcp_server.request_handlers
_call_tool = _handlers[types.CallToolRequest]


async def _refusing(request):
    """FastMCP turns every error into a result, where other servers answer with a protocol error."""
    if request.params.arguments == {"part": "locked"}:
        raise McpError(types.ErrorData(code=-32000, message="That chart is locked."))
    return await _call_tool(request)


_handlers[types.CallToolRequest] = _refusing

if __name__ == "__main__":
    Path("server.pid").write_text(str(os.getpid()))
    if len(sys.argv) > 1:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
