"""Lays a `Plan` out as named arrays, one of which is a JSON description of its rules.

A bare model is written in format version 1, which every release reads. Any other plan takes
version 2, in which the rules and arrays of forest `i` stand under `forests.i`.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import (
    Conversion,
    Forest,
    LinearLeaves,
    Plan,
    Schema,
    Scoring,
    Task,
    ValueRules,
)
from fastforest._model.checks import require
from fastforest._storage import keys
from fastforest._storage.container import Arrays, pack, parse_json, unpack
from fastforest._storage.records import Objects, RecordReader, RecordWriter
from fastforest._version import __version__


class Stored(NamedTuple):
    """What a model file holds."""

    plan: Plan
    tuned: dict[str, Any] | None = None


def encode(stored: Stored, objects: Objects | None = None) -> list[bytes | memoryview]:
    """Return the parts of the file. A rule that it cannot hold goes in `objects`, or is refused."""
    plan, writer = stored.plan, RecordWriter(objects)
    description = {"written_by": __version__, "inputs": _write_schema(plan.schema, writer)}
    arrays: Arrays = {}
    if plan.is_bare:
        description["scoring"] = _write_forest(plan.forest, "", writer, arrays)
    else:
        description["forests"] = [
            {
                "inputs": writer.write(f"forests.{index}.inputs", keys.VALUES, forest.inputs),
                "scoring": _write_forest(forest, f"forests.{index}.", writer, arrays),
            }
            for index, forest in enumerate(plan.forests)
        ]
    description["task"] = writer.write("task", keys.TASK, plan.task)
    if stored.tuned is not None:
        description["tuned"] = stored.tuned
    text = json.dumps(description, separators=(",", ":")).encode()
    arrays["description"] = np.frombuffer(text, np.uint8)
    return pack(arrays, version=1 if plan.is_bare else 2)


def decode(content: NDArray[np.uint8], objects: Objects | None = None) -> Stored:
    """Check and read a whole file. The forests' arrays are views of `content`."""
    arrays, version = unpack(content)
    description = parse_json(_take(arrays, "description").tobytes(), "description")
    reader = RecordReader(objects or {}, description.get("written_by"))
    known = {"written_by", "inputs", "task", "tuned", "scoring" if version == 1 else "forests"}
    reader.refuse_unknown(description.keys() - known)
    schema = _read_schema(description.get("inputs"), reader)
    task = Task(**reader.read("task", keys.TASK, description.get("task"))[Task])
    if version == 1:
        parts = [_read_forest(schema.values, description, "", reader, arrays)]
    else:
        parts = _read_forests(description.get("forests"), reader, arrays)
    # An unknown array may explain why the known ones are invalid, so it is named first.
    reader.refuse_unknown(arrays)
    tuned = description.get("tuned")
    require(isinstance(tuned, dict | None), "its tuned settings are not a JSON object")
    forests = tuple(Forest(**fields) for fields in parts)
    return Stored(Plan(schema=schema, forests=forests, task=task), tuned)


def _write_schema(schema: Schema, writer: RecordWriter) -> Any:
    written = writer.write("inputs", keys.INPUTS, schema, schema.values, schema.conversion)
    if keys.implied_inputs(written)["check_array"] and not schema.conversion.check_array:
        written["own_readers"] = True
    for name, implied in keys.implied_inputs(written).items():
        if written[name] == implied:
            del written[name]
    return written


def _read_schema(written: Any, reader: RecordReader) -> Schema:
    if isinstance(written, dict):
        written = keys.implied_inputs(written) | written
        require(type(written.pop("own_readers", False)) is bool, "inputs.own_readers is no boolean")
    fields = reader.read("inputs", keys.INPUTS, written)
    values, conversion = ValueRules(**fields[ValueRules]), Conversion(**fields[Conversion])
    return Schema(values=values, conversion=conversion, **fields[Schema])


def _write_forest(forest: Forest, prefix: str, writer: RecordWriter, arrays: Arrays) -> Any:
    """Add the forest's arrays to `arrays`, and return its scoring."""
    for owner, table in ((forest, keys.FOREST_ARRAYS), (forest.linear, keys.LINEAR_ARRAYS)):
        for name, field in table.items():
            if owner is not None and (array := getattr(owner, field)) is not None:
                arrays[prefix + name] = array
    return writer.write(prefix + "scoring", keys.SCORING, forest.scoring)


def _read_forests(listed: Any, reader: RecordReader, arrays: Arrays) -> list[dict[str, Any]]:
    require(isinstance(listed, list), "its description lacks forests")
    parts = []
    for index, entry in enumerate(listed):
        prefix = f"forests.{index}."
        require(isinstance(entry, dict), f"its description lacks {prefix[:-1]}")
        reader.refuse_unknown([prefix + name for name in entry.keys() - {"inputs", "scoring"}])
        values = reader.read(prefix + "inputs", keys.VALUES, entry.get("inputs"))[ValueRules]
        parts.append(_read_forest(ValueRules(**values), entry, prefix, reader, arrays))
    return parts


def _read_forest(
    values: ValueRules, entry: dict[str, Any], prefix: str, reader: RecordReader, arrays: Arrays
) -> dict[str, Any]:
    """Return the fields of a forest, whose arrays are moved out of `arrays`."""
    scoring = reader.read(prefix + "scoring", keys.SCORING, entry.get("scoring"))[Scoring]
    fields: dict[str, Any] = {"inputs": values, "scoring": Scoring(**scoring), "linear": None}
    for name, field in keys.FOREST_ARRAYS.items():
        is_absent = name in keys.OPTIONAL_ARRAYS and prefix + name not in arrays
        fields[field] = None if is_absent else _take(arrays, prefix + name)
    if any(prefix + name in arrays for name in keys.LINEAR_ARRAYS):
        terms = {field: _take(arrays, prefix + name) for name, field in keys.LINEAR_ARRAYS.items()}
        fields["linear"] = LinearLeaves(**terms)
    return fields


def _take(arrays: Arrays, name: str) -> NDArray[Any]:
    require(name in arrays, f"it lacks the array {name}")
    return arrays.pop(name)
