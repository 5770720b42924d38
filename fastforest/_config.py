"""`show_config`: what a bug report or a benchmark needs to know about this installation."""

import platform

from fastforest._engine import available_isas, default_isa
from fastforest._engine.driver import HAS_OPENMP, openmp_threads
from fastforest._engine.threads import thread_limit
from fastforest._version import __version__

_SOURCES = ("scikit-learn", "lightgbm")


def show_config() -> None:
    """Print the instruction set, OpenMP support, the thread limit and library versions."""
    from importlib import metadata

    facts = {
        "fastforest": __version__,
        "instruction set": f"{default_isa()} (available: {', '.join(available_isas())})",
        "OpenMP": "yes" if HAS_OPENMP else "no",
        "threads": str(thread_limit(openmp_threads())),
        "platform": platform.platform(),
        "python": platform.python_version(),
    }
    for package in ("numpy", *_SOURCES):
        try:
            facts[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            facts[package] = "not installed"
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")
