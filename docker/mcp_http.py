"""Lists the tools of an MCP server that speaks streamable HTTP, as JSON.

mcp_http.py ADDRESS SECONDS    ADDRESS is JSON with `url` and `headers`; waits that long for the port
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urljoin
from urllib.request import Request, urlopen

PROTOCOL = "2025-06-18"


class Server:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url = url
        accepted = "application/json, text/event-stream"
        self.headers = {"Content-Type": "application/json", "Accept": accepted, **headers}

    def post(self, message: dict[str, Any]) -> HTTPResponse:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        try:
            response: HTTPResponse = urlopen(Request(self.url, body, self.headers))
        except HTTPError as error:
            # Servers send `/mcp/` on to `/mcp`, and urllib follows that for no POST.
            if error.code not in (307, 308):
                raise
            self.url = urljoin(self.url, error.headers["Location"])
            response = urlopen(Request(self.url, body, self.headers))
        if session := response.headers.get("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        with self.post({"id": method, "method": method, "params": params}) as response:
            for message in messages(response):
                if message.get("id") == method:
                    return message["result"] if "result" in message else sys.exit(str(message))
        sys.exit(f"it did not answer {method}")


def messages(response: HTTPResponse) -> Iterator[Any]:
    if response.headers.get_content_type() != "text/event-stream":
        yield json.load(response)
        return
    data = b""
    for line in response:
        if line.startswith(b"data:"):
            data += line[len(b"data:") :]
        elif not line.strip() and data.strip():
            yield json.loads(data)
            data = b""


def greet(server: Server, seconds: float) -> Any:
    client = {"name": "skilljig", "version": "1"}
    hello = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}
    deadline = time.monotonic() + seconds
    while True:
        try:
            return server.ask("initialize", hello)
        except URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError) or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def list_tools(server: Server, seconds: float) -> list[Any]:
    greeting = greet(server, seconds)
    server.headers["MCP-Protocol-Version"] = greeting["protocolVersion"]
    server.post({"method": "notifications/initialized"}).close()
    tools: list[Any] = []
    page: dict[str, Any] | None = {} if "tools" in greeting["capabilities"] else None
    while page is not None:
        listed = server.ask("tools/list", page)
        tools += listed["tools"]
        page = {"cursor": listed["nextCursor"]} if listed.get("nextCursor") else None
    return tools


if __name__ == "__main__":
    try:
        print(json.dumps(list_tools(Server(**json.loads(sys.argv[1])), float(sys.argv[2]))))
    except (OSError, HTTPException) as error:
        sys.exit(str(error))
    except (ValueError, KeyError, AttributeError) as error:
        sys.exit(f"its answer is not MCP: {error!r}")
