"""Shared by the differential tests: every way to run a model, and exact comparisons."""

import copy
import dataclasses
from pathlib import Path

import numpy as np
import pytest

from fastforest._engine import available_isas
from fastforest._engine.kernels.kernel import SHORT_SWEEP
from fastforest._engine.settings import NEVER

# For skl2onnx, which would otherwise write opsets too new for the oldest onnxruntime.
OPSETS = {"": 18, "ai.onnx.ml": 3}
SHARED_MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"


def shared_model(name):
    """The path of another project's model file; skips the test where those are absent."""
    if not SHARED_MODELS.is_dir():
        pytest.skip("the folder of public model files is absent")
    return SHARED_MODELS / name


def import_skl2onnx():
    """Skips the test where skl2onnx has not caught up with the installed scikit-learn."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def import_imblearn(module):
    """Skips the test where imbalanced-learn has not caught up with the installed scikit-learn."""
    return pytest.importorskip(f"imblearn.{module}", exc_type=ImportError)


def with_settings(predictor, **changes):
    """A copy of `predictor` with some engine settings changed."""
    changed = copy.copy(predictor)
    changed._model.use_settings(dataclasses.replace(predictor._model.engine.settings, **changes))
    return changed


def tables_by_kernel(predictor):
    """The tables of each kernel that takes some of the trees."""
    routes = predictor._model.engine.layouts.routes.values()
    return {stage.kernel.name: stage.tables for route in routes for stage in route.stages}


def every_variant(predictor):
    """Yield (name, copy of `predictor`) for each instruction set, kernel and use of threads."""
    yield "default", predictor
    if "avx512" in available_isas() and "across" in predictor._model.engine.layouts.routes:
        across = {"small_batch_kernel": "across", "sweep_from": NEVER}
        yield "no VBMI", with_settings(predictor, isa="avx512", may_use_vbmi=False, **across)
    layouts = predictor._model.engine.layouts
    for isa in available_isas():
        for kernel in (name for name in layouts.routes if layouts.has(name, isa)):
            if kernel == SHORT_SWEEP and not layouts.has("sweep", isa):
                continue
            for split in ("one thread", "by rows", "by trees"):
                variant = with_settings(
                    predictor,
                    isa=isa,
                    small_batch_kernel="across" if kernel == "across" else "walk",
                    sweep_from=1 if kernel in ("sweep", SHORT_SWEEP) else NEVER,
                    long_sweep_from=NEVER if kernel == SHORT_SWEEP else 1,
                    parallel_rows_from=1 if split == "by rows" else NEVER,
                    split_sweeps_from=1,
                    parallel_trees_from=1 if split == "by trees" else NEVER,
                )
                yield f"{isa}, {kernel}, {split}", variant


def assert_same_bits(got, expected, name=""):
    """Equal in shape, dtype and every bit, except that any NaN equals any other."""
    np.testing.assert_array_equal(got, expected, err_msg=name, strict=True)
    if got.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        assert (np.signbit(got) == np.signbit(expected))[numbers].all(), f"sign of zero: {name}"


def assert_every_variant_gives(predictor, X, expected, method="predict", **arguments):
    for name, variant in every_variant(predictor):
        assert_same_bits(getattr(variant, method)(X, **arguments), expected, name)


def edge_values(thresholds, dtype):
    """Each threshold as `dtype`, and one ulp to either side."""
    with np.errstate(over="ignore"):
        on = np.asarray(thresholds).astype(dtype)
        return np.concatenate([on, np.nextafter(on, -np.inf), np.nextafter(on, np.inf)])
