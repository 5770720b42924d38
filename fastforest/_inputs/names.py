"""Matches a frame's column names to the features of a model."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from fastforest._model import Schema

_MOST_LISTED = 20


def match_columns(labels: Sequence[Any], schema: Schema) -> list[int] | None:
    """Return the position of each feature's column, or None if they are to be taken in order."""
    expected = schema.feature_names
    if expected is None or tuple(labels) == expected:
        return None
    if schema.conversion.underscored_names and _differ_only_in_spaces(labels, expected):
        return None
    names = list(map(_name_of, labels))
    if schema.conversion.underscored_names:
        names = [name.replace(" ", "_") for name in names]
    if tuple(names) == expected:
        return None
    n_text = sum(isinstance(label, str) for label in labels)
    # Labels such as 0, 1, 2 name nothing, unless the model was trained on those very labels.
    if n_text == 0 and sorted(names) != sorted(expected):
        return None
    if (
        0 < n_text < len(labels)
        and schema.conversion.check_array
        and not schema.conversion.columns_by_name
    ):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"names of the types {sorted({type(label).__name__ for label in labels})}."
        )
    if schema.conversion.underscored_names and _were_renamed(names, expected):
        return None
    counts = Counter(names)
    if schema.conversion.columns_by_name and all(counts[name] == 1 for name in expected):
        positions = {name: position for position, name in enumerate(names)}
        return [positions[name] for name in expected]
    raise ValueError(_describe_mismatch(names, expected, schema.conversion.columns_by_name))


def match_needed_columns(
    labels: Sequence[Any], schema: Schema, needed: Collection[int]
) -> Sequence[int | None] | None:
    """Do as `match_columns` does, with None for an absent feature that is not `needed`."""
    names = schema.feature_names
    if names is None or not schema.conversion.columns_by_name or len(needed) == len(names):
        return match_columns(labels, schema)
    if not any(isinstance(label, str) for label in labels):
        return match_columns(labels, schema)
    optional = set(names) - {names[feature] for feature in needed} - set(map(_name_of, labels))
    padded = [*labels, *optional]
    positions = match_columns(padded, schema) or range(len(padded))
    return [position if position < len(labels) else None for position in positions]


def _differ_only_in_spaces(labels: Sequence[Any], expected: tuple[str, ...]) -> bool:
    """Compare all the names at once. A stored name cannot hold a line break."""
    try:
        joined = "\n".join(labels)
    except TypeError:
        return False
    return len(labels) == len(expected) and joined.replace(" ", "_") == "\n".join(expected)


def _were_renamed(names: list[str], expected: tuple[str, ...]) -> bool:
    """Say whether these look like the columns that LightGBM's `feature_name` gave other names.

    Either every name is new, or they differ only in case and in punctuation, which it may refuse.
    """
    changed = [(own, stored) for own, stored in zip(names, expected, strict=False) if own != stored]
    if len(names) != len(expected) or not set(expected).isdisjoint(own for own, _ in changed):
        return False
    plain, stored = ([_letters_of(name) for name in side] for side in (names, expected))
    return plain == stored or set(plain).isdisjoint(stored)


def _letters_of(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _name_of(label: object) -> str:
    """Return a label as text. XGBoost joins the levels of a pandas MultiIndex."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _describe_mismatch(names: list[str], expected: tuple[str, ...], by_name: bool) -> str:
    """Return a message with scikit-learn's words, which callers and its own checks look for."""
    given, wanted = Counter(names), Counter(expected)
    faults = {
        "Feature names unseen at fit time": [] if by_name else given.keys() - wanted.keys(),
        "Feature names seen at fit time, yet now missing": wanted - given,
        "Feature names that are repeated": (given - wanted).keys() & wanted.keys(),
    }
    lists = [f"{title}:\n{_bullets(sorted(found))}" for title, found in faults.items() if found]
    if not lists:
        moved = [
            f"column {position} is {name}, but was {trained}"
            for position, (name, trained) in enumerate(zip(names, expected, strict=True))
            if name != trained
        ]
        lists = [f"Feature names must be in the same order as they were in fit.\n{_bullets(moved)}"]
    return "The feature names should match those that were passed during fit.\n" + "".join(lists)


def _bullets(items: list[str]) -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"... and {len(items) - _MOST_LISTED} more"]
    return "".join(f"- {item}\n" for item in items)
