"""The HTTP server."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

from weather.forecast import forecast
from weather.settings import Settings, load


def respond(settings: Settings, target: str, key: str) -> tuple[int, dict[str, object]]:
    """The status and the body for a GET of `target` by a client that sent `key`."""
    url = urlparse(target)
    if key != settings.api_key:
        return 401, {"error": "wrong API key"}
    if url.path != "/forecast":
        return 404, {"error": "no such route"}
    try:
        return 200, forecast(parse_qs(url.query)["city"][0], settings.units)
    except KeyError:
        return 404, {"error": "no such city"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, body = respond(load(Path.cwd()), self.path, self.headers.get("X-Api-Key", ""))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", load(Path.cwd()).port), Handler).serve_forever()
