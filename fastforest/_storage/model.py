"""Lays a `Plan` out as named arrays, one of which is a JSON description of its rules.

A bare model is written in format version 1, which every release reads. Any other plan takes
version 2, in which the rules and arrays of member `i` stand under `members.i`.
"""

import json
from dataclasses import replace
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
from fastforest._model.limits import check_limit
from fastforest._model.lookups import Lookups
from fastforest._storage import keys
from fastforest._storage.container import Arrays, pack, parse_json, unpack
from fastforest._storage.records import Objects, RecordReader, RecordWriter
from fastforest._version import __version__

# The optional parts of a forest, by field.
_PARTS = {"linear": (LinearLeaves, keys.LINEAR_ARRAYS), "lookups": (Lookups, keys.LOOKUP_ARRAYS)}


class Stored(NamedTuple):
    """What a model file holds."""

    plan: Plan
    tuned: dict[str, Any] | None = None


def encode(stored: Stored, objects: Objects | None = None) -> list[bytes | memoryview]:
    """Return the parts of the file. A rule that it cannot hold goes in `objects`, or is refused."""
    arrays: Arrays = {}
    description: dict[str, Any] = {"written_by": __version__}
    description |= _write_plan(stored.plan, "", RecordWriter(objects), arrays, [])
    is_plain = stored.plan.is_bare and stored.plan.forest.lookups is None
    tuned = stored.tuned
    if is_plain:
        inputs = description["inputs"]
        if hints := {name: inputs.pop(name) for name in keys.HINTS if name in inputs}:
            tuned = (tuned or {}) | {"hints": hints}
    if tuned is not None:
        description["tuned"] = tuned
    text = json.dumps(description, separators=(",", ":")).encode()
    arrays["description"] = np.frombuffer(text, np.uint8)
    return pack(arrays, version=1 if is_plain else 2)


def decode(content: NDArray[np.uint8], objects: Objects | None = None) -> Stored:
    """Check and read a whole file. The forests' arrays are views of `content`."""
    arrays, version = unpack(content)
    description = parse_json(_take(arrays, "description").tobytes(), "description")
    reader = RecordReader(objects or {}, description.pop("written_by", None))
    tuned = description.pop("tuned", None)
    require(isinstance(tuned, dict | None), "its tuned settings are not a JSON object")
    if tuned and "hints" in tuned:
        hints, inputs = tuned.pop("hints"), description.get("inputs")
        require(isinstance(hints, dict) and isinstance(inputs, dict), "its hints are damaged")
        description["inputs"], tuned = inputs | hints, tuned or None
    if version == 1:
        reader.refuse_unknown(description.keys() - {"inputs", "scoring", "task"})
    plan = _read_plan(description, "", reader, arrays, [])
    reader.refuse_unknown(arrays)
    return Stored(plan, tuned)


def _write_plan(
    plan: Plan, prefix: str, writer: RecordWriter, arrays: Arrays, earlier: list[Plan]
) -> dict[str, Any]:
    """Add the arrays of `plan` to `arrays`, each name after `prefix`, and describe it."""
    check_limit("levels of nested models", prefix.count("members"))
    entry: dict[str, Any] = {}
    if plan.members:
        from fastforest._storage.heads import write_head

        entry["head"], arrays[prefix + "head"] = write_head(plan.head)
        entry["members"] = [
            _write_plan(member, f"{prefix}members.{index}.", writer, arrays, earlier)
            for index, member in enumerate(plan.members)
        ]
    elif like := [number for number, other in enumerate(earlier) if plan.reads_like(other)]:
        entry["reads_like"] = like[0]
        entry["scoring"] = _write_forest(plan.forest, prefix, writer, arrays)
    else:
        earlier += [plan] if plan.steps is not None else []
        entry["inputs"] = _write_schema(plan.schema, prefix, writer)
        entry["scoring"] = _write_forest(plan.forest, prefix, writer, arrays)
        if not plan.is_bare:
            from fastforest._storage.steps import write_steps

            entry["steps"] = write_steps(plan, prefix, writer, arrays)
    entry["task"] = writer.write(prefix + "task", keys.TASK, plan.task)
    return entry


