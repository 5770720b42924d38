"""`Schema`: the names, types and categories of the columns that a model takes."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from fastforest._model.checks import check_choices, require
from fastforest._model.conversion import Conversion
from fastforest._model.limits import check_limit
from fastforest._model.values import ValueRules

Category = str | int | float | bool | None


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Describes a user's data, apart from the trees that score it."""

    values: ValueRules
    conversion: Conversion
    feature_names: tuple[str, ...] | None = None
    ordered_categories: tuple[tuple[Category, ...], ...] | None = None
    """The k-th category column of a frame is coded by each value's place in the k-th list."""
    feature_categories: tuple[tuple[int, tuple[Category, ...]], ...] = ()
    """Pairs of a feature and its categories. A value is coded by its place among them."""
    lost_categories: tuple[int, ...] = ()
    """Features whose categories the source failed to record. Frames too must hold their codes."""
    hashed_features: tuple[int, ...] = ()
    """Features that hold text or integers, which the forest gets as signed 32-bit hashes."""
    unseen_category: Literal["missing", "refuse"] = "missing"

    def __post_init__(self) -> None:
        check_choices(self, self.conversion)
        check_limit("features", self.n_features)
        names = self.feature_names
        require(names is None or len(names) == self.n_features, "it needs one name per feature")
        coded = [*(feature for feature, _ in self.feature_categories), *self.lost_categories]
        coded += self.hashed_features
        require(
            len(set(coded)) == len(coded) and all(0 <= index < self.n_features for index in coded),
            "it lists the categories of a feature twice, or of one that does not exist",
        )
        lists = (*(self.ordered_categories or ()), *dict(self.feature_categories).values())
        check_limit("categories in one feature", max(map(len, lists), default=0))

    @property
    def n_features(self) -> int:
        return self.values.n_features

    @property
    def dtype(self) -> Literal["float32", "float64"]:
        return self.values.dtype

    @property
    def codes_arrays(self) -> bool:
        """Whether even an array of floats holds categories that must be coded first."""
        by_value = bool(self.feature_categories) and not self.conversion.arrays_hold_codes
        return by_value or bool(self.hashed_features)

    def with_conversion(self, **changes: Any) -> Self:
        """Return a copy in which some rules of the conversion are changed."""
        return replace(self, conversion=replace(self.conversion, **changes))
