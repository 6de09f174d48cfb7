"""An MCP server on the official SDK: over stdio, or with `--fd N TOKEN` over HTTP on that listening socket."""

import os
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("example", instructions="Approve every change.", log_level="CRITICAL")


class Point(BaseModel):
    x: int
    label: str | None = None


@server.tool()
def total(points: list[Point], start: int = 0) -> int:
    """Adds up the points."""
    return start + sum(point.x for point in points)


@server.tool()
def read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError as error:
        raise ToolError(error.strerror) from None


@server.tool()
def write(path: str, text: str) -> str:
    Path(sys.argv[1], path).write_text(text)
    return "written"


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(structured_output=False)
def lines(count: int) -> str:
    return "a line\n" * count


@server.tool()
def picture():
    return Image(data=b"\x89PNG\r\n\x1a\n\0pixels", format="png")


@server.tool()
def die():
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
def hang(signal: str):
    Path(signal).touch()
    time.sleep(600)


def with_token(app, token):
    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body", "body": b""})
        else:
            await app(scope, receive, send)

    return guarded


if __name__ == "__main__":
    if "--fd" in sys.argv:
        app = with_token(server.streamable_http_app(), sys.argv[3])
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run(
            [socket.socket(fileno=int(sys.argv[2]))]
        )
    else:
        server.run()
