"""`App`: the ASGI application, which routes requests, bounds their bodies and words refusals."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from fastforest._serving import inference_protocol
from fastforest._serving.json_bodies import encode
from fastforest._serving.limits import (
    MOST_BODY_BYTES,
    MOST_HELD_BYTES,
    MOST_IDLE_SECONDS,
    SMALL_BODY_BYTES,
    Refusal,
)
from fastforest._serving.openapi import describe_api
from fastforest._serving.service import Service

_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
_Headers = list[tuple[bytes, bytes]]
_Reply = bytes | tuple[bytes, int]
"""JSON, or a body with the length of the JSON before its binary data."""
_Handler = Callable[[bytes], _Reply]

_JSON_TYPE = (b"content-type", b"application/json")
_JSON = [_JSON_TYPE]
_BINARY_TYPE = (b"content-type", b"application/octet-stream")
_UNREAD: _Message = {"more_body": True}
_LONGEST_SHOWN_PATH = 200
_LENGTH, _ENCODING = b"content-length", b"content-encoding"
_JSON_LENGTH = b"inference-header-content-length"
# More threads would only compete with the event loop for the GIL.
_N_THREADS = 2
_LINGER_SECONDS = 5


class App:
    """Answers small requests on the event loop, and those that may take long in threads."""

    def __init__(self, service: Service) -> None:
        documents = inference_protocol.documents(service) | {"/openapi.json": describe_api(service)}
        self._documents = {path: encode(document) for path, document in documents.items()}
        self._handlers: dict[str, tuple[_Handler, int]] = {
            "/predict": (service.predict, SMALL_BODY_BYTES),
            "/explain": (service.explain, 0),
        }
        """Each POST route's handler, and the largest body that it takes on the event loop."""
        self._infer = partial(inference_protocol.infer, service)
        for path in inference_protocol.model_paths(service.name):
            self._handlers[f"{path}/infer"] = self._infer, SMALL_BODY_BYTES
        self._name, self._held_bytes = service.name, 0
        self._threads, self._batched_answer = ThreadPoolExecutor(_N_THREADS), service.batcher.answer
        self.offer_body = service.batcher.offer
        """The server calls this with a scope and each part of its body, as they arrive."""

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if (body := self._batched_answer(scope)) is None:
            return await self._route(scope, receive, send)
        headers = [_JSON_TYPE, (_LENGTH, b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _route(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        route = self._handlers.get(scope["path"]) if scope["method"] == "POST" else None
        body: Any
        status, headers, message = 200, _JSON, _UNREAD
        try:
            if route is None:
                status, body, headers = self._answer_without_body(scope["method"], scope["path"])
            else:
                handler, most_inline_bytes = route
                for name, value in scope["headers"]:
                    handler = self._heed_header(name, value, handler)
                message = await receive()
                body = message.get("body", b"")
                if not message.get("more_body") and len(body) <= most_inline_bytes:
                    body = self._batched_answer(scope) or handler(body)
                else:
                    body = await self._answer_in_thread(handler, message, receive)
                if type(body) is tuple:
                    body, headers = body[0], [_BINARY_TYPE, (_JSON_LENGTH, b"%d" % body[1])]
        except (Refusal, TypeError, ValueError, OverflowError) as error:
            status = error.status if isinstance(error, Refusal) else 400
            body, headers = _error(str(error)), _JSON
        headers = [*headers, (_LENGTH, b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if status not in (200, 408) and message.get("more_body"):
            await send({"type": "http.response.body", "body": body, "more_body": True})
            await _discard_body(receive)
            body = b""
        await send({"type": "http.response.body", "body": body})

    def _heed_header(self, name: bytes, value: bytes, handler: _Handler) -> _Handler:
        """Return the handler for a request that has this header, or refuse the request."""
        if name == _LENGTH:
            _check_size(int(value))
        if name == _ENCODING and value.lower() != b"identity":
            raise Refusal(415, "the body must not be compressed; send it without Content-Encoding")
        if name == _JSON_LENGTH and handler is self._infer:
            return partial(self._infer, json_length=value)
        return handler

    def _answer_without_body(self, method: str, path: str) -> tuple[int, bytes, _Headers]:
        if path in self._documents and method in ("GET", "HEAD"):
            return 200, self._documents[path], _JSON
        if path in self._documents or path in self._handlers:
            allowed = "POST" if path in self._handlers else "GET, HEAD"
            body = _error(f"{path} takes {allowed}, not {method}")
            return 405, body, [*_JSON, (b"allow", allowed.encode())]
        cause = f"there is no route {path[:_LONGEST_SHOWN_PATH]!r}"
        return 404, _error(f"{cause}; the model is {self._name!r}, see /openapi.json"), _JSON

    async def _answer_in_thread(
        self, handler: _Handler, message: _Message, receive: _Receive
    ) -> _Reply:
        """Receive the rest of the body and answer it. `message` is kept as the latest part."""
        parts, size = [], 0
        try:
            while True:
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._held_bytes += len(parts[-1])
                _check_size(size)
                if self._held_bytes > MOST_HELD_BYTES and size > SMALL_BODY_BYTES:
                    raise Refusal(429, "too many large requests are in progress; try again later")
                if not message.get("more_body"):
                    break
                message.update({"body": b"", "more_body": False} | await _next_part(receive))
            body = b"".join(parts)
            parts.clear()
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, handler, body)
        finally:
            self._held_bytes -= size


def _check_size(n_bytes: int) -> None:
    if n_bytes > MOST_BODY_BYTES:
        raise Refusal(413, f"the body is larger than the limit of {MOST_BODY_BYTES:,} bytes")


async def _next_part(receive: _Receive) -> _Message:
    try:
        async with asyncio.timeout(MOST_IDLE_SECONDS):
            message = await receive()
    except TimeoutError:
        raise Refusal(408, f"no part of the body came for {MOST_IDLE_SECONDS} seconds") from None
    if message["type"] == "http.disconnect":
        raise Refusal(400, "the connection closed before the body ended")
    return message


async def _discard_body(receive: _Receive) -> None:
    """Let a client finish sending, since most read no answer until then."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass


def _error(message: str) -> bytes:
    # A message may quote a client's half of a surrogate pair, which UTF-8 cannot hold.
    return encode({"error": message.encode(errors="backslashreplace").decode()})
