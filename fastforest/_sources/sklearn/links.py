"""The link of a booster's loss."""

from typing import Any

from fastforest._sources.sklearn import private


def link_of(booster: Any, softmax: str) -> tuple[str, float]:
    """The name and the scale of the link. The two boosters differ in their `softmax`."""
    links = {
        "IdentityLink": ("identity", 1.0),
        "LogLink": ("numpy_exp", 1.0),
        "LogitLink": ("sigmoid", 1.0),
        "HalfLogitLink": ("sigmoid", 2.0),
        "MultinomialLogit": (softmax, 1.0),
    }
    name = private.link_name(booster)
    if name not in links:
        raise ValueError(f"fastforest cannot reproduce the link of this model's loss, {name}")
    return links[name]
