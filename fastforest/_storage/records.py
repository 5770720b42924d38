"""Writes records as JSON objects through a table of keys, and reads them back."""

import reprlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import MISSING
from typing import Any

from fastforest._storage.keys import Keys
from fastforest._storage.values import ValueReader, WrongValueError, write_value
from fastforest._version import __version__

Objects = dict[str, object]
"""Rules that only a pickle can hold, by names such as `scoring.base_of_rows`."""

_BESIDE_THE_FILE = {"python": True}


class RecordWriter:
    """Writes the records of one file. What it cannot hold goes in `objects`, or is refused."""

    def __init__(self, objects: Objects | None) -> None:
        self._objects, self._values = objects, ValueReader()

    def write(self, group: str, keys: Keys, *records: object) -> dict[str, Any]:
        """Return the JSON object for `records`, without the keys that are at their defaults."""
        by_type, written = {type(record): record for record in records}, {}
        for name, key in keys.items():
            value = getattr(by_type[key.record], key.field)
            try:
                data = write_value(value)
                # A file that would not open must not be written.
                self._values.read(data, key.record.__annotations__[key.field])
            except ValueError as error:
                if self._objects is None:
                    raise ValueError(_explain_refusal(name, error)) from None
                self._objects[f"{group}.{name}"], data = value, _BESIDE_THE_FILE
            # Compared as text, since -0.0 == 0.0.
            if key.default is MISSING or repr(data) != repr(write_value(key.default)):
                written[name] = data
        return written

    def keep(self, name: str, value: object, refusal: str) -> dict[str, bool]:
        """Put a Python object beside the file and return its mark, or raise `refusal`."""
        if self._objects is None:
            raise ValueError(f"cannot save this model: {refusal}; pickle the Predictor instead")
        self._objects[name] = value
        return _BESIDE_THE_FILE


class RecordReader:
    """Reads the records of one file, which the release `written_by` wrote."""

    def __init__(self, objects: Objects, written_by: object) -> None:
        self._objects, self._written_by, self._values = objects, written_by, ValueReader()

    def read(self, group: str, keys: Keys, written: object) -> dict[type, dict[str, Any]]:
        """Return the fields of each record that `keys` describes."""
        if not isinstance(written, dict):
            raise ValueError(f"invalid model: its description lacks {group}")
        self.refuse_unknown([f"{group}.{name}" for name in written.keys() - keys.keys()])
        fields: dict[type, dict[str, Any]] = defaultdict(dict)
        for name, key in keys.items():
            path, value = f"{group}.{name}", key.default
            if path in self._objects:
                value = self._objects[path]
            elif name in written:
                try:
                    value = self._values.read(written[name], key.record.__annotations__[key.field])
                except WrongValueError as error:
                    raise ValueError(f"invalid model: in {path}, {error}") from None
            elif value is MISSING:
                raise ValueError(f"invalid model: its description lacks {path}")
            fields[key.record][key.field] = value
        return fields

    def kept(self, name: str) -> Any:
        """Return the Python object that `RecordWriter.keep` put beside the file."""
        if name not in self._objects:
            raise ValueError(f"invalid model: its {name} are Python code, which a file cannot hold")
        return self._objects[name]

    def refuse_unknown(self, names: Collection[str]) -> None:
        """Raise a ValueError if there are any such `names`, which a later release may know."""
        if names:
            raise ValueError(
                f"it uses {min(names)[:80]!r}, which fastforest {__version__} does not know; "
                f"upgrade to the release that wrote it, {reprlib.repr(self._written_by)}"
            )


def _explain_refusal(name: str, error: ValueError) -> str:
    cause = f"a model file cannot hold its {name} ({error})"
    if name == "base_of_rows":
        cause = "its custom init estimator is Python code, which a model file does not hold"
    return f"cannot save this model: {cause}; pickle the Predictor instead"
