"""`Connection`: uvicorn's fast HTTP protocol, with what this server needs of it besides."""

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
        self._declines = False

    def data_received(self, data: bytes) -> None:
        # uvicorn only stops its timer here. Its own parsing would lose what follows an upgrade.
        super().data_received(b"")
        self._head_bytes += len(data)
        try:
            while data:
                data = self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        if self._head_bytes > MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MOST_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._declines = self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"
        if not self._declines:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._offer_body is not None:
            self._offer_body(self.scope, body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._declines:
            super().on_message_complete()

    def _parse(self, data: bytes) -> bytes:
        """Parse `data`, and return what must be parsed again.

        The parser drops the body after an Upgrade header, by which Java's client and `curl --http2`
        offer HTTP/2. Such a request is handed back without that header.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if self._declines:
                method, version = self.parser.get_method(), self.parser.get_http_version().encode()
                lines = [b"%b %b HTTP/%b" % (method, self.url, version)]
                lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
                self.parser = httptools.HttpRequestParser(self)
                return b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
        return b""
