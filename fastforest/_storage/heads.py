"""Writes the head of a composite plan as JSON, with its constants in one array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import require
from fastforest._model.head import Formula, Head, Operation, Term

_DAMAGED = "its head is not as the format describes it"


def write_head(head: Head) -> tuple[dict[str, Any], NDArray[np.float64]]:
    """Return the description of `head`, and the constants that it refers to by `[start, stop]`."""
    arrays: list[NDArray[np.float64]] = [np.empty(0)]
    places: dict[int, list[int]] = {}
    size = 0

    def place_of(array: NDArray[np.float64]) -> list[int]:
        nonlocal size
        if id(array) not in places:
            places[id(array)] = [size, size := size + len(array)]
            arrays.append(array)
        return places[id(array)]

    def write(operations: tuple[Operation, ...]) -> list[Any]:
        return [[each.name, each.dtype, *map(place_of, each.constants)] for each in operations]

    described: dict[str, Any] = {
        output: {
            "terms": [[term.member, term.output, write(term.operations)] for term in formula.terms],
            "combine": formula.combine,
            "sum_dtype": formula.sum_dtype,
            "operations": write(formula.operations),
            "dtype": formula.dtype,
            "row_shape": list(formula.row_shape),
        }
        for output, formula in head.items()
    }
    return described, np.concatenate(arrays)


def read_head(described: Any, constants: NDArray[Any]) -> dict[Any, Formula]:
    """Return the head that `write_head` described. Its constants are views of `constants`."""
    require(isinstance(described, dict), _DAMAGED)
    require(constants.dtype == np.float64 and constants.ndim == 1, _DAMAGED)
    return {output: _read_formula(entry, constants) for output, entry in described.items()}


def _read_formula(entry: Any, constants: NDArray[np.float64]) -> Formula:
    match entry:
        case {
            "terms": [*terms],
            "combine": combine,
            "sum_dtype": sum_dtype,
            "operations": [*operations],
            "dtype": dtype,
            "row_shape": [*row_shape],
        } if len(entry) == 6 and all(type(size) is int for size in row_shape):
            return Formula(
                terms=tuple(_read_term(term, constants) for term in terms),
                combine=combine,
                sum_dtype=sum_dtype,
                operations=tuple(_read_operation(each, constants) for each in operations),
                dtype=dtype,
                row_shape=tuple(row_shape),
            )
    raise ValueError(f"invalid model: {_DAMAGED}")


def _read_term(entry: Any, constants: NDArray[np.float64]) -> Term:
    match entry:
        case [int(member), output, [*operations]]:
            return Term(member, output, tuple(_read_operation(o, constants) for o in operations))
    raise ValueError(f"invalid model: {_DAMAGED}")


def _read_operation(entry: Any, constants: NDArray[np.float64]) -> Operation:
    def array_at(place: Any) -> NDArray[np.float64]:
        match place:
            case [int(start), int(stop)] if 0 <= start <= stop <= len(constants):
                return constants[start:stop]
        raise ValueError(f"invalid model: {_DAMAGED}")

    match entry:
        case [str(name), dtype, *places]:
            return Operation(name, dtype, tuple(map(array_at, places)))
    raise ValueError(f"invalid model: {_DAMAGED}")
