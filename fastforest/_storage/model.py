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

from fastforest._forest import Forest, InputRules, Scoring, Task
from fastforest._storage.container import Arrays, pack, parse_json, unpack
from fastforest._storage.values import NeedsPythonError, ValueReader, WrongValueError, write_value
from fastforest._version import __version__

_RULES = (InputRules, Scoring, Task)
_hints_of = functools.cache(get_type_hints)


class Stored(NamedTuple):
    """What a model file holds."""

    forest: Forest
    tuned: dict[str, Any] | None = None


def encode(stored: Stored, objects: list[object] | None = None) -> list[bytes | memoryview]:
    """The parts of the file. What it cannot hold is added to `objects`, or else refused."""
    description: dict[str, Any] = {"written_by": __version__}
    arrays: Arrays = {}
    for field in fields(Forest):
        value = getattr(stored.forest, field.name)
        if isinstance(value, _RULES):
            description[field.name] = _write_rules(value, objects)
        else:
            arrays |= _arrays_of(field.name, value)
    if stored.tuned is not None:
        description["tuned"] = stored.tuned
    text = json.dumps(description, separators=(",", ":")).encode()
    # Better to fail now than to write a file that will not open.
    _read_description(parse_json(text, "description"), objects or [])
    return pack(arrays | {"description": np.frombuffer(text, np.uint8)})


def decode(content: NDArray[np.uint8], objects: list[object] | None = None) -> Stored:
    """Check and read a whole file. The forest's arrays are views of `content`."""
    arrays = unpack(content)
    description = parse_json(_take(arrays, "description").tobytes(), "description")
    rules = _read_description(description, objects or [])
    parts = _take_fields(Forest, "", arrays, skip=set(rules))
    _refuse_unknown(set(arrays), description)
    return Stored(Forest(**rules, **parts), description.get("tuned"))


def _arrays_of(name: str, value: Any) -> Arrays:
    if value is None:
        return {}
    if isinstance(value, np.ndarray):
        return {name: value}
    if not is_dataclass(value):
        raise TypeError(f"Forest.{name} is not an array, so the model file has no place for it")
    return {f"{name}.{field.name}": getattr(value, field.name) for field in fields(value)}


def _take_fields(owner: Any, prefix: str, arrays: Arrays, skip: set[str]) -> dict[str, Any]:
    """Move the arrays of the dataclass `owner` out of `arrays`."""
    taken: dict[str, Any] = {}
    for field, hint in _hints_of(owner).items():
        name, choices = prefix + field, get_args(hint)
        if field in skip:
            continue
        if type(None) in choices and not any(key.partition(".")[0] == name for key in arrays):
            taken[field] = None
        elif group := next(filter(is_dataclass, (hint, *choices)), None):
            taken[field] = group(**_take_fields(group, f"{name}.", arrays, set()))
        else:
            taken[field] = _take(arrays, name)
    return taken


def _take(arrays: Arrays, name: str) -> NDArray[Any]:
    if name not in arrays:
        raise ValueError(f"invalid model: it lacks the array {name}")
    return arrays.pop(name)


def _write_rules(rules: Any, objects: list[object] | None) -> dict[str, Any]:
    written = {}
    for field in fields(rules):
        try:
            data = write_value(getattr(rules, field.name), objects)
        except NeedsPythonError as error:
            raise ValueError(_explain_refusal(field.name, error.args[0])) from None
        # Compared as text, since -0.0 == 0.0.
        if field.default is MISSING or repr(data) != repr(write_value(field.default, None)):
            written[field.name] = data
    return written


def _explain_refusal(field: str, value: object) -> str:
    cause = f"its {field} hold {reprlib.repr(value)}, and a file cannot hold that type"
    if field == "base_of_rows":
        cause = "its custom init estimator is Python code, which a model file does not hold"
    return f"cannot save this model: {cause}; pickle the Predictor instead"


def _read_description(description: dict[str, Any], objects: list[object]) -> dict[str, Any]:
    """The fields of `Forest` that hold rules."""
    groups = {name: hint for name, hint in _hints_of(Forest).items() if hint in _RULES}
    _refuse_unknown(description.keys() - {"written_by", "tuned", *groups}, description)
    if not isinstance(description.get("tuned", {}), dict):
        raise ValueError("invalid model: its tuned settings are not a JSON object")
    reader = ValueReader(objects)
    return {name: _read_rules(name, rules, description, reader) for name, rules in groups.items()}


def _read_rules(group: str, rules: Any, description: dict[str, Any], reader: ValueReader) -> Any:
    written, hints = description.get(group), _hints_of(rules)
    if not isinstance(written, dict):
        raise ValueError(f"invalid model: its description lacks {group}")
    _refuse_unknown({f"{group}.{name}" for name in written.keys() - hints.keys()}, description)
    values = {}
    for field in fields(rules):
        name = field.name
        if name in written:
            try:
                values[name] = reader.read(written[name], hints[name])
            except WrongValueError:
                shown = reprlib.repr(written[name])
                raise ValueError(f"invalid model: {group}.{name} cannot be {shown}") from None
        elif field.default is MISSING:
            raise ValueError(f"invalid model: its description lacks {group}.{name}")
    return rules(**values)


def _refuse_unknown(names: set[str], description: dict[str, Any]) -> None:
    if names:
        raise ValueError(
            f"it uses {min(names)[:80]!r}, which fastforest {__version__} does not know; it was "
            f"written by release {reprlib.repr(description.get('written_by'))}, so upgrade to that"
        )
