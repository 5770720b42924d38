"""`InputFeatures`: the columns that a whole model reads, for finding them in a table."""

from typing import TYPE_CHECKING, NamedTuple, Self

from fastforest._runtime.model import Model

if TYPE_CHECKING:
    from fastforest._inputs import Feature, Reader
    from fastforest._model.category_values import Category


class InputFeatures(NamedTuple):
    """What the readers of all the members of a model ask for, taken together."""

    features: "tuple[Feature, ...]"
    names: tuple[str, ...] | None
    needed: list[int]
    """The features that must be present. A pipeline may drop the others."""
    used: frozenset[int]
    """The features that can change an answer."""
    open_lists: "tuple[tuple[Category, ...], ...]"
    """LightGBM's lists of categories, if the feature of some is in doubt."""
    open_width: bool
    """Whether further columns may follow the last feature."""

    @classmethod
    def of(cls, model: Model) -> Self:
        """Return those of `model`, which must say what all its columns hold."""
        for leaf in model.plan.leaves:
            if leaf.uncompiled:
                raise ValueError(
                    f"In this pipeline, {leaf.uncompiled[-1].reason}, so what its columns must "
                    "hold is unknown."
                )
        return cls.as_far_as_known(model)

    @classmethod
    def as_far_as_known(cls, model: Model) -> Self:
        """Return those of `model`, with a column before an uncompiled step as any object."""
        readers = _readers(model)
        names = names_of(model)
        readings: dict[int, list[Feature]] = {}
        for reader in readers:
            for index in reader.needed:
                readings.setdefault(index, []).append(reader.features[index])
        features = tuple(
            _joined(readings.get(index, [own]))._replace(name=names[index] if names else index)
            for index, own in enumerate(readers[0].features)
        )
        used = frozenset(index for reader in readers for index in reader.used_features.tolist())
        in_doubt = any(own.kind == "category" and own.categories is None for own in features)
        open_lists = (model.schema.ordered_categories or ()) if in_doubt else ()
        open_width = model.schema.conversion.open_width
        return cls(features, names, sorted(readings), used, open_lists, open_width)

    @property
    def n_features(self) -> int:
        return len(self.features)

    @property
    def needed_names(self) -> list[str] | None:
        """The names of the features that must be present, if the model has names."""
        return None if self.names is None else [self.names[index] for index in self.needed]


def names_of(model: Model) -> tuple[str, ...] | None:
    """Return the names that all members take. LightGBM has lost the spaces in its own."""
    named = [reader for reader in _readers(model) if reader.column_names is not None]
    named.sort(key=lambda reader: reader.schema.conversion.underscored_names)
    return named[0].column_names if named else None


def _joined(readings: "list[Feature]") -> "Feature":
    """Return the feature that serves all members. It is a category if any reads it as one."""
    if len(readings) == 1:
        return readings[0]
    # A member that drops a column says only that it is some object.
    telling = [own for own in readings if own.categories or own.dtype != "object"] or readings
    best = max(
        telling,
        key=lambda own: (bool(own.categories), own.kind != "number", own.dtype == "float64"),
    )
    if best.categories:
        known = dict.fromkeys(value for own in telling for value in own.categories or ())
        best = best._replace(categories=tuple(known))
    return best._replace(nullable=all(own.nullable for own in readings))


def _readers(model: Model) -> "list[Reader]":
    return [reader for member in model.members for reader in _readers(member)] or [model.reader]
