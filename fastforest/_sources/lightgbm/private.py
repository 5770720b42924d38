"""Everything that is read from LightGBM's private members."""

import functools
from typing import Any


@functools.cache
def parameter_names() -> frozenset[str]:
    """Return the names of all LightGBM's parameters, with their aliases."""
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases._get_all_param_aliases()
    return frozenset(aliases).union(*aliases.values())


def was_read_from_text(booster: Any) -> bool:
    """Say whether a booster came from a model text, as it does by default after training too."""
    return bool(booster._get_loaded_param())
