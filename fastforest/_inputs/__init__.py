"""Turns whatever holds a user's rows into tables that the engine can read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastforest._inputs.column_types import ColumnType, Container
from fastforest._inputs.reader import Reader
from fastforest._inputs.rows import Rows, Table

if TYPE_CHECKING:
    from fastforest._inputs.coders import Categories, Coder, Numbers
    from fastforest._inputs.containers import code_column, replayable
    from fastforest._inputs.features import Feature
    from fastforest._inputs.sparse import SparseRows

__all__ = [
    "Categories",
    "Coder",
    "ColumnType",
    "Container",
    "Feature",
    "Numbers",
    "Reader",
    "Rows",
    "SparseRows",
    "Table",
    "code_column",
    "replayable",
]
_MODULES = {
    "Categories": "coders",
    "Coder": "coders",
    "Feature": "features",
    "Numbers": "coders",
    "SparseRows": "sparse",
    "code_column": "containers",
    "replayable": "containers",
}


def __getattr__(name: str) -> Any:
    # A process that only scores arrays never needs these.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
