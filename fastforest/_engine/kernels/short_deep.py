"""The deep kernel for a short block, whose rows repay only a smaller top."""

from fastforest._engine.kernels import deep
from fastforest._engine.kernels.kernel import SHORT_SWEEP, Kernel

_MOST_EXITS = 96

KERNEL: Kernel = deep.KERNEL._replace(
    name="short_deep",
    routes=(SHORT_SWEEP,),
    build=lambda trees: deep.build_with_exits(trees, _MOST_EXITS),
)
