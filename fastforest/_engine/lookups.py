"""The tables with which the engine finds a key's line. See cpp/shared/lookups.hpp."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest
from fastforest._model.ragged import starts_of


class LookupTables(NamedTuple):
    """An input is what one or more terms make of a feature."""

    input_features: NDArray[np.int32]
    input_kinds: NDArray[np.uint8]
    input_operands: NDArray[np.float64]
    term_inputs: NDArray[np.int64]
    term_weights: NDArray[np.uint64]
    entries: NDArray[np.int64]
    buckets: NDArray[np.uint32]
    keys: NDArray[np.uint64]
    lines: NDArray[np.uint8]
    n_inputs: int
    n_lookups: int
    n_columns: int
    n_features: int


def build_lookup_tables(forest: Forest) -> LookupTables | None:
    """Index each lookup's keys by their top bits, which are as good as random."""
    if (lookups := forest.lookups) is None:
        return None
    operand_bits = lookups.term_operands.view(np.int64)
    terms = np.column_stack([lookups.term_features, lookups.term_kinds, operand_bits])
    _, firsts, term_inputs = np.unique(terms, axis=0, return_index=True, return_inverse=True)
    bits = np.frexp(np.diff(lookups.key_starts))[1].astype(np.int64) + 1
    bucket_starts = starts_of(1 << bits)
    buckets = np.zeros(bucket_starts[-1], np.uint32)
    for index, (start, stop) in enumerate(pairwise(lookups.key_starts)):
        tops = (lookups.keys[start:stop] >> np.uint64(64 - bits[index])).astype(np.int64)
        # The last key is in the last bucket, so every bucket is counted.
        buckets[bucket_starts[index] + 1 : bucket_starts[index + 1]] = np.bincount(tops).cumsum()[
            :-1
        ]
    bounds = (lookups.term_starts, lookups.key_starts, lookups.column_starts)
    entries = [part for starts in bounds for part in (starts[:-1], np.diff(starts))]
    return LookupTables(
        input_features=lookups.term_features[firsts],
        input_kinds=lookups.term_kinds[firsts],
        input_operands=lookups.term_operands[firsts],
        term_inputs=term_inputs.ravel().astype(np.int64),
        term_weights=lookups.term_weights,
        entries=np.column_stack(
            [*entries, lookups.line_starts[:-1], bucket_starts[:-1], 64 - bits]
        ),
        buckets=buckets,
        keys=lookups.keys,
        lines=lookups.lines,
        n_inputs=len(firsts),
        n_lookups=len(bits),
        n_columns=lookups.n_columns,
        n_features=forest.inputs.n_features,
    )
