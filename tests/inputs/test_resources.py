"""Memory, 64-bit indices and imports."""

import gc
import os
import subprocess
import sys
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import fastforest
from fastforest._inputs import Reader
from support import assert_same_bits, towns

N_ROWS = 10_000_000


def tall(dtype):
    return np.broadcast_to(np.arange(4).astype(dtype), (N_ROWS, 4))


def tall_frame():
    columns = {0: tall("f8")[:, 0], 1: tall("i8")[:, 1], 2: tall("?")[:, 2], 3: tall("f4")[:, 3]}
    return pd.DataFrame(columns, copy=False)


def tall_csc():
    rows = np.arange(N_ROWS, dtype=np.int32)
    return sparse.csc_array((np.ones(N_ROWS, "f4"), rows, [0, 0, N_ROWS, N_ROWS, N_ROWS]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: tall("i8"),
        lambda: tall(">f8"),
        tall_frame,
        lambda: pl.DataFrame(dict.fromkeys("abcd", pl.Series(np.ones(N_ROWS, "i1")))),
        lambda: pa.table(dict.fromkeys("abcd", pa.array(np.ones(N_ROWS, "i1")))),
        tall_csc,
        lambda: tall_csc().tocsr(),
    ],
    ids=["integers", "swapped", "pandas", "polars", "pyarrow", "csc", "csr"],
)
def test_memory_is_bounded(pair_type, make):
    pair = pair_type(DecisionTreeRegressor().fit(np.eye(4), np.arange(4)))
    X, out = make(), np.empty(N_ROWS)
    tracemalloc.start()
    try:
        pair.predict(X, out=out)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 32e6
    assert_same_bits(out[-2:], pair.predict(X[-2:]))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float_columns_are_read_in_place(fitted, convert):
    arrays = {name: np.ones(9000, dtype) for name, dtype in zip("abcd", "fdfd", strict=True)}
    X = convert(arrays)
    rows = Reader(fitted("forest").predictor._model.schema, np.arange(4, dtype=np.int32)).read(X)
    for name, column in zip(arrays, rows.table(0, 9000), strict=True):
        assert np.shares_memory(column, X[name].to_numpy())


def test_more_than_two_billion_sparse_cells(pair_type):
    width, n_rows = 2**15, 2**16 + 2
    train = np.zeros((2, width), "f4")
    train[1, -1] = 1
    pair = pair_type(DecisionTreeRegressor().fit(train, [0, 1]))
    X = sparse.csr_array(([1.0], ([n_rows - 1], [width - 1])), shape=(n_rows, width))
    for form in (X, X.tocsc()):
        assert pair.predict(form).nonzero()[0].tolist() == [n_rows - 1]


def test_more_than_two_billion_cells(pair_type):
    train = np.zeros((40, 2**11))
    train[20:, -1] = 1
    pair = pair_type.fit("lightgbm", train, train[:, -1])
    values = np.zeros(2**20 + 2**11)
    values[-1] = 1
    X = np.lib.stride_tricks.sliding_window_view(values, 2**11)
    assert X.size > 2**31
    assert_same_bits(pair.predict(X), pair.expected(X[-2:]).repeat([len(X) - 1, 1]))


@pytest.mark.skipif(os.name != "posix", reason="needs files with holes")
@pytest.mark.parametrize("order", "CF")
def test_cells_more_than_two_billion_apart(pair_type, tmp_path, order):
    side = 2**16
    X = np.memmap(tmp_path / "hole", "f4", "w+", shape=(side, side), order=order)
    corners = X[:: side - 1, :: side - 1]
    corners[...] = [[0, 1], [2, 3]]
    pair_type(DecisionTreeRegressor().fit([[0, 1], [2, 1], [2, 3]], [0, 1, 2])).check(corners)


def test_no_library_is_imported_to_recognise_input(fitted, tmp_path):
    fitted("lightgbm").model.save_model(tmp_path / "model.txt")
    script = """
import sys, fastforest
predictor = fastforest.load("model.txt")
predictor.predict([[1, 2, 3, 4]])
predictor.predict(((1, 2, 3, 4),))
assert not {"pandas", "polars", "pyarrow", "scipy", "sklearn"} & set(sys.modules)
"""
    path = str(Path(fastforest.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_the_labels_of_a_category_column_are_not_kept(pair_type):
    pair = pair_type(towns.fitted("lightgbm"))
    frame = towns.make_frame(1)[:1]
    for name in ("Oslo", "a town of no training row"):
        labels = np.array([name], object)
        dtype = pd.CategoricalDtype(pd.Index(labels, object, copy=False))
        X = frame.assign(**{"home town": pd.Categorical.from_codes([0], dtype=dtype)})
        pair.check(X)
        pair.check(X)
        watched = weakref.ref(labels)
        del labels, dtype, X
        gc.collect()
        assert watched() is None
