import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import fastforest
from support.sklearn_models import (
    assert_matches_source,
    assert_same_calls,
    awkward_rows,
    make_data,
    takes_nan,
)
from support.versions import require

REGRESSORS = [DecisionTreeRegressor, ExtraTreeRegressor, RandomForestRegressor, ExtraTreesRegressor]
CLASSIFIERS = [
    DecisionTreeClassifier,
    ExtraTreeClassifier,
    RandomForestClassifier,
    ExtraTreesClassifier,
]


def small(kind, n_trees=5, **params):
    model = kind(random_state=0, **params)
    return model.set_params(n_estimators=n_trees) if hasattr(model, "n_estimators") else model


@given(
    kind=st.sampled_from(REGRESSORS + CLASSIFIERS),
    seed=st.integers(0, 1000),
    n_trees=st.integers(1, 9),
    max_depth=st.sampled_from([1, 3, 6, None]),
    n_features=st.integers(1, 7),
    n_classes=st.integers(1, 5),
    missing=st.sampled_from([0.0, 0.2]),
)
def test_random_models(kind, seed, n_trees, max_depth, n_features, n_classes, missing):
    missing *= takes_nan(kind())
    X, y = make_data(seed, 150, n_features, n_classes if kind in CLASSIFIERS else None, missing)
    model = small(kind, n_trees, max_depth=max_depth).fit(X, y)
    assert_matches_source(model, awkward_rows(model, X))


@pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
@pytest.mark.parametrize("missing", [0.0, 0.3], ids=["NaN only at prediction", "NaN in training"])
def test_nan_takes_the_learned_side(kind, missing):
    if not takes_nan(kind()):
        require("scikit-learn>=1.6")
    X, y = make_data(n_classes=3, missing=missing)
    model = small(kind).fit(X, y)
    rows = awkward_rows(model, X).astype(np.float32)
    assert np.isnan(rows).any()
    assert_matches_source(model, rows)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_several_regression_targets(kind):
    X, y = make_data()
    model = small(kind).fit(X, np.c_[y, -y, y**2])
    assert_matches_source(model, awkward_rows(model, X))


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("dtype", [int, str])
def test_targets_with_different_numbers_of_classes(kind, dtype):
    X, y = make_data(n_classes=6)
    model = small(kind, max_depth=4).fit(X, np.c_[y % 2, 100 * y, 0 * y].astype(dtype))
    rows = awkward_rows(model, X)
    assert_matches_source(model, rows)
    assert_same_calls(fastforest.accelerate(model), model, rows.tolist())


@pytest.mark.parametrize(
    "labels",
    [[-7, 3], [False, True], ["no", "é"], np.array(["a", "b"], object), np.float32([2, 5])],
    ids=repr,
)
def test_labels_keep_their_type_and_ties_go_to_the_first(labels):
    X, y = make_data(n_classes=2)
    model = small(RandomForestClassifier, 2).fit(X, np.asarray(labels)[y])
    assert (model.predict_proba(X) == 0.5).any()
    assert_same_calls(fastforest.accelerate(model), model, X)
    assert_same_calls(fastforest.accelerate(model), model, X.tolist())


@pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
def test_one_training_row_gives_single_leaves(kind):
    assert_matches_source(small(kind).fit([[1.0, 2.0]], [3]), make_data(n_features=2)[0])


@pytest.mark.parametrize("n_estimators", [2, 50])
def test_n_estimators_changed_after_fit(n_estimators):
    X, y = make_data()
    model = small(RandomForestRegressor).fit(X, y).set_params(n_estimators=n_estimators)
    assert_matches_source(model, X)


def test_large_targets_do_not_drift():
    X, y = make_data()
    assert_matches_source(small(RandomForestRegressor, 60, max_depth=3).fit(X, 5000 + 1000 * y), X)


def test_trees_too_large_to_sweep():
    X, y = make_data(n_rows=1500)
    model = small(ExtraTreesRegressor, 3).fit(X, y)
    assert model.estimators_[0].get_n_leaves() > 1000
    assert_matches_source(model, awkward_rows(model, X))


def test_best_first_trees_number_their_leaves_differently():
    X, y = make_data()
    model = small(RandomForestRegressor, max_leaf_nodes=20).fit(X, y, sample_weight=y)
    assert_matches_source(model, awkward_rows(model, X))


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_a_leaf_of_negative_zero(kind):
    X, y = make_data()
    model = small(kind, max_depth=2).fit(X, y)
    for member in getattr(model, "estimators_", [model]):
        member.tree_.value[:] = -0.0
    assert_matches_source(model, X)


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300])
@pytest.mark.filterwarnings("ignore:overflow")
def test_infinity_is_refused_as_in_the_source(value):
    X, y = make_data()
    model = small(RandomForestRegressor).fit(X, y)
    X[7, 1] = value
    for predicts in (model, fastforest.accelerate(model)):
        with pytest.raises(ValueError, match="infinity"):
            predicts.predict(X)


def test_nan_is_refused_where_the_source_refuses_it():
    X, y = make_data()
    model = ExtraTreeRegressor(splitter="best").fit(X, y)
    X[7, 1] = np.nan
    try:
        model.predict(X)
    except ValueError:
        with pytest.raises(ValueError, match="NaN"):
            fastforest.accelerate(model).predict(X)
    else:
        # From scikit-learn 1.10 on.
        assert_matches_source(model, X)


def test_nodes_with_fields_of_a_later_release_get_a_warning(monkeypatch):
    monkeypatch.setattr("fastforest._sources.sklearn.private.UNKNOWN_NODE_FIELDS", {"oblique"})
    with pytest.warns(UserWarning, match="oblique"):
        fastforest.load(DecisionTreeRegressor(max_depth=1).fit(*make_data()))
