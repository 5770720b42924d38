"""`show_config`: what a bug report or a benchmark needs to know about this installation."""

import platform

from fastforest._engine import available_isas, default_isa
from fastforest._engine.driver import HAS_OPENMP, openmp_threads
from fastforest._engine.threads import thread_limit
from fastforest._version import __version__

_SOURCES = ("scikit-learn", "lightgbm", "xgboost", "catboost", "onnx", "onnxruntime")
# Some are also published under a name with a suffix.
_BUILDS = {"xgboost": ("cpu", "cu12", "cu13"), "onnxruntime": ("gpu",)}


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
        builds = (package, *(f"{package}-{build}" for build in _BUILDS.get(package, ())))
        found = (match.version for name in builds for match in metadata.distributions(name=name))
        facts[package] = next(found, "not installed")
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")
