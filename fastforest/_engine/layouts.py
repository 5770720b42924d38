"""Gives each run of a forest's trees to a kernel, and builds the kernels' tables."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import ISAS
from fastforest._engine.kernels import direct, walk
from fastforest._engine.kernels.kernel import ROUTES, ROWS, SHORT_SWEEP, Kernel, Times
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest

if TYPE_CHECKING:
    from fastforest._engine.lookups import LookupTables


class Stage(NamedTuple):
    """A kernel, with its tables for the trees that it takes."""

    kernel: Kernel
    tables: Any
    times: dict[str, NDArray[np.float32]]
    """For each instruction set here that has the kernel, the corners of its time by batch size."""


class Route(NamedTuple):
    """A way through all the trees, in their order."""

    stages: tuple[Stage, ...]
    runs: NDArray[np.int32]
    """For each run of consecutive trees, its stage and the tree before which it stops."""

    @property
    def block_rows(self) -> int | None:
        """None if the kernels take any number of rows at a time."""
        return min(filter(None, (stage.kernel.block_rows for stage in self.stages)), default=None)

    def times(self, isa: str) -> Times:
        """Return the estimated time for each batch size."""
        times: Times = np.sum([np.interp(ROWS, *stage.times[isa]) for stage in self.stages], 0)
        return times


class Layouts(NamedTuple):
    """A forest's routes, by name."""

    routes: dict[str, Route]
    lookups: "LookupTables | None" = None

    def kernels(self, isa: str) -> tuple[str, ...]:
        """Return the public routes that can run with instruction set `isa`."""
        return tuple(name for name in ROUTES if self.has(name, isa))

    def has(self, route: str, isa: str) -> bool:
        """Return whether a route is here, and can run with instruction set `isa`."""
        return route in self.routes and all(isa in each.times for each in self.routes[route].stages)

    def tree_counts(self, route: str) -> dict[str, int]:
        """Return how many trees each kernel takes on a route."""
        stages, runs = self.routes[route]
        counts = np.bincount(runs[:, 0], np.diff(runs[:, 1], prepend=0), len(stages))
        return {stage.kernel.name: int(n) for stage, n in zip(stages, counts, strict=True)}

    def has_own_blocks(self, route: str) -> bool:
        """Return whether a route's kernels fix their blocks, whatever `rows_per_block` says."""
        return route not in self.routes or self.routes[route].block_rows is not None

    @property
    def nbytes(self) -> int:
        tables = tuple(stage.tables for route in self.routes.values() for stage in route.stages)
        return sum({id(array): array.nbytes for array in _arrays(tables)}.values())


def build_layouts(forest: Forest, kernels: Sequence[Kernel] | None = None) -> Layouts:
    """Build every route that is more than the walk under another name."""
    if kernels is None:
        # Importing them all takes longer than a first answer by the walk.
        from fastforest._engine.kernels.registry import import_kernels

        kernels = import_kernels(np.diff(forest.leaf_starts))

    # Routes that give a kernel the same trees share the work and the tables.
    @functools.cache
    def trees_of(flags: bytes) -> Trees:
        return Trees(forest, np.frombuffer(flags, bool))

    @functools.cache
    def stage_of(kernel: Kernel, trees: Trees) -> Stage | None:
        if (tables := kernel.build(trees)) is None:
            return None
        isas = [name for name, isa in ISAS.items() if isa and kernel.name in isa.kernels]
        times = {isa: corners_of(kernel.cost(trees, tables, isa)) for isa in isas}
        return Stage(kernel, tables, times)

    routes, kernels = {}, kernels if forest.n_trees else [walk.KERNEL]
    for name in (*ROUTES, SHORT_SWEEP):
        on_route = [kernel for kernel in kernels if name in kernel.routes]
        route = _share_out(forest.n_trees, on_route, trees_of, stage_of)
        if name == "walk" or route.stages[0].kernel not in (walk.KERNEL, direct.KERNEL):
            routes[name] = route
    if forest.lookups is None:
        return Layouts(routes)
    from fastforest._engine.lookups import build_lookup_tables

    return Layouts(routes, build_lookup_tables(forest, forest.lookups))


def corners_of(times: Times) -> NDArray[np.float32]:
    """Return the rows and times at which a line bends. Whole, it would outweigh a small forest."""
    bends = np.ones(len(times), bool)
    bends[1:-1] = np.abs(np.diff(times, 2)) > 1e-9 * times[1:-1]
    return np.array([ROWS[bends], times[bends]], np.float32)


def _share_out(
    n_trees: int,
    kernels: Sequence[Kernel],
    trees_of: Callable[[bytes], Trees],
    stage_of: Callable[[Kernel, Trees], Stage | None],
) -> Route:
    stages: list[Stage] = []
    owners = np.full(n_trees, -1)
    for kernel in kernels:
        left = trees_of((owners < 0).tobytes())
        if stages and not left.count:
            break
        taken = trees_of((kernel.takes(left) & left.chosen).tobytes())
        if (taken.count or not n_trees) and (stage := stage_of(kernel, taken)):
            owners[taken.chosen] = len(stages)
            stages.append(stage)
    lasts = np.flatnonzero(np.diff(owners, append=-1))
    return Route(tuple(stages), np.column_stack([owners[lasts], lasts + 1]).astype(np.int32))


def _arrays(tables: Any) -> Iterator[NDArray[Any]]:
    if isinstance(tables, np.ndarray):
        yield tables
    elif isinstance(tables, tuple):
        for field in tables:
            yield from _arrays(field)
