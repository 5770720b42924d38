"""`ColumnType`: what a column arrives as, and the byte that the native reader has for that."""

import functools
from typing import Any, Literal, NamedTuple

Container = Literal["records", "columns", "array", "pandas", "polars", "arrow"]
"""In "records" and "columns" (a dict of them, or a structured array) a number is never a code."""

_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
# It starts with the storages of pieces.pxi, in their order.
DTYPES = (
    *("float64", "float32", *_INTEGERS, "bool", "bool", "text", "text", "text"),
    *("object", "null", "other", "float16", "time", "decimal", "absent", "object"),
)
ABSENT, TEXT_OBJECTS = len(DTYPES) - 2, len(DTYPES) - 1
IS_CATEGORY, NULLABLE, HAS_NULLS = 32, 64, 128


class ColumnType(NamedTuple):
    dtype: str
    """One of `DTYPES`. For a category column, that of its labels."""
    is_category: bool = False
    nullable: bool = False
    """The column is one of pandas' masked or Arrow-backed arrays."""
    has_nulls: bool = False
    """Known only for 64-bit integers."""
    holds_text: bool = False
    """The column is text, or objects of which the first is text."""

    @property
    def is_number(self) -> bool:
        return not self.is_category and self.dtype.startswith(("float", "int", "uint", "bool"))

    def __str__(self) -> str:
        named = {"time": "datetime64 or timedelta64", "other": "an unsupported type"}
        return "category" if self.is_category else named.get(self.dtype, self.dtype)


@functools.cache
def decode(code: int) -> ColumnType:
    """Return the type that a byte of `Columns.types` stands for."""
    place, flags = code % IS_CATEGORY, (IS_CATEGORY, NULLABLE, HAS_NULLS)
    is_category, nullable, has_nulls = (bool(code & flag) for flag in flags)
    holds_text = DTYPES[place] == "text" or place == TEXT_OBJECTS
    return ColumnType(DTYPES[place], is_category, nullable, has_nulls, holds_text)


def code_of(dtype: Any) -> int:
    """Return the byte for a dtype of NumPy or pandas."""
    dtype = getattr(dtype, "subtype", dtype) if dtype.kind in "biuf" else dtype
    if dtype.kind in "biuf":
        return DTYPES.index(dtype.name if dtype.name in DTYPES else "float64")
    if dtype.kind in "UT" or dtype.type is str:
        return DTYPES.index("text")
    return DTYPES.index({"m": "time", "M": "time", "O": "object"}.get(dtype.kind, "other"))
