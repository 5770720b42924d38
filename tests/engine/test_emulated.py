"""The NEON kernels, cross-compiled and run under qemu. `make test-avx512` emulates AVX-512."""

import itertools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fastforest._engine import build_layouts
from fastforest._engine.kernels import walk
from fastforest._engine.kernels.registry import import_kernels
from fastforest._model import Reading
from support import assert_same_bits
from support.random_forests import random_forest, with_large_sets

CPP = Path(__file__).parents[2] / "fastforest" / "_engine" / "cpp"
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        pytest.skip("needs the tools to emulate neon")
    folder = tmp_path_factory.mktemp("neon")
    names = [kernel.name for kernel in import_kernels()]
    (folder / "built.hpp").write_text(f"#define FF_KERNELS(X) X({') X('.join(names)})\n")
    sources = [CPP / "entries.cpp", *CPP.glob("shared/*.cpp")]
    sources += [CPP / "kernels" / f"{name}.cpp" for name in names]
    sources.append(Path(__file__).with_name("cross_harness.cpp"))
    flags = ["-std=c++17", "-O1", "-ffp-contract=off", "-static", "-DFF_ISA=neon"]
    command = [COMPILER, *flags, f"-I{CPP}", f"-I{folder}", *sources, "-o", folder / "harness"]
    subprocess.run(command, check=True)
    return [EMULATOR, folder / "harness"]


def fields_of(tables):
    if not isinstance(tables, tuple):
        return [tables]
    return [field for part in tables for field in fields_of(part)]


def describe_tables(tables):
    fields = fields_of(tables)
    is_array = [isinstance(field, np.ndarray) for field in fields]
    words = [0 if flag else field or 0 for field, flag in zip(fields, is_array, strict=True)]
    arrays = itertools.compress(fields, is_array)
    return [np.array(words, np.int64), np.array(is_array, np.int64), *arrays]


def describe(forest, X):
    """The arrays that cross_harness.cpp reads first, in its order."""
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
    ]


@pytest.mark.parametrize("n_rows", [1, 64, 100, 200, 512])
@pytest.mark.parametrize(
    "shape",
    [
        {"n_features": 3, "n_leaves": 256, "n_trees": 3},
        {"n_features": 9, "n_leaves": 60, "max_depth": 6, "n_trees": 9, "is_even": True},
        {"n_features": 9, "n_leaves": 510, "max_depth": 9, "n_trees": 9},
        {"n_features": 2, "n_leaves": 256, "n_trees": 2, "readings": tuple(Reading)},
        {"n_features": 5, "is_even": True},
        {"n_features": 14, "dtype": "float32", "n_outputs": 3},
        {"n_features": 30, "inputs": {"dtype": "float64"}},
        {"n_features": 90, "n_outputs": 2, "vector_leaves": True},
        {"n_features": 2, "n_leaves": 30, "readings": (Reading.CATEGORY,)},
        {"n_features": 1, "n_leaves": 50, "readings": (Reading.CATEGORY,)},
        {"n_features": 7, "readings": tuple(Reading), "inputs": {"dtype": "float64"}},
    ],
)
def test_emulated_kernels_give_the_right_sums(harness, shape, n_rows):
    forest = random_forest(**{"n_trees": 70, **shape})
    if shape.get("readings") == (Reading.CATEGORY,):
        forest = with_large_sets(forest)
    X, n_outputs = forest.rows(n_rows), forest.scoring.n_outputs
    packed = forest.predictor()._model.forest
    arrays, names = describe(packed, X), []
    for kernel in import_kernels():
        route = build_layouts(packed, [kernel, walk.KERNEL]).routes.get(kernel.routes[0])
        if route and [stage.kernel for stage in route.stages] == [kernel]:
            names.append(kernel.name)
            arrays += describe_tables(route.stages[0].tables)
    assert {
        "walk",
        "deep",
        "short_deep",
        {6: "complete", 9: "fixed"}.get(shape.get("max_depth"), "across"),
    } <= set(names)
    message = b"".join(array.nbytes.to_bytes(8, "little") + array.tobytes() for array in arrays)
    run = subprocess.run([*harness, *names], input=message, capture_output=True, check=True)
    by_kernel = np.frombuffer(run.stdout, forest.scoring.dtype).reshape(len(names), -1)
    for kernel, sums in zip(names, by_kernel, strict=True):
        by_row = (
            sums.reshape(-1, n_outputs)
            if "vector_leaves" in shape
            else sums.reshape(n_outputs, -1).T
        )
        assert_same_bits(by_row[:n_rows], forest.predict(X).reshape(n_rows, -1), kernel)
