"""A model whose input is `[None, None]` takes rows with columns that no tree reads."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fastforest
from support import assert_same_bits
from support.onnx_models import judge, make_model, random_trees, regressor_node, tensor

rng = np.random.default_rng(0)
TREES = random_trees(rng, lambda _: [(0, rng.normal())])
X = rng.normal(size=(20, 5)).astype(np.float32)
FRAME = pd.DataFrame(X, columns=list("abcde"))


def model_of_width(width):
    given, result = tensor("X", np.float32, [None, width]), tensor("Y", np.float32, [None, 1])
    return make_model([regressor_node(TREES, "X", "Y")], [given], [result])


@pytest.mark.parametrize(
    "rows",
    [X, X.tolist(), FRAME, pl.from_pandas(FRAME), pa.table(FRAME), sparse.coo_matrix(X)],
    ids=lambda rows: type(rows).__module__,
)
@pytest.mark.parametrize("width", [None, "columns"])
def test_further_columns_are_ignored(rows, width, tmp_path):
    model = model_of_width(width)
    fastforest.load(model).save(tmp_path / "model")
    (expected,) = judge(model).run(None, {"X": X})
    assert_same_bits(fastforest.load(tmp_path / "model").predict(rows), expected)


@pytest.mark.parametrize(("width", "rows"), [(None, X[:, :2]), (3, X)])
def test_a_wrong_width_is_still_refused(width, rows):
    with pytest.raises(ValueError, match="expecting 3 features"):
        fastforest.load(model_of_width(width)).predict(rows)
