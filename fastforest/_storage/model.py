"""Lays a `Forest` out as named arrays, one of which is a JSON description of its rules.

The fields are found by looking at the dataclasses, so a new one is stored without a change here.
That makes their names and defaults part of the format. A rule at its default is left out, and one
that the reader does not know is refused: an older release opens just the files it can get right.
"""

import functools
import json
import reprlib
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest, InputRules, Scoring, Task
from fastforest._storage.container import Arrays, pack, parse_json, unpack
from fastforest._storage.values import ValueReader, WrongValueError, write_value
from fastforest._version import __version__

_RULES: dict[str, Any] = {"inputs": InputRules, "scoring": Scoring, "task": Task}
_BESIDE_THE_FILE = {"python": True}
_hints_of = functools.cache(get_type_hints)

Objects = dict[str, object]
"""Rules that only a pickle can hold, by names such as `scoring.base_of_rows`."""


class Stored(NamedTuple):
    """What a model file holds."""

    forest: Forest
    tuned: dict[str, Any] | None = None


def encode(stored: Stored, objects: Objects | None = None) -> list[bytes | memoryview]:
    """The parts of the file. A rule that it cannot hold is put in `objects`, or else refused."""
    description: dict[str, Any] = {"written_by": __version__}
    arrays: Arrays = {}
    reader = ValueReader()
    for field in fields(stored.forest):
        value = getattr(stored.forest, field.name)
        if field.name in _RULES:
            description[field.name] = _write_rules(field.name, value, reader, objects)
        else:
            arrays |= _arrays_of(field.name, value)
    if stored.tuned is not None:
        description["tuned"] = stored.tuned
    text = json.dumps(description, separators=(",", ":")).encode()
    return pack(arrays | {"description": np.frombuffer(text, np.uint8)})


def decode(content: NDArray[np.uint8], objects: Objects | None = None) -> Stored:
    """Check and read a whole file. The forest's arrays are views of `content`."""
    arrays = unpack(content)
    description = parse_json(_take(arrays, "description").tobytes(), "description")
    _refuse_unknown(description.keys() - {"written_by", "tuned", *_RULES}, description)
    reader = ValueReader()
    rules = {group: _read_rules(group, description, reader, objects or {}) for group in _RULES}
    parts = _take_fields(Forest, "", arrays)
    _refuse_unknown(set(arrays), description)
    tuned = description.get("tuned")
    if not isinstance(tuned, dict | None):
        raise ValueError("invalid model: its tuned settings are not a JSON object")
    return Stored(Forest(**rules, **parts), tuned)


def _arrays_of(name: str, value: Any) -> Arrays:
    if value is None:
        return {}
    if isinstance(value, np.ndarray):
        return {name: value}
    if not is_dataclass(value):
        raise TypeError(f"Forest.{name} is not an array, so the model file has no place for it")
    return {f"{name}.{field.name}": getattr(value, field.name) for field in fields(value)}


def _take_fields(owner: Any, prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Move the arrays of the dataclass `owner` out of `arrays`."""
    taken: dict[str, Any] = {}
    for field, hint in _hints_of(owner).items():
        name, choices = prefix + field, get_args(hint)
        if name in _RULES:
            continue
        group: Any = next(filter(is_dataclass, (hint, *choices)), None)
        if type(None) in choices and not any(key.partition(".")[0] == name for key in arrays):
            taken[field] = None
        elif group:
            taken[field] = group(**_take_fields(group, f"{name}.", arrays))
        else:
            taken[field] = _take(arrays, name)
    return taken


def _take(arrays: Arrays, name: str) -> NDArray[Any]:
    if name not in arrays:
        raise ValueError(f"invalid model: it lacks the array {name}")
    return arrays.pop(name)


def _write_rules(
    group: str, rules: Any, reader: ValueReader, objects: Objects | None
) -> dict[str, Any]:
    written = {}
    for field in fields(rules):
        value = getattr(rules, field.name)
        try:
            data = write_value(value)
            # A file that would not open must not be written.
            reader.read(data, _hints_of(_RULES[group])[field.name])
        except ValueError as error:
            if objects is None:
                raise ValueError(_explain_refusal(field.name, error)) from None
            objects[f"{group}.{field.name}"], data = value, _BESIDE_THE_FILE
        # Compared as text, since -0.0 == 0.0.
        if field.default is MISSING or repr(data) != repr(write_value(field.default)):
            written[field.name] = data
    return written


def _explain_refusal(field: str, error: ValueError) -> str:
    cause = f"a model file cannot hold its {field} ({error})"
    if field == "base_of_rows":
        cause = "its custom init estimator is Python code, which a model file does not hold"
    return f"cannot save this model: {cause}; pickle the Predictor instead"


def _read_rules(
    group: str, description: dict[str, Any], reader: ValueReader, objects: Objects
) -> Any:
    written, hints = description.get(group), _hints_of(_RULES[group])
    if not isinstance(written, dict):
        raise ValueError(f"invalid model: its description lacks {group}")
    _refuse_unknown({f"{group}.{name}" for name in written.keys() - hints.keys()}, description)
    values = {}
    for field in fields(_RULES[group]):
        name = f"{group}.{field.name}"
        if name in objects:
            values[field.name] = objects[name]
        elif field.name in written:
            try:
                values[field.name] = reader.read(written[field.name], hints[field.name])
            except WrongValueError as error:
                raise ValueError(f"invalid model: in {name}, {error}") from None
        elif field.default is MISSING:
            raise ValueError(f"invalid model: its description lacks {name}")
    return _RULES[group](**values)


def _refuse_unknown(names: set[str], description: dict[str, Any]) -> None:
    if names:
        raise ValueError(
            f"it uses {min(names)[:80]!r}, which fastforest {__version__} does not know; upgrade "
            f"to the release that wrote it, {reprlib.repr(description.get('written_by'))}"
        )
