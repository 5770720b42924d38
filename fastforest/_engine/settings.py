"""The choices that change a prediction's speed and never its answer."""

import os

from fastforest._engine.driver import ISAS
from fastforest._engine.kernels.kernel import SHORT_SWEEP
from fastforest._engine.layouts import Layouts
from fastforest._model.immutable import Value

NEVER = 2**62
"""A number of rows that no call reaches."""


def available_isas() -> tuple[str, ...]:
    """Return the instruction sets that both this build and this CPU have, fastest first."""
    return tuple(name for name, isa in ISAS.items() if isa)


def default_isa() -> str:
    """Return the instruction set that `FASTFOREST_ISA` names, or else the fastest."""
    available = available_isas()
    wanted = os.environ.get("FASTFOREST_ISA", "").strip().lower() or available[0]
    if wanted not in available:
        problem = "this CPU or build lacks" if wanted in ISAS else "is no known instruction set"
        raise ValueError(
            f"FASTFOREST_ISA is {wanted!r}, which {problem}; choose from {', '.join(available)}"
        )
    return wanted


class Settings(Value, kw_only=True):
    """Which kernel runs, on how many rows at a time and on how many threads."""

    isa: str
    small_batch_kernel: str
    sweep_from: int
    """Blocks of at least this many rows take the sweep, the rest `small_batch_kernel`."""
    rows_per_block: int
    """For the walk. The sweep takes 512 rows at a time."""
    trees_per_block: int
    """How many trees the walk takes through a block at once; more when rows are few."""
    threads: int | None
    """A limit on top of `n_jobs`."""
    parallel_rows_from: int
    parallel_trees_from: int
    """Calls of this many rows, up to 512, are split by trees unless they are split by rows."""
    rows_per_chunk: int
    """About 100 ms of work for one thread, after which Python regains control."""
    split_sweeps_from: int = 1
    """A shorter sweep is not split by rows, since each part would repeat most of the work."""
    long_sweep_from: int = 1
    """A shorter block that is due for the sweep takes the short sweep, if there is one."""
    may_use_vbmi: bool = True
    """Without it, AVX-512 takes the path of Skylake, which every AVX-512 CPU can then test."""

    @property
    def large_batch_kernel(self) -> str:
        return "sweep" if self.sweep_from < NEVER else self.small_batch_kernel

    def routes(self, layouts: Layouts) -> tuple[str, str, str]:
        """Return the routes of small blocks, of short sweeps and of large blocks."""
        large = self.large_batch_kernel
        short = SHORT_SWEEP if layouts.has(SHORT_SWEEP, self.isa) else large
        return self.small_batch_kernel, short, large

    def check_fits(self, layouts: Layouts) -> None:
        """Raise a ValueError unless these settings can run on this CPU with these layouts."""
        for name, highest in (
            ("sweep_from", NEVER),
            ("rows_per_block", 2**20),
            ("trees_per_block", 512),
            ("threads", 2**16),
            ("parallel_rows_from", NEVER),
            ("parallel_trees_from", NEVER),
            ("rows_per_chunk", 2**40),
        ):
            value = getattr(self, name)
            if not (name == "threads" and value is None) and not (
                type(value) is int and 1 <= value <= highest
            ):
                raise ValueError(f"{name} must be an integer from 1 to {highest}, not {value!r}")
        if self.isa not in available_isas():
            raise ValueError(f"this CPU or build lacks the instruction set {self.isa!r}")
        for kernel in self.routes(layouts):
            if not layouts.has(kernel, self.isa):
                raise ValueError(f"the {kernel} kernel cannot run this model on {self.isa}")
