"""Settings under their public names, and whether tuned ones apply on this machine.

The public names are kept for ever, in `tune` and in saved models. Only this file relates them to
the fields of `Settings`.
"""

import dataclasses
import functools
import itertools
import os
import platform
import reprlib
from collections.abc import Mapping
from typing import Any

from fastforest._cores import available_cores
from fastforest._engine.costs import default_settings
from fastforest._engine.kernels.kernel import ROUTES
from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import NEVER, Settings, default_isa
from fastforest._model import Forest

Params = dict[str, Any]
"""Settings by their public names."""
Tuned = dict[str, Any]
"""Plain JSON data, pickled and saved with the model: {"machine": ..., "settings": Params}."""

_THRESHOLDS = ("sweep_from", "parallel_rows_from", "parallel_trees_from")
_LARGEST = {
    "sweep_from": NEVER,
    "rows_per_block": 2**20,
    "trees_per_block": 512,
    "threads": 2**16,
    "parallel_rows_from": NEVER,
    "parallel_trees_from": NEVER,
}
NAMES = ("kernel", *_LARGEST)

# A virtual machine may give every generation one name, so the numbers count too. Arm has no name.
_CPU_FIELDS = ("model name", "cpu family", "model", "CPU implementer", "CPU part")


def check_param(name: object, value: object) -> None:
    """Raise a ValueError unless this is a setting, with a value that it can have."""
    if name not in NAMES:
        raise ValueError(f"unknown setting {reprlib.repr(name)}; choose from {', '.join(NAMES)}")
    if name == "kernel":
        is_valid = isinstance(value, str) and value in ROUTES
        wanted = f"one of {', '.join(map(repr, ROUTES))}"
    else:
        largest, takes_none = _LARGEST[str(name)], name in (*_THRESHOLDS, "threads")
        is_valid = takes_none if value is None else type(value) is int and 1 <= value <= largest
        wanted = "a positive integer" if largest == NEVER else f"an integer from 1 to {largest}"
        wanted += " or None" if takes_none else ""
    if not is_valid:
        raise ValueError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def with_params(settings: Settings, params: Mapping[str, Any]) -> Settings:
    """Return `settings` changed by `params`. A kernel with no `sweep_from` takes every call."""
    for name, value in params.items():
        check_param(name, value)
    changes: dict[str, Any] = {
        name: NEVER if value is None and name in _THRESHOLDS else value
        for name, value in params.items()
    }
    kernel = changes.pop("kernel", None)
    if kernel == "sweep":
        changes["sweep_from"] = 1
    elif kernel is not None:
        changes = {"small_batch_kernel": kernel, "sweep_from": NEVER} | changes
    return dataclasses.replace(settings, **changes)


def params_of(settings: Settings) -> Params:
    """Return every public setting, such that `with_params` gives the same behaviour back."""
    kernel = "sweep" if settings.sweep_from == 1 else settings.small_batch_kernel
    values = {name: getattr(settings, name) for name in _LARGEST}
    return {"kernel": kernel} | {name: None if n == NEVER else n for name, n in values.items()}


def make_tuned(params: Params, isa: str) -> Tuned:
    """Return what to keep of settings that were found on this machine."""
    return {"machine": _machine(isa), "settings": dict(params)}


def choose_settings(forest: Forest, layouts: Layouts, tuned: Tuned | None) -> Settings:
    """Return the tuned settings if they are sound and are for such a machine, else the defaults."""
    defaults = default_settings(forest, layouts, default_isa())
    if tuned is None:
        return defaults
    try:
        return _read_tuned(tuned, defaults, layouts)
    except ValueError as reason:
        import logging

        # Not a warning: the answers are the same, and every worker of a cluster would repeat it.
        logging.getLogger("fastforest").info("Tuned settings are set aside: %s", reason)
        return defaults


def _read_tuned(tuned: object, defaults: Settings, layouts: Layouts) -> Settings:
    if not (
        isinstance(tuned, dict)
        and tuned.keys() == {"machine", "settings"}
        and all(isinstance(part, dict) for part in tuned.values())
    ):
        raise ValueError("they are damaged, or come from another release")
    there, here = tuned["machine"], _machine(defaults.isa)
    for fact, value in here.items():
        if there.get(fact) != value:
            raise ValueError(f"they need {fact} {reprlib.repr(there.get(fact))}, not {value!r}")
    settings = with_params(defaults, tuned["settings"])
    settings.check_fits(layouts)
    return settings


def _machine(isa: str) -> dict[str, Any]:
    return {"isa": isa, "cpu": _cpu_model(), "cores": available_cores()}


@functools.cache
def _cpu_model(path: str = "/proc/cpuinfo") -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            first_core = [line.partition(":") for line in itertools.takewhile(str.strip, file)]
    except OSError:
        first_core = []
    facts = {name.strip(): value.strip() for name, _, value in first_core}
    model = " ".join(facts[name] for name in _CPU_FIELDS if name in facts)
    return model or os.environ.get("PROCESSOR_IDENTIFIER") or platform.machine()
