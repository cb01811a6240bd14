"""MCP over standard input and output: a stub server, and a probe that lists a server's tools.

mcp.py serve TOOLS.json    answers every call of a tool with its canned result
mcp.py probe COMMAND...    starts a server and prints its tools as JSON
"""

from __future__ import annotations

import json
import subprocess
import sys
from typing import IO, Any

PROTOCOL = "2025-06-18"
METHOD_NOT_FOUND = -32601


def write(stream: IO[str], message: dict[str, Any]) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), file=stream, flush=True)


def answer(tools: dict[str, Any], method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        info = {"name": "skilljig-stub", "version": "1"}
        return {"protocolVersion": PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        anything = {"type": "object", "properties": {}, "additionalProperties": True}
        listed = [
            {
                "name": name,
                "description": tool["description"],
                "inputSchema": tool["input_schema"] or anything,
            }
            for name, tool in tools.items()
        ]
        return {"tools": listed}
    if method == "tools/call" and params.get("name") in tools:
        result = tools[params["name"]]["result"]
        text = result if isinstance(result, str) else json.dumps(result)
        return {"content": [{"type": "text", "text": text}]}
    return {} if method == "ping" else None


def serve(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        tools = json.load(file)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(tools, request["method"], request.get("params") or {})
            error = {"code": METHOD_NOT_FOUND, "message": "unknown method or tool"}
            reply = {"error": error} if result is None else {"result": result}
            write(sys.stdout, {"id": request["id"], **reply})


def ask(to_server: IO[str], from_server: IO[str], method: str, params: dict[str, Any]) -> Any:
    write(to_server, {"id": method, "method": method, "params": params})
    for message in (json.loads(line) for line in from_server if line.startswith("{")):
        if message.get("id") == method:
            return message["result"] if "result" in message else sys.exit(str(message))
    sys.exit(f"it ended without answering {method}")


def probe(*command: str) -> None:
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert server.stdin and server.stdout
    client = {"name": "skilljig", "version": "1"}
    hello = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}
    has_tools = "tools" in ask(server.stdin, server.stdout, "initialize", hello)["capabilities"]
    write(server.stdin, {"method": "notifications/initialized"})
    tools: list[Any] = []
    page: dict[str, Any] | None = {} if has_tools else None
    while page is not None:
        listed = ask(server.stdin, server.stdout, "tools/list", page)
        tools += listed["tools"]
        page = {"cursor": listed["nextCursor"]} if listed.get("nextCursor") else None
    server.kill()
    print(json.dumps(tools))


if __name__ == "__main__":
    try:
        if sys.argv[1] == "serve":
            serve(sys.argv[2])
        else:
            probe(*sys.argv[2:])
    except OSError as error:
        sys.exit(str(error))