def _read_plan(
    entry: Any, prefix: str, reader: RecordReader, arrays: Arrays, earlier: list[Plan]
) -> Plan:
    """Read a plan. `earlier` lists those with steps of their own, which a later one may share."""
    check_limit("levels of nested models", prefix.count("members"))
    require(isinstance(entry, dict), f"its description lacks {prefix[:-1]}")
    known = (
        {"task", "head", "members"}
        if "members" in entry
        else {"task", "inputs", "scoring", "steps", "reads_like"}
    )
    reader.refuse_unknown([prefix + name for name in entry.keys() - known])
    task = Task(**reader.read(prefix + "task", keys.TASK, entry.get("task"))[Task])
    if "members" in entry:
        require(isinstance(entry["members"], list), f"its description lacks {prefix}members")
        members = tuple(
            _read_plan(member, f"{prefix}members.{index}.", reader, arrays, earlier)
            for index, member in enumerate(entry["members"])
        )
        from fastforest._storage.heads import read_head

        head = read_head(entry.get("head"), _take(arrays, prefix + "head"))
        return Plan.of_members(members, head, task)
    if (like := entry.get("reads_like")) is not None:
        require(type(like) is int and 0 <= like < len(earlier), "a member shares unknown steps")
        fields = _read_forest(earlier[like].forest.inputs, entry, prefix, reader, arrays)
        shared: Plan = earlier[like]
        return replace(shared, forests=(Forest(**fields),), task=task)
    schema = _read_schema(entry.get("inputs"), prefix, reader)
    values, steps = schema.values, dict[str, Any]()
    if "steps" in entry:
        from fastforest._storage.steps import read_steps

        values, steps = read_steps(entry["steps"], values, prefix, reader, arrays)
    forest = Forest(**_read_forest(values, entry, prefix, reader, arrays))
    plan = Plan(schema=schema, forests=(forest,), task=task, **steps)
    earlier += [plan] if plan.steps is not None else []
    return plan


def _write_schema(schema: Schema, prefix: str, writer: RecordWriter) -> Any:
    written = writer.write(prefix + "inputs", keys.INPUTS, schema, schema.values, schema.conversion)
    if keys.implied_inputs(written)["check_array"] and not schema.conversion.check_array:
        written["own_readers"] = True
    for name, implied in keys.implied_inputs(written).items():
        if written[name] == implied:
            del written[name]
    return written


def _read_schema(written: Any, prefix: str, reader: RecordReader) -> Schema:
    if isinstance(written, dict):
        written = keys.implied_inputs(written) | written
        require(type(written.pop("own_readers", False)) is bool, "inputs.own_readers is no boolean")
    fields = reader.read(prefix + "inputs", keys.INPUTS, written)
    values, conversion = ValueRules(**fields[ValueRules]), Conversion(**fields[Conversion])
    return Schema(values=values, conversion=conversion, **fields[Schema])


def _write_forest(forest: Forest, prefix: str, writer: RecordWriter, arrays: Arrays) -> Any:
    """Add the forest's arrays to `arrays`, and return its scoring."""
    parts = [(getattr(forest, part), table) for part, (_, table) in _PARTS.items()]
    for owner, table in ((forest, keys.FOREST_ARRAYS), *parts):
        for name, field in table.items():
            if owner is not None and (array := getattr(owner, field)) is not None:
                arrays[prefix + name] = array
    return writer.write(prefix + "scoring", keys.SCORING, forest.scoring)


def _read_forest(
    values: ValueRules, entry: dict[str, Any], prefix: str, reader: RecordReader, arrays: Arrays
) -> dict[str, Any]:
    """Return the fields of a forest, whose arrays are moved out of `arrays`."""
    scoring = reader.read(prefix + "scoring", keys.SCORING, entry.get("scoring"))[Scoring]
    fields: dict[str, Any] = {"inputs": values, "scoring": Scoring(**scoring)}
    for name, field in keys.FOREST_ARRAYS.items():
        is_absent = name in keys.OPTIONAL_ARRAYS and prefix + name not in arrays
        fields[field] = None if is_absent else _take(arrays, prefix + name)
    for part, (record, table) in _PARTS.items():
        fields[part] = None
        if any(prefix + name in arrays for name in table):
            fields[part] = record(**{f: _take(arrays, prefix + name) for name, f in table.items()})
    return fields


def _take(arrays: Arrays, name: str) -> NDArray[Any]:
    require(name in arrays, f"it lacks the array {name}")
    return arrays.pop(name)
