"""`FeedReader`: takes named matrices through a program, to the features of a forest."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.coders import Categories, Numbers
from fastforest._inputs.columns import Columns
from fastforest._inputs.rows import rows_per_chunk
from fastforest._model.steps import Program
from fastforest._steps.linking import link
from fastforest._steps.runner import Runner
from fastforest._steps.types import resolve


class FeedReader:
    """`columns` gives the name, position, dtype and categories of each column of `program`.

    `widths` gives the width of each matrix. Types in the program must all be fixed.
    """

    def __init__(
        self,
        program: Program,
        columns: Sequence[tuple[str, int, str, Any]],
        widths: Mapping[str, int],
    ) -> None:
        linked = link(program, resolve(program.type_rules, ()))
        read = [columns[each.column] for each in linked.reads]
        self.names = list(widths)
        starts = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))
        self._places = tuple(starts[name] + position for name, position, _, _ in read)
        self._coders = tuple(
            Numbers(dtype) if known is None else Categories(known, unseen=-1.0, null=None, nan=None)
            for _, _, dtype, known in read
        )
        self.reads_in_place = len(widths) == 1 and all(known is None for *_, known in read)
        self._messages, self._chunk_rows = linked.messages, rows_per_chunk(linked.n_outputs)
        in_place = [r._replace(column=p) for r, p in zip(linked.reads, self._places, strict=True)]
        self._width = sum(widths.values())
        self._runner = Runner(linked._replace(reads=in_place), self._report)

    def try_matrix(self, X: NDArray[Any]) -> NDArray[np.float64] | None:
        """Return the features of a few rows of the one input, or None if `chunks` has to do it."""
        is_plain = X.ndim == 2 and X.shape[1] == self._width and X.dtype.kind == "f"
        return self._runner.run(X, 0, True) if is_plain and len(X) <= self._chunk_rows else None

    def chunks(self, matrices: Sequence[NDArray[Any]]) -> Iterator[NDArray[np.float64]]:
        """Yield the features for the matrices, which are in the order of `names`."""
        n_rows = len(matrices[0])
        if any(len(matrix) != n_rows for matrix in matrices):
            raise ValueError(f"the inputs {self.names} must have the same number of rows")
        for start in range(0, max(n_rows, 1), self._chunk_rows):
            parts = (
                matrices
                if n_rows <= self._chunk_rows
                else [m[start : start + self._chunk_rows] for m in matrices]
            )
            if self.reads_in_place and parts[0].dtype.kind == "f":
                yield self._runner.run(parts[0], start, True)
                continue
            try:
                table = self._read(parts)
            except (TypeError, ValueError):
                # Among text, any other object stands for its `str`.
                table = self._read([_as_text(m) if m.dtype == object else m for m in parts])
            yield self._runner.run(table, start)

    def _read(self, matrices: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        columns = Columns()
        for matrix in matrices:
            columns.add_array(matrix.T)
        return columns.read(self._places, self._coders, 0, len(matrices[0]))

    def _report(self, instruction: int, row: int) -> None:
        raise ValueError(f"{self._messages[instruction]} See row {row}.")


def _as_text(matrix: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.frompyfunc(str, 1, 1)(matrix))
