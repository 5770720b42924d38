"""Type rules: how the dtype at each step follows from the dtypes of the user's columns."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastforest._model.steps import DTYPES, TYPES, TypeRule, ValueType

Type = int
"""The place of a rule among those of its program."""
_CODES = {value_type: code for code, value_type in enumerate(TYPES)}
_ALL_CODES = frozenset(range(len(TYPES)))


def code_of(dtype: DTypeLike, nullable: bool = False) -> int:
    """Return the code of a type. Text counts as objects, and long doubles as float64."""
    dtype = np.dtype(dtype).newbyteorder("=")
    if dtype not in DTYPES:
        dtype = np.dtype(np.float64 if dtype.kind == "f" else object)
    return _CODES[ValueType(dtype, nullable)]


def resolve(rules: Sequence[TypeRule], columns: Sequence[int]) -> list[int]:
    """Return the code that each rule gives when the user's columns have these codes."""
    codes: list[int] = []
    for kind, items in rules:
        if kind == "column":
            codes.append(columns[items[0]])
        elif kind == "fixed":
            codes.append(items[0])
        elif kind == "mapped":
            codes.append(items[1 + codes[items[0]]])
        else:
            codes.append(_join(kind, frozenset(codes[item] for item in items)))
    return codes


@functools.lru_cache(maxsize=4096)
def _join(kind: str, codes: frozenset[int]) -> int:
    """Return NumPy's common type, or the one that a pandas frame is interleaved to."""
    dtypes = [np.dtype("f8") if TYPES[c].nullable else TYPES[c].dtype for c in codes]
    kinds = {TYPES[code].dtype.kind for code in codes}
    if "O" in kinds or (kind == "interleaved" and "b" in kinds and len(kinds) > 1):
        return code_of(object)
    return code_of(np.result_type(*dtypes))


@functools.lru_cache(maxsize=4096)
def _joins(kind: str, first: frozenset[int], second: frozenset[int]) -> frozenset[int]:
    return frozenset(_join(kind, frozenset((a, b))) for a in first for b in second)


@functools.lru_cache(maxsize=256)
def _tabulate(function: Callable[..., Any], *arguments: Any) -> tuple[int, ...]:
    results = (function(value_type, *arguments) for value_type in TYPES)
    return tuple(code_of(*r) if isinstance(r, ValueType) else code_of(r) for r in results)


@functools.lru_cache(maxsize=4096)
def _limits(codes: frozenset[int]) -> tuple[float, float, bool]:
    """Return the normal range of the narrowest float among some types, and if one is no float."""
    dtypes = [TYPES[code].dtype for code in codes]
    narrowest = np.finfo(min([np.dtype("f8"), *(d for d in dtypes if d.kind == "f")]))
    return float(narrowest.tiny), float(narrowest.max), any(d.kind in "biu" for d in dtypes)


class Types:
    """Collects the type rules of a program, and knows which codes each can give."""

    def __init__(self) -> None:
        self.rules: list[TypeRule] = []
        self.possible: list[frozenset[int]] = []
        self._known: dict[TypeRule, Type] = {}
        self.float64 = self.fixed(np.float64)

    def column(self, column: int) -> Type:
        """Return the type of one of the user's columns."""
        return self._add(("column", (column,)), _ALL_CODES)

    def fixed(self, dtype: DTypeLike) -> Type:
        """Return a type that never changes."""
        return self._add(("fixed", (code_of(dtype),)), frozenset([code_of(dtype)]))

    def mapped(self, source: Type, function: Callable[..., Any], *arguments: Any) -> Type:
        """Return the type `function(ValueType, *arguments)`, a dtype or a `ValueType`."""
        table = _tabulate(function, *arguments)
        rule = ("mapped", (source, *table))
        if rule in self._known:
            return self._known[rule]
        if all(table[code] == code for code in self.possible[source]):
            return source
        return self._add(rule, frozenset(table[code] for code in self.possible[source]))

    def common(self, sources: Iterable[Type], *, interleaved: bool = False) -> Type:
        """Return the type of the array that columns of these types make."""
        kind, items = "interleaved" if interleaved else "common", tuple(sorted(set(sources)))
        if not items:
            return self.float64
        if len(items) == 1 and max(self.possible[items[0]]) < len(DTYPES):
            return items[0]
        possible = self.possible[items[0]]
        for item in items:
            possible = _joins(kind, possible, self.possible[item])
        return self._add((kind, items), possible)

    def roundings(self, rule: Type) -> set[int]:
        """Return a code for each way in which a rule can round."""
        dtypes = (TYPES[code].dtype for code in self.possible[rule])
        return {code_of(np.float64 if dtype.kind == "O" else dtype) for dtype in dtypes}

    def rounded_bound(self, rule: Type, bound: float) -> float:
        """Return a bound on the magnitude of a value within `bound`, once it is rounded."""
        if rule == self.float64:
            return bound
        _, largest, has_integers = _limits(self.possible[rule])
        bound = bound * 1.01 + 1e-7
        return math.inf if bound > largest else max(bound, 2.0**64 * has_integers)

    def is_ordinary(self, rule: Type, size: float) -> bool:
        """Say whether rounding leaves a magnitude near what it was: neither zero nor infinite."""
        smallest, largest, has_integers = _limits(self.possible[rule])
        return smallest <= size <= largest and not has_integers

    def _add(self, rule: TypeRule, possible: frozenset[int]) -> Type:
        if len(possible) == 1:
            rule = ("fixed", tuple(possible))
        if rule not in self._known:
            self._known[rule] = len(self.rules)
            self.rules.append(rule)
            self.possible.append(possible)
        return self._known[rule]
