"""The Cython that owns a call: it binds arrays, cuts rows into blocks and runs the threads."""

from fastforest._engine.driver.engine import (
    CONSTANTS,
    HAS_OPENMP,
    ISAS,
    BoundKernel,
    Engine,
    openmp_threads,
)
from fastforest._engine.driver.finish import OutputSpec
from fastforest._engine.forks import start_openmp

__all__ = [
    "CONSTANTS",
    "HAS_OPENMP",
    "ISAS",
    "BoundKernel",
    "Engine",
    "OutputSpec",
    "openmp_threads",
]

start_openmp(openmp_threads)
