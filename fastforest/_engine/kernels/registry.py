"""The kernels that find leaves in dense rows."""

from fastforest._engine.kernels import (
    across,
    complete,
    deep,
    direct,
    fixed,
    indicators,
    sweep,
    symmetric,
    treelets,
    walk,
)

KERNELS = (
    symmetric.KERNEL,
    across.KERNEL,
    treelets.KERNEL,
    complete.KERNEL,
    fixed.KERNEL,
    sweep.KERNEL,
    deep.KERNEL,
    direct.KERNEL,
    indicators.KERNEL,
    walk.KERNEL,
)
"""On each route, a tree goes to the first of these that takes it."""
