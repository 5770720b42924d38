"""Finds subclasses whose predictions are no longer those of their trees."""

from collections.abc import Iterable

from fastforest._model.libraries import package_of

SHORTCUT = "__fastforest_shortcut__"
"""Marks the methods that `accelerate` gives a model, whose answers are those of its class."""


def overrides(model: object, method: str, library: str) -> str | None:
    """Return the module that `model` gets `method` from, unless it is `library`'s or sklearn's."""
    own = getattr(model, "__dict__", {})
    if method in own and not hasattr(own[method], SHORTCUT):
        return "outside its class"
    owner = next((base for base in type(model).__mro__ if method in vars(base)), None)
    return None if owner is None or package_of(owner) in (library, "sklearn") else owner.__module__


def refuse_overrides(model: object, methods: Iterable[str], library: str) -> None:
    """Raise a TypeError if `model` gets one of `methods` from neither `library` nor sklearn."""
    for method in methods:
        if origin := overrides(model, method, library):
            raise TypeError(
                f"{type(model).__name__} is not a supported model: it overrides {method} with "
                f"code from {origin}, which fastforest cannot reproduce"
            )
