"""Sends sparse rows to the engine that suits them."""

from typing import Any

from fastforest._engine import Engine
from fastforest._inputs import Rows, SparseRows


def route(engine: Engine, rows: Rows) -> tuple[Engine, Rows]:
    """Return the engine to find the leaves of `rows` with, and the rows in the form it takes."""
    stored = rows.table
    if not (isinstance(stored, SparseRows) and rows.n_rows):
        return engine, rows
    if (twin := engine.twins.get(stored.absent_is_missing)) is None:
        from fastforest._engine.sparse import sparse_engine

        twin = sparse_engine(engine, stored.absent_is_missing)
    if twin is None or not twin.is_cheaper(rows.n_rows, stored.n_entries, stored.sample):
        return engine, rows
    table: Any = stored.compressed  # only the twin takes what this gives
    return twin.engine, Rows(rows.n_rows, table, stored.chunk_rows)
