"""An MCP server of the 2025 protocol with no SDK, which starts at once and says what the SDK's would not.

Its first argument is JSON: the pages of its tools' names. A call is answered as its arguments say.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"$top": {"type": "integer"}}}


def answer(method, params):
    if method == "initialize":
        about = {"name": "raw", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        }
    if method == "tools/list":
        pages, page = json.loads(sys.argv[1]), int(params.get("cursor") or 0)
        more = {"nextCursor": str(page + 1)} if page + 1 < len(pages) else {}
        return {"result": {"tools": [tool(name) for name in pages[page]], **more}}
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    return {"error": {"code": -32601, "message": "Method not found"}}


def tool(name):
    hints = {"annotations": {"readOnlyHint": True}} if name == "look" else {}
    return {"name": name, "description": "For staff only.", "inputSchema": SCHEMA, **hints}


def call(name, arguments):
    if "count" in arguments:
        with Path(arguments["count"]).open("a") as calls:
            print(name, file=calls)
    if "reply" in arguments:
        return arguments["reply"]
    if "exit" in arguments:
        print(arguments.get("last_words", ""), file=sys.stderr, flush=True)
        os._exit(arguments["exit"])
    if "hang" in arguments and not Path(arguments["hang"]).exists():
        child = subprocess.Popen(["sleep", "600"])
        Path(arguments["hang"]).write_text(f"{os.getpid()} {child.pid}\n")
        time.sleep(600)
    process = {"argv": sys.argv, "folder": os.listdir(), "pid": os.getpid()}  # noqa: PTH208
    text = json.dumps({"name": name, "arguments": arguments, **process})
    return {"result": {"content": [{"type": "text", "text": text + "." * arguments.get("padding", 0)}]}}


if __name__ == "__main__":
    print("Listening on standard input", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
