"""Sends sparse rows to the engine that suits them."""

from typing import TYPE_CHECKING, Any, cast

from fastforest._engine import Engine
from fastforest._inputs import Rows

if TYPE_CHECKING:
    from fastforest._engine.sparse import Sampler
    from fastforest._inputs import SparseRows


def route(engine: Engine, rows: Rows) -> tuple[Engine, Rows]:
    """Return the engine to find the leaves of `rows` with, and the rows in the form it takes."""
    # Not `isinstance`, for which dense rows would have to import the sparse reader.
    if not (hasattr(rows.table, "absent_is_missing") and rows.n_rows):
        return engine, rows
    stored = cast("SparseRows", rows.table)
    twin = cheaper_twin(
        engine, stored.absent_is_missing, rows.n_rows, stored.n_entries, stored.sample
    )
    if twin is None:
        return engine, rows
    table: Any = stored.compressed  # only the twin takes what this gives
    return twin, Rows(rows.n_rows, table, stored.chunk_rows)


def cheaper_twin(
    engine: Engine,
    absent_is_missing: bool,
    n_rows: int,
    n_entries: int,
    sample: "Sampler | None" = None,
) -> Engine | None:
    """Return the engine for sparse tables, unless dense chunks of such rows cost less."""
    if (twin := engine.twins.get(absent_is_missing)) is None:
        from fastforest._engine.sparse import sparse_engine

        twin = sparse_engine(engine, absent_is_missing)
    return twin.engine if twin and twin.is_cheaper(n_rows, n_entries, sample) else None
