"""`App`: the ASGI application, which routes requests, bounds their bodies and words refusals."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from fastforest._serving import inference_protocol
from fastforest._serving.json_bodies import encode
from fastforest._serving.limits import MOST_BODY_BYTES, MOST_HELD_BYTES, MOST_IDLE_SECONDS, Refusal
from fastforest._serving.openapi import describe_api
from fastforest._serving.service import Service

_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
_Headers = list[tuple[bytes, bytes]]
_Reply = tuple[bytes, _Headers]
_Handler = Callable[[bytes, dict[bytes, bytes]], _Reply]

_JSON = [(b"content-type", b"application/json")]
_BINARY_TYPE = (b"content-type", b"application/octet-stream")
_UNREAD: _Message = {"more_body": True}
_LONGEST_SHOWN_PATH = 200
_JSON_LENGTH = b"inference-header-content-length"
# Up to this size, a prediction costs less than handing it to a thread would add.
_SMALL_BODY_BYTES = 2**14
# More threads would only compete with the event loop for the GIL.
_N_THREADS = 2
_LINGER_SECONDS = 5


class App:
    """Answers small requests on the event loop, and those that may take long in threads."""

    def __init__(self, service: Service) -> None:
        documents = inference_protocol.documents(service) | {"/openapi.json": describe_api(service)}
        self._documents = {path: encode(document) for path, document in documents.items()}
        self._handlers: dict[str, tuple[_Handler, int]] = {
            "/predict": (lambda body, _: (service.predict(body), _JSON), _SMALL_BODY_BYTES),
            "/explain": (lambda body, _: (service.explain(body), _JSON), 0),
        }
        """Each POST route's handler, and the largest body that it takes on the event loop."""
        for path in inference_protocol.model_paths(service.name):
            self._handlers[f"{path}/infer"] = partial(_infer, service), _SMALL_BODY_BYTES
        self._name, self._held_bytes = service.name, 0
        self._threads = ThreadPoolExecutor(_N_THREADS)

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        route = self._handlers.get(scope["path"]) if scope["method"] == "POST" else None
        status, message = 200, _UNREAD
        try:
            if route is None:
                status, body, headers = self._answer_without_body(scope["method"], scope["path"])
            else:
                given = dict(scope["headers"])
                _check_headers(given)
                (handler, most_inline_bytes), message = route, await receive()
                body = message.get("body", b"")
                if not message.get("more_body") and len(body) <= most_inline_bytes:
                    body, headers = handler(body, given)
                else:
                    body, headers = await self._answer_in_thread(handler, given, message, receive)
        except (Refusal, TypeError, ValueError, OverflowError) as error:
            status = error.status if isinstance(error, Refusal) else 400
            body, headers = _error(str(error)), _JSON
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if status not in (200, 408) and message.get("more_body"):
            await send({"type": "http.response.body", "body": body, "more_body": True})
            await _discard_body(receive)
            body = b""
        await send({"type": "http.response.body", "body": body})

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
        self, handler: _Handler, given: dict[bytes, bytes], message: _Message, receive: _Receive
    ) -> _Reply:
        """Receive the rest of the body and answer it. `message` is kept as the latest part."""
        parts, size = [], 0
        try:
            while True:
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._held_bytes += len(parts[-1])
                _check_size(size)
                if self._held_bytes > MOST_HELD_BYTES and size > _SMALL_BODY_BYTES:
                    raise Refusal(429, "too many large requests are in progress; try again later")
                if not message.get("more_body"):
                    break
                message.update({"body": b"", "more_body": False} | await _next_part(receive))
            body = b"".join(parts)
            parts.clear()
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, handler, body, given)
        finally:
            self._held_bytes -= size


def _infer(service: Service, body: bytes, given: dict[bytes, bytes]) -> _Reply:
    body, json_length = inference_protocol.infer(service, body, given.get(_JSON_LENGTH))
    if json_length is None:
        return body, _JSON
    return body, [_BINARY_TYPE, (_JSON_LENGTH, b"%d" % json_length)]


def _check_headers(given: dict[bytes, bytes]) -> None:
    _check_size(int(given.get(b"content-length", 0)))
    if given.get(b"content-encoding", b"identity") != b"identity":
        raise Refusal(415, "the body must not be compressed; send it without Content-Encoding")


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
