"""The checks that all parts of a plan share."""

import functools
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike, NDArray


def require(holds: object, problem: str) -> None:
    """Raise a ValueError that names `problem`, unless the condition `holds`."""
    if not holds:
        raise ValueError(f"invalid model: {problem}")


def check_choices(*records: Any) -> None:
    """Check that each `Literal` field of some dataclasses has one of its values."""
    for record in records:
        for name, choices in _choices_of(type(record)):  # type: ignore[arg-type, unused-ignore]
            if (value := getattr(record, name)) not in choices:
                raise ValueError(f"invalid model: {name} is {value!r}, not one of {choices}")


@functools.cache
def _choices_of(kind: Any) -> list[tuple[str, tuple[Any, ...]]]:
    return [(f.name, get_args(f.type)) for f in fields(kind) if get_origin(f.type) is Literal]


def check_array(name: str, array: NDArray[Any], dtype: DTypeLike, *shape: int | None) -> None:
    """Check an array that native code reads. `None` in `shape` stands for any length."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.flags.c_contiguous
        and array.flags.aligned
        and array.ndim == len(shape)
        and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True)),
        f"{name} has the wrong type or shape",
    )


def check_starts(name: str, starts: NDArray[np.int64], count: int | None, total: int) -> None:
    """Check the bounds of `count` lists that hold `total` items."""
    check_array(name, starts, np.int64, None if count is None else count + 1)
    require(
        len(starts)
        and starts[0] == 0
        and starts[-1] == total
        and np.all(starts[1:] >= starts[:-1]),
        f"{name} does not rise from 0 to {total}",
    )


def check_indices(what: str, indices: NDArray[Any], stop: int) -> None:
    """Check that all of `indices` are from 0 and below `stop`."""
    require(np.all((indices >= 0) & (indices < stop)), f"{what} is outside 0 to {stop - 1}")
