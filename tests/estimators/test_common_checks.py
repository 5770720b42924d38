"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastforest import FastForestClassifier, FastForestOutlierDetector, FastForestRegressor

ESTIMATORS = [
    FastForestRegressor(RandomForestRegressor(5, random_state=0)),
    FastForestClassifier(DecisionTreeClassifier(random_state=0)),
    FastForestClassifier(GradientBoostingClassifier(n_estimators=5, random_state=0)),
    FastForestOutlierDetector(IsolationForest(n_estimators=10, random_state=0)),
]


def failure(check, estimator):
    try:
        check(estimator)
    except (AssertionError, ValueError) as error:
        return type(error)
    return None


@parametrize_with_checks(ESTIMATORS)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_common_checks(estimator, check):
    # Whether a weight is a number of repeats is up to the source's fit, and even to the CPU.
    if "sample_weight_equivalence" in repr(check):
        assert failure(check, estimator) == failure(check, estimator.estimator)
    else:
        check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e.estimator).__name__)
def test_names_of_columns(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
