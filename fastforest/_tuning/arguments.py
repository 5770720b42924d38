"""Checks what `tune` is given, before any time is spent."""

import importlib
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastforest._engine.tuned import NAMES, Params, check_param


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_seconds(name: str, value: Any, *, may_be_zero: bool = False) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}")
    seconds = float(value)
    if not (0 < seconds < math.inf or (may_be_zero and seconds == 0)):
        least = "at least" if may_be_zero else "above"
        raise ValueError(f"{name} must be finite and {least} 0 seconds, not {value}")
    return seconds


def check_batch_sizes(batch_sizes: object, n_rows: int) -> list[int]:
    """Return the distinct sizes, smallest first."""
    sizes = sorted({check_count("a batch size", size) for size in _listed(batch_sizes)})
    if not sizes:
        raise ValueError("batch_sizes is empty; leave it out to time X as one batch")
    if sizes[-1] > n_rows:
        raise ValueError(f"a batch size of {sizes[-1]} needs that many rows, but X has {n_rows}")
    return sizes


def expand_grid(params: object) -> list[Params]:
    """Return every combination of the values in `params`."""
    if not isinstance(params, Mapping):
        raise TypeError(
            "params must be a dict of lists, such as {'kernel': ['walk', 'sweep']}, not "
            f"{type(params).__name__}"
        )
    if not params:
        raise ValueError(f"params is empty; leave it out, or give values for {', '.join(NAMES)}")
    grid = {name: _listed(values) for name, values in params.items()}
    for name, values in grid.items():
        if not values and name in NAMES:
            raise ValueError(f"params[{name!r}] is empty, so the grid has nothing to try")
        for value in values or [None]:
            check_param(name, value)
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


def import_extra(module: str, purpose: str) -> Any:
    """Import a module of the `tune` extra, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error


def _listed(values: object) -> list[Any]:
    """Return one value or many as a list of Python's own types, which JSON can hold."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    is_many = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    items = list(values) if is_many else [values]  # type: ignore[call-overload]
    return [item.item() if isinstance(item, np.generic) else item for item in items]
