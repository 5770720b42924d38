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
        """Return those of `model`. A feature is a category if any member reads it as one."""
        for leaf in model.plan.leaves:
            if leaf.uncompiled:
                raise ValueError(
                    f"In this pipeline, {leaf.uncompiled[-1].reason}, so what its columns must "
                    "hold is unknown."
                )
        readers = _readers(model)
        found: dict[int, Feature] = {}
        for reader in readers:
            for index in reader.needed:
                feature = reader.features[index]
                if found.setdefault(index, feature).kind == "number" != feature.kind:
                    found[index] = feature
        features = tuple(found.get(index, own) for index, own in enumerate(readers[0].features))
        used = frozenset(index for reader in readers for index in reader.used_features.tolist())
        in_doubt = any(own.kind == "category" and own.categories is None for own in features)
        open_lists = (model.schema.ordered_categories or ()) if in_doubt else ()
        names, open_width = model.schema.feature_names, model.schema.conversion.open_width
        return cls(features, names, sorted(found), used, open_lists, open_width)

    @property
    def n_features(self) -> int:
        return len(self.features)

    @property
    def needed_names(self) -> list[str] | None:
        """The names of the features that must be present, if the model has names."""
        return None if self.names is None else [self.names[index] for index in self.needed]


def _readers(model: Model) -> "list[Reader]":
    return [reader for member in model.members for reader in _readers(member)] or [model.reader]
