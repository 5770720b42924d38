"""Calibration since it prefers probabilities, and fits its curves to their logits."""

import pytest
from sklearn.calibration import CalibratedClassifierCV

import fastforest
from support.meta_estimators import LIBRARIES, X, assert_same_answers, classes, small

pytestmark = pytest.mark.needs("scikit-learn>=1.10")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", [name for name in LIBRARIES if name != "xgboost"])
def test_isotonic(library, n_classes):
    model = CalibratedClassifierCV(small(library, "Classifier"), method="isotonic", cv=2)
    assert_same_answers(model.fit(X, classes(n_classes)))


@pytest.mark.parametrize(
    ("library", "method"),
    [("lightgbm", "sigmoid"), ("lightgbm", "temperature"), ("xgboost", "isotonic")],
)
def test_what_is_not_reproduced_is_refused(library, method):
    model = CalibratedClassifierCV(small(library, "Classifier"), method=method, cv=2)
    with pytest.raises(ValueError, match=f"{method}.*not supported"):
        fastforest.load(model.fit(X, classes(2)))
