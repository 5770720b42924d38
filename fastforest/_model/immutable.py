"""`Immutable`: a frozen dataclass whose methods are written once.

The decorator compiles them anew for each class, which would be a quarter of the time to import.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, NoReturn, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Immutable:
    """Makes each subclass a dataclass, whose instances are equal only to themselves."""

    def __init_subclass__(cls, *, kw_only: bool = False, repr: bool = True) -> None:
        dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        if not repr:
            cls.__repr__ = object.__repr__  # type: ignore[method-assign]

    def __init__(self, *values: Any, **named: Any) -> None:
        given = dict(zip(self.__match_args__, values, strict=False), **named)  # type: ignore[attr-defined]
        if len(given) < len(values) + len(named):
            raise TypeError(f"{type(self).__name__} got too many values")
        for each in fields(self):  # type: ignore[arg-type]
            value = given.pop(each.name, each.default)
            if value is MISSING:
                if not callable(each.default_factory):
                    raise TypeError(f"{type(self).__name__} needs a value for {each.name}")
                value = each.default_factory()
            vars(self)[each.name] = value
        if given:
            raise TypeError(f"{type(self).__name__} has no field named {next(iter(given))}")
        self.__post_init__()

    def __post_init__(self) -> None:
        """Check the fields."""

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise FrozenInstanceError(f"cannot change the field {name!r}")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self._items())
        return f"{type(self).__name__}({shown})"

    def _items(self) -> tuple[tuple[str, Any], ...]:
        return tuple((each.name, getattr(self, each.name)) for each in fields(self))  # type: ignore[arg-type]


class Value(Immutable):
    """An `Immutable` that is compared and hashed by its fields."""

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self._items() == other._items()

    def __hash__(self) -> int:
        return hash(self._items())
