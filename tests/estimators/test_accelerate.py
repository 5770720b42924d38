import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    GradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import (
    ClassifierChain,
    MultiOutputClassifier,
    MultiOutputRegressor,
    RegressorChain,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastforest import FastForestClassifier, FastForestRegressor, accelerate
from support.sklearn_models import assert_same_calls, make_data
from support.versions import frozen, has

X, y = make_data(n_classes=3)
two_targets = np.c_[y > 0, y > 1].astype(int)
regressor = RandomForestRegressor(3, max_depth=3, random_state=0)
classifier = RandomForestClassifier(3, max_depth=3, random_state=0)
booster = GradientBoostingClassifier(n_estimators=2, random_state=0)
members = [("forest", classifier), ("booster", booster), ("other", GaussianNB()), ("no", "drop")]

COMPOSITES = [
    (make_pipeline(StandardScaler(), "passthrough", classifier), y),
    (make_pipeline(StandardScaler(), IsolationForest(n_estimators=3)), None),
    (GridSearchCV(make_pipeline(booster), {"gradientboostingclassifier__max_depth": [1]}, cv=2), y),
    (CalibratedClassifierCV(booster, cv=2), y),
    (
        CalibratedClassifierCV(frozen(clone(classifier).fit(X, y)))
        if has("scikit-learn>=1.6")
        else CalibratedClassifierCV(classifier, cv=2),
        y,
    ),
    (VotingClassifier(members), y),
    (VotingClassifier(members, voting="soft"), y),
    (VotingRegressor([("forest", regressor), ("other", Ridge())]), y),
    (StackingClassifier(members, final_estimator=classifier, cv=2), y),
    (StackingRegressor([("forest", make_pipeline(regressor))], cv=2), y),
    (MultiOutputClassifier(classifier), two_targets),
    (MultiOutputRegressor(regressor), two_targets),
    (ClassifierChain(booster), two_targets),
    (RegressorChain(regressor), two_targets),
    (OneVsRestClassifier(classifier), y),
    (OneVsOneClassifier(booster), y),
    (OutputCodeClassifier(booster, random_state=0), y),
    (TransformedTargetRegressor(regressor, func=np.log1p, inverse_func=np.expm1), y),
    (FixedThresholdClassifier(classifier, threshold=0.7), y > 0),
    (TunedThresholdClassifierCV(booster, cv=2, thresholds=5), y > 0),
]


@pytest.mark.parametrize(
    ("model", "target"), COMPOSITES, ids=[type(model).__name__ for model, _ in COMPOSITES]
)
def test_every_tree_model_inside_is_replaced(model, target, monkeypatch):
    model = clone(model).fit(X, target)
    fast = accelerate(model)
    assert type(fast) is type(model)
    assert b"fastforest" not in pickle.dumps(model)
    assert_same_calls(pickle.loads(pickle.dumps(fast)), model, X)

    expected = model.predict(X)
    for kind in (regressor, classifier, booster, IsolationForest()):
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(type(kind), method):
                monkeypatch.setattr(type(kind), method, None)
    np.testing.assert_array_equal(fast.predict(X), expected)


def test_named_members_stay_the_members():
    fast = accelerate(VotingClassifier(members).fit(X, y))
    assert isinstance(fast.named_estimators_.forest, FastForestClassifier)
    assert fast.named_estimators_.forest is fast.estimators_[0]


def test_changing_the_copy_leaves_the_original():
    model = make_pipeline(StandardScaler(), clone(regressor)).fit(X, y)
    before = pickle.dumps(model)
    accelerate(model).set_params(randomforestregressor__estimator__max_depth=1).fit(2 * X, -y)
    assert pickle.dumps(model) == before


def test_a_bare_model_gets_its_wrapper():
    assert type(accelerate(clone(regressor).fit(X, y))) is FastForestRegressor


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Ridge().fit(X, y), "Ridge is not a supported model"),
        (make_pipeline(StandardScaler(), Ridge()).fit(X, y), "Ridge is not a supported model"),
        (make_pipeline(StandardScaler()).fit(X), "in Pipeline"),
        (FastForestRegressor(regressor).fit(X, y), "already accelerated"),
        ("model.txt", "str is not a supported model"),
    ],
)
def test_nothing_to_replace(model, reason):
    with pytest.raises(TypeError, match=f"(?s)found no tree model.*{reason}"):
        accelerate(model)


@pytest.mark.parametrize("model", [regressor, make_pipeline(regressor), VotingClassifier(members)])
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        accelerate(model)
