"""AdaBoost, bagging over other models, and imbalanced-learn's variants of both."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, tree

import fastforest
from support import import_imblearn
from support.meta_estimators import LIBRARIES, ROWS, X, Y, assert_same_answers, classes, small

SAMME = {"algorithm": "SAMME"} if hasattr(ensemble.AdaBoostClassifier(), "algorithm") else {}
pytestmark = pytest.mark.filterwarnings("ignore:.*algorithm:FutureWarning")
MEMBERS = {
    "stumps": None,
    "trees": tree.DecisionTreeClassifier(max_depth=4),
    "forests": small("forest"),
}


@pytest.mark.parametrize("n_classes", [2, 3, 11])
@pytest.mark.parametrize("member", MEMBERS)
def test_a_classifier(member, n_classes):
    model = ensemble.AdaBoostClassifier(MEMBERS[member], n_estimators=9, random_state=0, **SAMME)
    assert_same_answers(model.fit(X, classes(n_classes).astype(str)))


@pytest.mark.parametrize("member", [None, "forest", "xgboost"])
def test_a_regressor(member):
    member = member and small(member, "Regressor")
    model = ensemble.AdaBoostRegressor(
        member, n_estimators=20 if member is None else 4, random_state=0
    )
    assert_same_answers(model.fit(X, Y.round()))


def test_boosting_that_stopped_early():
    model = ensemble.AdaBoostClassifier(n_estimators=9, **SAMME).fit(X, X[:, 0] > 0)
    assert len(model.estimators_) < 9
    assert_same_answers(model)


@pytest.mark.parametrize("member", [None, small("forest", "Regressor")], ids=["trees", "forests"])
def test_input_is_checked_as_adaboost_checks_it(member):
    frame, rows = (pd.DataFrame(values, columns=list("abcd")) for values in (X, ROWS))
    fast = assert_same_answers(
        ensemble.AdaBoostRegressor(member, n_estimators=3).fit(frame, Y), rows
    )
    with pytest.raises(ValueError, match="NaN"):
        fast.predict(rows.assign(b=np.nan))
    with pytest.raises(ValueError, match="feature names should match"):
        fast.predict(rows[list("dcba")])
    model = ensemble.AdaBoostRegressor(member, n_estimators=3).fit(X, Y)
    assert_same_answers(model, sparse.csr_matrix(ROWS.round()))


SUBSETS = {"all": {}, "repeated": {"max_features": 3, "bootstrap_features": True}}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("subset", SUBSETS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_bagging_over_any_tree_model(library, subset):
    options = {"n_estimators": 3, "random_state": 0, **SUBSETS[subset]}
    assert_same_answers(ensemble.BaggingRegressor(small(library, "Regressor"), **options).fit(X, Y))
    for n_classes in (2, 3):
        model = ensemble.BaggingClassifier(small(library), **options)
        assert_same_answers(model.fit(X, classes(n_classes).astype(str)))


@pytest.mark.parametrize(
    ("name", "subset"),
    [("BalancedBagging", "all"), ("BalancedBagging", "repeated"), ("EasyEnsemble", "all")],
)
def test_imbalanced_bagging(name, subset):
    model = getattr(import_imblearn("ensemble"), f"{name}Classifier")(
        n_estimators=3, random_state=0, **SUBSETS[subset]
    )
    if name == "EasyEnsemble":
        model.set_params(estimator=ensemble.AdaBoostClassifier(n_estimators=4, **SAMME))
    assert_same_answers(model.fit(X, np.minimum(classes(6), 2)))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_member_gets_a_frame_as_one_array():
    """LightGBM rounds an array of integers to float32, but not a frame of them."""
    frame = pd.DataFrame((X * 8).astype(int) + 2**26, columns=list("abcd"))
    model = ensemble.BaggingRegressor(small("lightgbm", "Regressor"), 2, random_state=0)
    assert_same_answers(model.fit(frame, Y), frame)


def test_rusboost():
    imbalanced = import_imblearn("ensemble")
    model = imbalanced.RUSBoostClassifier(n_estimators=6, random_state=0, **SAMME)
    assert_same_answers(model.fit(X, classes(5) > 3))


def test_one_class_is_refused_by_name():
    with pytest.raises(TypeError, match="one class"):
        fastforest.load(ensemble.AdaBoostClassifier(**SAMME).fit(X, np.ones(len(X))))
