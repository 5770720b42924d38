"""`fastforest info`: what a model is, and how this machine would run it."""

import argparse
import sys

from fastforest._cli.files import open_model
from fastforest._cli.messages import counted, listed, printable
from fastforest._engine.settings import NEVER, Settings
from fastforest._engine.tuned import choose_settings
from fastforest._predictor import Predictor, model_of


def run(options: argparse.Namespace) -> int:
    for name, value in _facts(open_model(options)).items():
        line = printable(f"{name + ':':17}{value}")
        print(line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0


def _facts(predictor: Predictor) -> dict[str, str]:
    forest, engine = model_of(predictor).forest, model_of(predictor).engine
    rules, task = model_of(predictor).schema, model_of(predictor).task
    facts: dict[str, str] = {"task": task.kind}
    if task.kind == "classification" and task.classes:
        facts["classes"] = "; ".join(listed(classes.tolist()) for classes in task.classes)
    facts["features"] = f"{rules.n_features:,} ({len(forest.used_features):,} used)"
    facts["names"] = listed(rules.feature_names or ()) or "none, so columns go by position"
    facts["outputs"] = f"{forest.scoring.n_outputs:,}"
    facts["trees"] = f"{forest.n_trees:,}"
    if forest.scoring.best_iteration:
        facts["best iteration"] = f"{forest.scoring.best_iteration:,} of {forest.n_iterations:,}"
    facts["nodes"] = f"{len(forest.nodes):,} ({len(forest.leaf_ids):,} leaves)"
    tables = engine.layouts.nbytes
    facts["bytes"] = f"{forest.nbytes + tables:,} in memory ({tables:,} for the kernels' tables)"
    facts["instruction set"] = engine.settings.isa
    facts["kernel"] = _kernels(engine.settings)
    facts["settings"] = "default"
    if engine.settings != choose_settings(forest, engine.layouts, None):
        facts["settings"] = "tuned"
    elif model_of(predictor).tuned is not None:
        facts["settings"] += " (the tuned ones are the same, or are for another machine)"
    return facts


def _kernels(settings: Settings) -> str:
    small, first = settings.small_batch_kernel, settings.sweep_from
    if first in (1, NEVER):
        return f"{'sweep' if first == 1 else small} for every batch"
    return f"{small} up to {counted(first - 1, 'row')}, sweep from {first:,}"
