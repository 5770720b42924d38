import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreeRegressor

import fastforest
from support.sklearn_models import assert_matches_source, awkward_rows, make_data
from support.versions import has


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    n_classes=st.sampled_from([None, 2, 4]),
    extra=st.booleans(),
    max_features=st.integers(1, 4),
    bootstrap_features=st.booleans(),
)
def test_random_models(seed, n_classes, extra, max_features, bootstrap_features):
    X, y = make_data(seed, n_classes=n_classes, missing=0.1 * has("scikit-learn>=1.6"))
    kind = BaggingClassifier if n_classes else BaggingRegressor
    tree = ExtraTreeClassifier if n_classes else ExtraTreeRegressor
    model = kind(
        tree(max_depth=4) if extra else None,
        n_estimators=9,
        max_features=max_features,
        bootstrap_features=bootstrap_features,
        random_state=seed,
    ).fit(X, y)
    assert_matches_source(model, awkward_rows(model, X))


class UnweightedTree(DecisionTreeClassifier):
    """Without sample weights, bagging fits each tree on a subset that may lack some classes."""

    def fit(self, X, y):
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore:Using the fractional value")
def test_trees_that_saw_only_some_classes():
    X, y = make_data(n_classes=5)
    model = BaggingClassifier(UnweightedTree(), max_samples=4, random_state=0)
    model.fit(X, np.array(list("abcde"))[y])
    assert all(tree.n_classes_ < 5 for tree in model.estimators_)
    assert_matches_source(model, X)


@pytest.mark.parametrize("kind", [BaggingClassifier, BaggingRegressor])
@pytest.mark.parametrize("n_estimators", [2, 9])
def test_n_estimators_changed_after_fit(kind, n_estimators):
    X, y = make_data(n_classes=3)
    model = kind(n_estimators=5, random_state=0).fit(X, y).set_params(n_estimators=n_estimators)
    assert_matches_source(model, X)


@pytest.mark.parametrize("member", [Ridge(), DecisionTreeClassifier()], ids=repr)
def test_other_members_are_refused_by_name(member):
    model = BaggingRegressor(member, n_estimators=2).fit(*make_data(n_classes=2))
    with pytest.raises(TypeError, match=f"{type(member).__name__} is not"):
        fastforest.load(model)
