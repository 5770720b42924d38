"""`Feature`: what a client has to know about one input of a model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fastforest._inputs.choice import Choice
from fastforest._model.category_values import Category


class Feature(NamedTuple):
    name: str | int
    """Its position, if the model has no names."""
    kind: Literal["number", "category"]
    categories: tuple[Category, ...] | None
    """Those of training, where the model has them all."""
    dtype: str
    """The type that its numbers are compared as, or "str" or "object" for other categories."""
    nullable: bool = True
    """Whether it may be missing."""

    @property
    def is_text(self) -> bool:
        return self.dtype == "str"


def describe_features(choice: Choice) -> tuple[Feature, ...]:
    """Return the features of a model that reads its columns by the rules of `choice`."""
    schema, placing = choice.schema, choice.placing
    known = dict(schema.feature_categories) | choice.numeric_categories
    known |= {
        feature: readings[0]
        for feature, readings in placing.readings.items()
        if len(readings) == 1 and readings[0] is not None
    }
    unknown = dict.fromkeys(placing.in_doubt, "object") | dict.fromkeys(
        schema.lost_categories, "str"
    )
    unknown |= dict.fromkeys(schema.hashed_features, "str")

    def describe(feature: int, name: str | int) -> Feature:
        if feature in known:
            return Feature(name, "category", known[feature], dtype_of(known[feature]))
        if feature in unknown:
            return Feature(name, "category", None, unknown[feature], not schema.hashed_features)
        return Feature(name, "number", None, schema.dtype, schema.values.allow_nan)

    names: Sequence[str | int] = schema.feature_names or range(schema.n_features)
    return tuple(describe(feature, name) for feature, name in enumerate(names))


def dtype_of(categories: tuple[Category, ...]) -> str:
    """Return the `dtype` of a feature with these categories."""
    types = {type(value) for value in categories if value is not None}
    if types == {int, float}:
        return "float64"
    named: dict[type, str] = {str: "str", bool: "bool", int: "int64", float: "float64"}
    return named.get(types.pop(), "object") if len(types) == 1 else "object"
