"""The curves of calibration, which from scikit-learn 1.10 on take the logits of probabilities."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier

from support.meta_estimators import LIBRARIES, ROWS, X, assert_same_answers, classes, small

MEMBERS = {
    "boosting": small("boosting"),
    "histogram": small("histogram"),
    "xgboost": small("xgboost"),
    "adaboost": AdaBoostClassifier(n_estimators=4, random_state=0),
    "one_vs_rest": OneVsRestClassifier(small("boosting")),
}
ONE_FOLD = [(np.arange(160), np.arange(160, 240))]
TEMPERATURE = pytest.param("temperature", marks=pytest.mark.needs("scikit-learn>=1.8"))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", TEMPERATURE])
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibration(library, method, n_classes):
    model = CalibratedClassifierCV(small(library), method=method, cv=2).fit(X, classes(n_classes))
    assert_same_answers(model, np.vstack([X, ROWS]))


@pytest.mark.needs("scikit-learn>=1.8")
@pytest.mark.parametrize("member", MEMBERS)
def test_many_classes_are_added_in_the_source_s_order(member):
    model = CalibratedClassifierCV(MEMBERS[member], method="temperature", cv=ONE_FOLD)
    assert_same_answers(model.fit(X, classes(9)))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["sigmoid", TEMPERATURE])
def test_probabilities_of_zero_and_one(method, n_classes):
    certain = small("xgboost", learning_rate=20), DecisionTreeClassifier(random_state=0)
    for member in certain:
        model = CalibratedClassifierCV(member, method=method, cv=2)
        assert_same_answers(model.fit(X, classes(n_classes)))


@pytest.mark.needs("scikit-learn>=1.10")
def test_the_mean_of_float32_folds_stays_float32():
    model = CalibratedClassifierCV(small("xgboost"), method="temperature", cv=3)
    assert assert_same_answers(model.fit(X, classes(3))).predict_proba(X).dtype == np.float32
