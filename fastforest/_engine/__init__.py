"""Runs a `Forest` on rows of numbers.

kernels/ states each kernel in Python, driver/ is the Cython that owns a call, cpp/ has the loops.
"""

from fastforest._engine.costs import default_settings
from fastforest._engine.driver import Engine, OutputSpec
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
