"""Reads and writes JSON without changing a number.

A call of the JSON library holds the GIL, so large bodies go through it in pieces. Between them the
event loop can answer other requests.
"""

import gc
import json
import math
import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fastforest._runtime.describe import to_json
from fastforest._serving.limits import MOST_KEYS, MOST_LEVELS, Refusal, check_value_count

_QUOTE, _COMMA, _COLON = b'",:'
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}",:'))
_LEVEL_CHANGES = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_PIECE_BYTES, _PIECE_ITEMS, _PIECE_VALUES = 2**20, 2**10, 2**15
_LIST, _OBJECT = re.compile(rb"\s*\["), re.compile(rb"\s*\{")
# JSON has no infinity. Readers take a number that is too large for it.
_INFINITIES = {math.inf: msgspec.Raw(b"1e999"), -math.inf: msgspec.Raw(b"-1e999")}

_decode = msgspec.json.Decoder().decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = msgspec.json.Encoder().encode


def decode(body: bytes) -> Any:
    """Return the value of a body, or refuse it if it is malformed or past a limit."""
    is_large = len(body) > _PIECE_BYTES
    if is_large or body.count(b"[") + body.count(b"{") > MOST_LEVELS:
        _check_structure(body)
    if is_large:
        # JSON has no cycles, and searching millions of new lists for them would hold the GIL.
        gc.disable()
    try:
        return _decode_in_pieces(body) if is_large else _decode(body)
    except (msgspec.DecodeError, UnicodeError):
        return _decode_leniently(body)
    finally:
        if is_large:
            gc.enable()


def _decode_in_pieces(text: Any) -> Any:
    """Decode about a megabyte at a time, since some numbers take microseconds each."""
    is_large = len(text) > _PIECE_BYTES
    if is_large and _OBJECT.match(text):
        return {key: _decode_in_pieces(value) for key, value in _split_object(text).items()}
    if not (is_large and _LIST.match(text)):
        return _decode(text)
    items = _split_list(text)
    values: list[Any] = []
    for start in range(0, len(items), _PIECE_ITEMS):
        piece = b"[%b]" % b",".join(some := items[start : start + _PIECE_ITEMS])
        values += _decode(piece) if len(piece) <= _PIECE_BYTES else map(_decode_in_pieces, some)
    return values


def _decode_leniently(body: bytes) -> Any:
    """Also take the NaN and Infinity that Python's and Triton's clients write, and 1e999."""
    try:
        # The hooks are Python code, at which other threads get their turn.
        return json.loads(
            body.decode("utf-8-sig"),
            object_hook=lambda record: record,
            parse_float=lambda text: float(text),
            parse_int=lambda text: int(text),
        )
    except ValueError as error:
        raise Refusal(400, f"the body is not valid JSON: {error}") from None


def _check_structure(body: bytes) -> None:
    """Refuse deep nesting and too many values or keys before any object is made."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(body.translate(None, _NOT_STRUCTURE), np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == _QUOTE)]
    changes = _LEVEL_CHANGES[marks]
    # A level that overflows has passed the limit on its way.
    levels = changes.cumsum(dtype=np.int8)
    if levels.max(initial=0) > MOST_LEVELS:
        raise Refusal(400, f"the body's nesting is deeper than the limit of {MOST_LEVELS} levels")
    opens, is_key = changes > 0, marks == _COLON
    n_values, n_keys = np.count_nonzero(opens | (marks == _COMMA)), np.count_nonzero(is_key)
    check_value_count(int(max(n_values, n_keys)), "the body")
    if n_keys > MOST_KEYS:
        # In the order of their levels, each opening bracket is followed by its own keys.
        chosen = opens | is_key
        opens = opens[chosen][np.argsort(levels[chosen], kind="stable")]
        if np.diff(np.flatnonzero(opens), append=len(opens)).max(initial=0) - 1 > MOST_KEYS:
            raise Refusal(413, f"an object of the body has over the limit of {MOST_KEYS:,} keys")


def encode(value: Any) -> bytes:
    """Return `value` as JSON, with null for NaN and 1e999 for infinity."""
    body = _encode(value)
    return body if body.find(b"null") < 0 else _encode(_spell_infinities(value))


def _spell_infinities(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spell_infinities(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spell_infinities, value))
    return _INFINITIES.get(value, value) if isinstance(value, float) else value


def encodable(array: NDArray[Any]) -> Any:
    """Return what `encode` writes as the array's nested lists."""
    if array.size <= _PIECE_VALUES:
        return plain_values(array)
    pieces = np.array_split(array, min(len(array), array.size // _PIECE_VALUES))
    return msgspec.Raw(b"[%b]" % b",".join([encode(plain_values(each))[1:-1] for each in pieces]))


def plain_values(array: NDArray[Any]) -> Any:
    """Return the array as lists of JSON's types. Labels of other types become text.

    A float32 becomes the equal float64, whose digits give the same number to a reader of either.
    """
    if array.dtype.kind in "biufU":
        return array.tolist()
    return [
        label.decode(errors="backslashreplace") if isinstance(label, bytes) else to_json(label)
        for label in array
    ]
