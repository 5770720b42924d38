"""Lays out the steps of a plan."""

from typing import Any

from fastforest._model import Plan, ValueRules
from fastforest._model.checks import require
from fastforest._model.plan import Uncompiled
from fastforest._model.steps import Program, Steps
from fastforest._storage.container import Arrays
from fastforest._storage.keys import VALUES, Key, Keys
from fastforest._storage.records import RecordReader, RecordWriter

STEPS: Keys = {
    "names": Key(Steps, "names", ()),
    "dtypes": Key(Steps, "dtypes"),
    "refusals": Key(Steps, "refusals", ()),
    "ignored_columns": Key(Steps, "ignored_columns", ()),
    "strict_columns": Key(Steps, "strict_columns", ()),
    "category_columns": Key(Steps, "category_columns", ()),
    "absent_is_missing": Key(Steps, "absent_is_missing", False),
}
PROGRAM: Keys = {
    "type_rules": Key(Program, "type_rules"),
    "messages": Key(Program, "messages", ()),
}
PROGRAM_ARRAYS = {
    "operations": "operations",
    "operands": "operands",
    "arguments": "arguments",
    "types": "types",
    "table_starts": "table_starts",
    "table_values": "table_values",
    "outputs": "outputs",
}


def write_steps(plan: Plan, prefix: str, writer: RecordWriter, arrays: Arrays) -> dict[str, Any]:
    """Add the arrays of the steps to `arrays`, and describe them."""
    prefix, steps, entry = prefix + "steps.", plan.steps, {}
    if plan.uncompiled:
        plain = [tuple(step) for step in plan.uncompiled]
        entry["uncompiled"] = writer.keep(prefix + "uncompiled", plain, plan.uncompiled[-1].reason)
    if steps is None:
        return entry
    arrays[prefix + "players"], programs = steps.players, {}
    for container, program in steps.programs.items():
        programs[container] = writer.write(prefix + container, PROGRAM, program)
        for name, field in PROGRAM_ARRAYS.items():
            arrays[f"{prefix}{container}.{name}"] = getattr(program, field)
    return entry | {
        "rules": writer.write(prefix + "rules", STEPS, steps),
        "features": writer.write(prefix + "features", VALUES, plan.forest.inputs),
        "programs": programs,
    }


def read_steps(
    entry: Any, values: ValueRules, prefix: str, reader: RecordReader, arrays: Arrays
) -> tuple[ValueRules, dict[str, Any]]:
    """Return the rules of the forest's features, and the fields of the plan that hold steps."""
    prefix += "steps."
    require(isinstance(entry, dict) and entry, f"its description lacks {prefix[:-1]}")
    known = {"uncompiled", "rules", "features", "programs"}
    reader.refuse_unknown([prefix + name for name in entry.keys() - known])
    fields: dict[str, Any] = {}
    if "uncompiled" in entry:
        fields["uncompiled"] = tuple(Uncompiled(*s) for s in reader.kept(prefix + "uncompiled"))
        if len(entry) == 1:
            return values, fields

    def take(name: str) -> Any:
        require(prefix + name in arrays, f"it lacks the array {prefix}{name}")
        return arrays.pop(prefix + name)

    require(isinstance(entry.get("programs"), dict), f"its description lacks {prefix}programs")
    programs = {
        container: Program(
            **reader.read(prefix + container, PROGRAM, written)[Program],
            **{field: take(f"{container}.{name}") for name, field in PROGRAM_ARRAYS.items()},
        )
        for container, written in entry["programs"].items()
    }
    rules = reader.read(prefix + "rules", STEPS, entry.get("rules"))[Steps]
    fields["steps"] = Steps(programs=programs, players=take("players"), **rules)
    features = reader.read(prefix + "features", VALUES, entry.get("features"))[ValueRules]
    return ValueRules(**features), fields
