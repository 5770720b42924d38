import warnings

import numpy as np
import pytest

import fastforest
from support.pipelines import (
    RandomPipelines,
    answer_of,
    assert_same_outcome,
    make_frame,
    rows_at_thresholds,
)

ODD_VALUES = [
    *[("age", value) for value in (np.nan, np.inf, 1e30, 0.0)],
    *[("pay", value) for value in (0.0, -1.0, np.nan)],
    *[("town", value) for value in ("Rome", None, np.nan)],
    ("job", None),
    ("kids", 77),
]


def with_value(X, column, value):
    X = X.astype({column: object}) if value is None else X.copy()
    X.loc[X.index[::2], column] = value
    return X


def check_random_pipeline(seed, tmp_path):
    pipeline, X = RandomPipelines(seed).fitted()
    fastforest.load(pipeline).save(tmp_path / "model.ff")
    predictor, rng = fastforest.load(tmp_path / "model.ff"), np.random.default_rng(seed)
    answers = assert_same_outcome(predictor, pipeline, X)
    for floats, integers in (("float64", "int64"), ("float32", "int16"), ("float32", "int64")):
        other = make_frame(seed, 120, floats, integers)[0]
        if assert_same_outcome(predictor, pipeline, other):
            with warnings.catch_warnings(action="ignore"):
                edges = rows_at_thresholds(predictor, other, seed)
            assert_same_outcome(predictor, pipeline, edges)
    for index in rng.permutation(len(ODD_VALUES))[:4]:
        assert_same_outcome(predictor, pipeline, with_value(X[:20], *ODD_VALUES[index]))
    texts = {name: X[name].astype("category") for name in ("town", "job")}
    assert_same_outcome(predictor, pipeline, X.assign(**texts)[X.columns[::-1]])
    if answers and X.age.dtype == np.float64 and X.kids.dtype == np.int64:
        expected = answer_of(pipeline, X)
        np.testing.assert_array_equal(predictor.predict(X.to_dict("records")), expected)
        np.testing.assert_array_equal(predictor.predict(X.iloc[3].to_dict()), expected[3:4])
    return predictor, pipeline, X


@pytest.mark.parametrize("seed", range(10))
def test_a_random_pipeline_gives_its_own_answers_and_refusals(seed, tmp_path):
    check_random_pipeline(seed, tmp_path)
