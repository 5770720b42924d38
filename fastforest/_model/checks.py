"""The checks that all parts of a plan share."""

from dataclasses import fields
from typing import Any, Literal, get_args, get_origin


def require(holds: object, problem: str) -> None:
    """Raise a ValueError that names `problem`, unless the condition `holds`."""
    if not holds:
        raise ValueError(f"invalid model: {problem}")


def check_choices(*records: Any) -> None:
    """Check that each `Literal` field of some dataclasses has one of its values."""
    for record in records:
        for field in fields(record):
            if get_origin(field.type) is Literal:
                value, choices = getattr(record, field.name), get_args(field.type)
                require(value in choices, f"{field.name} is {value!r}, not one of {choices}")
