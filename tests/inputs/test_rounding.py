"""Values whose leaf depends on the very steps by which the source converts them."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fastforest
from support.lightgbm_models import Z, model_text, tree_block
from support.versions import require

# As float32 it rounds up, unless it is first rounded to float64.
HUGE = 2**60 + 2**36 + 1
# As float32 it is 2**24.
ODD = 2**24 + 1
STEPS = np.array([2**24, ODD, 2**60, 2**60 + 2**36, 2**60 + 2**37], float)


@pytest.fixture(scope="module", params=["forest", "histogram", "lightgbm"])
def pair(request, pair_type):
    X = np.column_stack([STEPS.repeat(20), np.zeros(100)])
    pair = pair_type.fit(request.param, X, np.arange(100.0) // 20)
    assert len(set(pair.predict(X))) >= 3
    return pair


def test_arrays_and_lists(pair):
    rows = [[HUGE, 1], [ODD, 1]]
    for dtype in ("i8", "u8", ">i8", "f8", ">f8", "g", "O", "U"):
        pair.check(np.array(rows).astype(dtype))
    pair.check(rows)
    pair.check([*rows, [0.5, 0.5]])
    pair.check([*rows, [None, 0.5]])
    pair.check(list(np.array(rows)))
    pair.check([[np.int64(HUGE), np.int64(1)]])


@pytest.mark.parametrize("n_copies", [1, 600])
@pytest.mark.parametrize("first", ["i8", "u8", "Int64", "int64[pyarrow]", "Sparse[int64]"])
def test_pandas(pair, first, n_copies):
    for second in ("i8", "u8", "i1", "f4", "f8", "?", "Int8", "Float32", "boolean", "Sparse[int]"):
        X = pd.DataFrame({0: [HUGE, ODD] * n_copies, 1: 1}).astype({0: first, 1: second})
        # The sources that work in float64 do not read all of these dtypes.
        is_float64 = pair.predictor._model.forest.inputs.dtype == "float64"
        pair.check(X, like=X.to_numpy(float) if is_float64 and "[" in first else X)


@pytest.mark.parametrize("source", ["forest", "histogram"])
def test_pandas_objects_and_categories(pair_type, source):
    X = np.column_stack([STEPS.repeat(20), np.zeros(100)])
    pair = pair_type.fit(source, X, np.arange(100.0) // 20)
    for dtypes in itertools.product(["i8", "O", "category"], ["i8", "f8", "?", "O", "category"]):
        pair.check(pd.DataFrame({0: [HUGE, ODD], 1: 1}).astype(dict(enumerate(dtypes))))


@pytest.mark.parametrize("n_copies", [1, 9000])
@pytest.mark.parametrize("null", [[], [None]])
def test_polars_and_pyarrow(pair, null, n_copies):
    if isinstance(pair.model, lightgbm.Booster):
        require("lightgbm>=4.7")
    for first, second in itertools.product(["i8", "u8"], ["i8", "u8", "i1", "f4", "f8", "?"]):
        values = pa.array([HUGE, ODD] * n_copies + null, pa.from_numpy_dtype(first))
        table = pa.table({"a": values, "b": np.ones(len(values), second)})
        pair.check(table)
        pair.check(pl.from_arrow(table))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_32_bit_integers_next_to_narrow_floats(pair, convert):
    for first, second in itertools.product(["i4", "u4"], ["f2", "f4"]):
        columns = {"a": np.array([ODD], first), "b": np.ones(1, second)}
        pair.check(convert(columns), like=np.array([[ODD, 1.0]]))


def test_sparse_integers(pair_type):
    X = np.column_stack([STEPS.repeat(20), np.zeros(100)])
    pair_type.fit("forest", X, np.arange(100.0) // 20).check(sparse.csr_array([[HUGE, 1]]))


def test_lightgbms_wrapper_keeps_objects_exact():
    X = np.array([[2**24], [ODD]], float).repeat(30, axis=0)
    model = lightgbm.LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1).fit(X, X[:, 0] - ODD)
    objects = np.array([[ODD]], object)
    assert model.predict(objects) == model.predict(X[-1:]) != model.booster_.predict(objects)
    for source in (model, model.booster_):
        for rows in (
            objects,
            objects.tolist(),
            objects.astype(int),
            np.array([[str(ODD)]], object),
        ):
            assert fastforest.accelerate(source).predict(rows) == source.predict(rows)


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, pl.DataFrame, sparse.csr_matrix, sparse.csc_matrix, np.ndarray.tolist],
)
def test_lightgbms_tiny_values_are_zero_in_every_container(pair_type, container):
    pair = pair_type(lightgbm.Booster(model_str=model_text(tree_block(threshold=-Z))))
    X = np.array([[-Z, 1], [np.nextafter(-Z, -1), 1], [0, 1]])
    assert pair.expected(X).tolist() == [2, 1, 2]
    pair.check(container(X), like=X)
