"""What the text formats share: cells as text, and lines as bytes."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.messages import quoted


def as_text(column: Any) -> Any:
    """Return the cells as text, with the digits that give the same bits back."""
    if pa.types.is_floating(column.type):
        # The shortest digits of a float32 would give another number to a reader of float64.
        column = column.cast(pa.float64())
    elif getattr(column.type, "extension_name", None) == "arrow.uuid":
        column = pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    return column.cast(pa.string())


def joined_lines(lines: Any) -> bytes:
    """Return the lines as UTF-8, each with its line end."""
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
    return bytes(text.as_buffer()) + b"\n"


def unwritable(form: str, field: Any) -> ValueError:
    """Return the error for a column that has no spelling in a text format."""
    return ValueError(
        f"{form} cannot hold column {quoted(field.name)}, of type {field.type}; write a .parquet "
        "file"
    )
