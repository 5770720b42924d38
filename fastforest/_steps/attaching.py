"""Puts traced steps in front of forests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest
from fastforest._model.steps import Container, Program
from fastforest._steps.builder import Traced
from fastforest._steps.folding import find_groups, fold


def attach(
    forests: Sequence[Forest], traces: Mapping[Container, Traced], sources: Sequence[int]
) -> tuple[list[Forest], dict[Container, Program], NDArray[np.int32]]:
    """Return forests that read only what is needed, the programs that give it, and its players.

    The forests have the same features, each of which is computed from the user's column that
    `sources` names. The traces must hold the forests' checks of NaN and infinity.
    """
    used = np.unique(np.concatenate([forest.used_features for forest in forests]))
    groups = find_groups(forests, list(traces.values()), used)
    kept = np.setdiff1d(used, [feature for group in groups for feature in group.features])
    if not len(kept) and not groups:
        kept = np.zeros(1, np.int32)
    programs = {}
    for container, (builder, features) in traces.items():
        outputs = [features[feature] for feature in kept.tolist()]
        outputs += [group.place_node(builder, features) for group in groups]
        programs[container] = builder.finish(outputs)
    players = np.asarray(sources, np.int32)[[*kept, *(group.features[0] for group in groups)]]
    folded = [fold(forest, groups) for forest in forests]
    return [_renumbered(forest, kept, len(groups)) for forest in folded], programs, players


def _renumbered(forest: Forest, kept: NDArray[np.int32], n_groups: int) -> Forest:
    """Number the features `kept` from 0. The groups' and the derived ones follow, as they did."""
    n_before = forest.inputs.n_features - n_groups
    inputs = replace(
        forest.inputs, n_features=len(kept) + n_groups, allow_nan=True, allow_infinity=True
    )

    def renumber(features: NDArray[np.int32]) -> NDArray[np.int32]:
        places = kept.searchsorted(features) + np.maximum(features - n_before, 0)
        return places.astype(np.int32)

    lookups = forest.lookups
    if lookups is not None:
        lookups = replace(lookups, term_features=renumber(lookups.term_features))
    features = renumber(forest.column_features)
    return replace(forest, inputs=inputs, column_features=features, lookups=lookups)
