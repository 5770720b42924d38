"""What the search tries next, given the best settings so far.

A threshold moves only as far as a timed batch size needs, so that other sizes keep their defaults.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fastforest._engine.tuned import Params

# The sweep's blocks, and calls that are split by trees, have at most this many rows.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Moves:
    """Each move yields changes to one aspect of `best`."""

    default: Params
    sizes: list[int]
    kernels: tuple[str, ...]
    n_threads: int
    sweep_ends_in_walk: bool
    """The trees are deep, so the walk's settings count under the sweep too."""

    def in_order(self) -> list[Callable[[Params], Iterator[Params]]]:
        """Return the moves, those that usually matter most first, in case time runs out."""
        return [self._kernel, self._split, self._threads, self._rows, self._trees]

    def _kernel(self, best: Params) -> Iterator[Params]:
        thresholds = [best["sweep_from"]]
        current_first = sorted(self.kernels, key=lambda name: name != best["kernel"])
        for size in self.sizes if "sweep" in self.kernels else ():
            if not self._sweeps(best, size):
                thresholds.append(self._block_rows(best, size))
            elif size < _BLOCK_ROWS:
                thresholds.append(self._above("sweep_from", size))
            else:
                thresholds.append(None)
        for threshold in thresholds:
            moved = best | {"sweep_from": threshold}
            if all(self._sweeps(moved, size) for size in self.sizes):
                yield moved
            else:
                yield from (moved | {"kernel": name} for name in current_first if name != "sweep")

    def _split(self, best: Params) -> Iterator[Params]:
        rows_from, trees_from = best["parallel_rows_from"], best["parallel_trees_from"]
        for size in self.sizes if self.n_threads > 1 else ():
            not_by_rows = {}
            if _reaches(size, rows_from):
                not_by_rows["parallel_rows_from"] = self._above("parallel_rows_from", size)
                yield not_by_rows
            elif size > 1:
                yield {"parallel_rows_from": size}
            if size <= _BLOCK_ROWS:
                is_by_trees = _reaches(size, trees_from)
                other = self._above("parallel_trees_from", size) if is_by_trees else size
                yield not_by_rows | {"parallel_trees_from": other}

    def _threads(self, best: Params) -> Iterator[Params]:
        thresholds = best["parallel_rows_from"], best["parallel_trees_from"]
        if any(_reaches(self.sizes[-1], threshold) for threshold in thresholds):
            yield {"threads": None}
            yield from ({"threads": n} for n in (self.n_threads // 2, self.n_threads // 4) if n > 1)

    def _rows(self, best: Params) -> Iterator[Params]:
        largest = max(self._walked_sizes(best), default=0)
        for rows in (64, 256, 1024, 4096, 16384, 65536):
            # Blocks that both hold the whole batch are the same.
            if min(rows, largest) != min(best["rows_per_block"], largest):
                yield {"rows_per_block": rows}
            if rows >= largest:
                break

    def _trees(self, best: Params) -> Iterator[Params]:
        if max(self._walked_sizes(best), default=0) > 1:
            yield from ({"trees_per_block": trees} for trees in (1, 4, 16, 64))

    def _above(self, name: str, size: int) -> int | None:
        """Return the value of a threshold that `size` does not reach, nearest its default."""
        default: int | None = self.default[name]
        return size + 1 if _reaches(size, default) else default

    def _walked_sizes(self, best: Params) -> list[int]:
        return [
            size
            for size in self.sizes
            if (self.sweep_ends_in_walk if self._sweeps(best, size) else best["kernel"] == "walk")
        ]

    def _sweeps(self, params: Params, size: int) -> bool:
        return _reaches(self._block_rows(params, size), params["sweep_from"])

    def _block_rows(self, params: Params, size: int) -> int:
        """Return about the fewest rows in a block, by which the kernel is chosen."""
        if _reaches(size, params["parallel_rows_from"]):
            size //= min(self.n_threads, params["threads"] or self.n_threads)
        return max(1, min(size, _BLOCK_ROWS // 2))


def _reaches(size: int, threshold: int | None) -> bool:
    return threshold is not None and size >= threshold
