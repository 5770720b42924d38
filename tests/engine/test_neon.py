"""The NEON kernels, cross-compiled and run under qemu. On Arm, the other tests run them."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fastforest._model import Reading
from support import assert_same_bits
from support.random_forests import random_forest

COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
ENGINE = Path(__file__).parents[2] / "fastforest" / "_engine"


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        stop = pytest.fail if os.environ.get("FASTFOREST_TEST_NEON") else pytest.skip
        stop(f"needs {COMPILER} and {EMULATOR}")
    program = tmp_path_factory.mktemp("neon") / "harness"
    sources = [ENGINE / "simd" / name for name in ("neon.cpp", "portable.cpp", "dispatch.cpp")]
    flags = ["-std=c++17", "-O3", "-ffp-contract=off", "-static", "-DFF_BUILT_NEON", f"-I{ENGINE}"]
    main = Path(__file__).with_name("cross_harness.cpp")
    subprocess.run([COMPILER, *flags, main, *sources, "-o", program], check=True)
    return program


def describe(predictor, X):
    """The arrays that cross_harness.cpp reads, in its order."""
    forest, (_, ranks, sweep, across) = predictor._model.forest, predictor._model.engine.layouts
    numbers = [
        forest.n_columns,
        np.count_nonzero(forest.column_readings == Reading.NUMBER),
        forest.first_categorical,
        forest.column_bits,
        forest.leaf_values.shape[1],
        forest.scoring.n_outputs,
        forest.nodes.dtype == np.uint64,
        forest.inputs.dtype == "float32",
        forest.scoring.dtype == "float32",
        forest.n_trees,
        *X.shape,
    ]
    return [
        *(forest.nodes, forest.node_starts, forest.leaf_starts),
        *(forest.leaf_values, forest.tree_outputs),
        *(forest.category_starts, forest.category_values, forest.category_sets),
        *(forest.category_runs, forest.column_features, X, np.array(numbers, np.int64)),
        *ranks[:3],
        *sweep[:-3],
        np.array([*sweep[-2:], len(sweep.split_tests)], np.int64),
        *across,
        np.array([len(across.planes), len(across.steps)], np.int64),
    ]


@pytest.mark.parametrize("n_rows", [1, 64, 100, 200, 512])
@pytest.mark.parametrize(
    "shape",
    [
        {"n_features": 3, "n_leaves": 256, "n_trees": 3},
        {"n_features": 14, "dtype": "float32", "n_outputs": 3},
        {"n_features": 30, "inputs": {"dtype": "float64"}},
        {"n_features": 90, "n_outputs": 2, "vector_leaves": True},
        {"n_features": 7, "readings": tuple(Reading), "inputs": {"dtype": "float64"}},
    ],
)
def test_neon_kernels_give_the_right_sums(harness, shape, n_rows):
    forest = random_forest(**{"n_trees": 70, **shape})
    X, n_outputs = forest.rows(n_rows), forest.scoring.n_outputs
    arrays = describe(forest.predictor(), X)
    message = b"".join(array.nbytes.to_bytes(8, "little") + array.tobytes() for array in arrays)
    run = subprocess.run(
        [EMULATOR, harness, "neon"], input=message, capture_output=True, check=True
    )
    by_kernel = np.frombuffer(run.stdout, forest.scoring.dtype).reshape(3, -1)
    for kernel, sums in zip(["walk", "sweep", "across"], by_kernel, strict=True):
        by_row = (
            sums.reshape(-1, n_outputs)
            if "vector_leaves" in shape
            else sums.reshape(n_outputs, -1).T
        )
        assert_same_bits(by_row[:n_rows], forest.predict(X).reshape(n_rows, -1), kernel)
