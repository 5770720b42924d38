"""Settings that tuning found, and whether they apply on this machine."""

import dataclasses
from typing import Any

from fastforest._engine.costs import default_settings
from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import Settings, default_isa
from fastforest._forest import Forest

Tuned = dict[str, Any]
"""Plain JSON data, which is pickled and saved with the model."""


def choose_settings(forest: Forest, layouts: Layouts, tuned: Tuned | None) -> Settings:
    """The default settings, with the tuned ones on top."""
    settings = default_settings(forest, layouts, default_isa())
    return settings if tuned is None else dataclasses.replace(settings, **tuned["settings"])
