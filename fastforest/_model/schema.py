"""`Schema`: the names, types and categories of the columns that a model takes."""

from dataclasses import replace
from typing import Any, Literal, Self

from fastforest._model.category_values import Category
from fastforest._model.checks import check_choices, require
from fastforest._model.conversion import Conversion
from fastforest._model.immutable import Value
from fastforest._model.limits import check_limit
from fastforest._model.values import ValueRules

__all__ = ["Category", "Schema"]


class Schema(Value, kw_only=True):
    """Describes a user's data, apart from the trees that score it."""

    values: ValueRules
    conversion: Conversion
    feature_names: tuple[str, ...] | None = None
    ordered_categories: tuple[tuple[Category, ...], ...] | None = None
    """The k-th category column of a frame is coded by each value's place in the k-th list."""
    category_features: tuple[int | None, ...] | None = None
    """The feature of each such list, where the source proves more than `place_lists` finds."""
    feature_categories: tuple[tuple[int, tuple[Category, ...]], ...] = ()
    """Pairs of a feature and its categories. A value is coded by its place among them."""
    numeric_categories: tuple[tuple[int, tuple[Category, ...]], ...] = ()
    """The same for numbers that splits look up uncoded, where the splits do not list them all."""
    lost_categories: tuple[int, ...] = ()
    """Features whose categories the source failed to record. A number stands for its code."""
    garbled_categories: tuple[tuple[int, tuple[int, ...], bytes], ...] = ()
    """For such a feature, the length of each category, and the start of their joined UTF-8."""
    hashed_features: tuple[int, ...] = ()
    """Features that hold text or integers, which the forest gets as signed 32-bit hashes."""
    unseen_category: Literal["missing", "refuse", "by_steps"] = "missing"

    def __post_init__(self) -> None:
        check_choices(self, self.conversion)
        check_limit("features", self.n_features)
        names = self.feature_names
        require(names is None or len(names) == self.n_features, "it needs one name per feature")
        listed = (*self.feature_categories, *self.numeric_categories)
        coded = [*(feature for feature, _ in listed), *self.lost_categories]
        coded += self.hashed_features
        require(
            len(set(coded)) == len(coded) and all(0 <= index < self.n_features for index in coded),
            "it lists the categories of a feature twice, or of one that does not exist",
        )
        lists = (*(self.ordered_categories or ()), *dict(listed).values())
        check_limit("categories in one feature", max(map(len, lists), default=0))
        if self.category_features is not None:
            owners = [feature for feature in self.category_features if feature is not None]
            require(
                len(self.category_features) == len(self.ordered_categories or ())
                and owners == sorted(set(owners))
                and all(0 <= feature < self.n_features for feature in owners),
                "its lists of categories do not belong to features in order",
            )
        lost = set(self.lost_categories)
        require(
            all(
                feature in lost and min(lengths, default=0) >= 0 and sum(lengths) == len(content)
                for feature, lengths, content in self.garbled_categories
            ),
            "its garbled categories do not fit their lengths or features",
        )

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
