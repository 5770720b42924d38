"""Runs a `Forest` on rows of numbers."""

from fastforest._engine.costs import default_settings
from fastforest._engine.driver import Engine
from fastforest._engine.finish import OutputSpec
from fastforest._engine.layouts import Layouts, build_layouts
from fastforest._engine.settings import Settings, available_isas, default_isa

__all__ = [
    "Engine",
    "Layouts",
    "OutputSpec",
    "Settings",
    "available_isas",
    "build_layouts",
    "default_isa",
    "default_settings",
]
