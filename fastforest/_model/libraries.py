"""Recognises the objects of other libraries without importing those."""

import sys


def package_of(kind: type) -> str:
    """Return the name of the package that defines a type."""
    return kind.__module__.partition(".")[0]


def is_a(value: object, module: str, name: str) -> bool:
    """Say whether `value` is a `module.name`, which it cannot be if that was never imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def assumes_finite() -> bool:
    """Say whether scikit-learn is set to refuse no NaN or infinity."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return get_config is not None and bool(get_config()["assume_finite"])
