"""`fastforest info`: what a model is, and how this machine would run it."""

import argparse
import json
import sys
from typing import Any

from fastforest._cli.files import open_model
from fastforest._cli.messages import counted, listed, printable
from fastforest._engine.settings import NEVER, Settings
from fastforest._engine.tuned import choose_settings
from fastforest._predictor import model_of
from fastforest._runtime import InputFeatures, Model


def run(options: argparse.Namespace) -> int:
    predictor = open_model(options)
    description = predictor.describe()
    if options.json:
        print(json.dumps(description, indent=2, allow_nan=False))
        return 0
    for name, value in _facts(model_of(predictor), description).items():
        line = printable(f"{name + ':':17}{value}")
        print(line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0


def _facts(model: Model, description: dict[str, Any]) -> dict[str, str]:
    inputs, task, engine = InputFeatures.of(model), model.task, model.engine
    trees, tables = description["trees"], description["kernels"]["bytes"]
    facts: dict[str, str] = {"task": task.kind}
    if task.kind == "classification" and task.classes:
        facts["classes"] = "; ".join(listed(classes.tolist()) for classes in task.classes)
    facts["features"] = f"{inputs.n_features:,} ({len(inputs.used):,} used)"
    facts["names"] = listed(inputs.names or ()) or "none, so columns go by position"
    if categorical := [own.name for own in inputs.features if own.kind == "category"]:
        facts["categories in"] = listed(categorical)
    if description["steps"]:
        facts["steps"] = listed([step["name"] for step in description["steps"]])
    if not model.members:
        facts["outputs"] = f"{engine.forest.scoring.n_outputs:,}"
    facts["trees"] = f"{trees['n_trees']:,}"
    if not model.members and (best := engine.forest.scoring.best_iteration):
        facts["best iteration"] = f"{best:,} of {trees['n_iterations']:,}"
    facts["nodes"] = f"{trees['n_nodes']:,} ({trees['n_leaves']:,} leaves)"
    facts["bytes"] = f"{trees['bytes'] + tables:,} in memory ({tables:,} for the kernels' tables)"
    facts["instruction set"] = engine.settings.isa
    facts["kernel"] = _kernels(engine.settings)
    facts["settings"] = "default"
    if engine.settings != choose_settings(engine.forest, engine.layouts, None):
        facts["settings"] = "tuned"
    elif model.tuned is not None:
        facts["settings"] += " (the tuned ones are the same, or are for another machine)"
    return facts


def _kernels(settings: Settings) -> str:
    small, first = settings.small_batch_kernel, settings.sweep_from
    if first in (1, NEVER):
        return f"{'sweep' if first == 1 else small} for every batch"
    return f"{small} up to {counted(first - 1, 'row')}, sweep from {first:,}"
