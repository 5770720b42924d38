"""Finds subclasses whose predictions are no longer those of their trees."""

from collections.abc import Iterable


def package_of(owner: type) -> str:
    return owner.__module__.partition(".")[0]


def refuse_overrides(model: object, methods: Iterable[str], library: str) -> None:
    """Raise a TypeError if `model` gets one of `methods` from neither `library` nor sklearn."""
    for method in methods:
        owner = next((base for base in type(model).__mro__ if method in vars(base)), None)
        patched = method in getattr(model, "__dict__", ())
        if patched or (owner is not None and package_of(owner) not in (library, "sklearn")):
            raise TypeError(
                f"{type(model).__name__} is not a supported model: it overrides {method} with "
                "code that fastforest cannot reproduce"
            )
