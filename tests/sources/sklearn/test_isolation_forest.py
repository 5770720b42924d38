import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest

import fastforest
from support.sklearn_models import (
    assert_matches_source,
    assert_same,
    awkward_rows,
    make_data,
    takes_nan,
)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    max_samples=st.sampled_from(["auto", 2, 3, 30]),
    max_features=st.integers(1, 4),
    contamination=st.sampled_from(["auto", 0.1]),
    missing=st.sampled_from([0.0, 0.1]),
)
@example(seed=0, max_samples=1, max_features=4, contamination="auto", missing=0.0)
def test_random_models(seed, max_samples, max_features, contamination, missing):
    X, _ = make_data(seed, missing=missing * takes_nan(IsolationForest()))
    model = IsolationForest(
        n_estimators=7,
        max_samples=max_samples,
        max_features=max_features,
        contamination=contamination,
        random_state=seed,
    ).fit(X)
    assert_matches_source(model, awkward_rows(model, X, infinity=True))


def test_a_score_equal_to_the_offset_is_no_outlier():
    X, _ = make_data()
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    model.offset_ = model.score_samples(X)[3]
    labels = fastforest.load(model).classify(X)
    assert labels[3] == 1
    assert_same(labels, model.predict(X))
    assert set(np.unique(labels)) == {-1, 1}
