"""`Connection`: uvicorn's fast HTTP protocol, with what this server needs of it besides."""

import sys
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fastforest._serving.limits import MOST_HEAD_BYTES


class Connection(HttpToolsProtocol):
    """Limits the headers, declines upgrades, and offers the application each body early."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._offer_body = getattr(self.app, "offer_body", None)
        self._head_bytes = 0
        self._declined: tuple[bytes, int] | None = None

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        while self._declined is not None:
            (head, start), self._declined = self._declined, None
            super().data_received(data := head + data[start:])
        if self._head_bytes > MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MOST_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._offer_body is not None:
            self._offer_body(self.scope, body)
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        """Have uvicorn leave every request with an Upgrade header to the next method."""
        return self.scope["method"] != "CONNECT"

    def handle_websocket_upgrade(self) -> None:
        """Parse the request again without that header, after which the parser drops the body.

        Java's client and `curl --http2` offer HTTP/2 in this way.
        """
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        lines = [b"%b %b HTTP/%b" % (method, self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        error: Any = sys.exception()
        self._declined = b"\r\n".join([*lines, b"", b""]), error.args[0]
        self.parser = httptools.HttpRequestParser(self)
