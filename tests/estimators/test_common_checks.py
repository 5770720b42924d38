"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastforest import FastForestClassifier, FastForestOutlierDetector, FastForestRegressor
from support.versions import has

ESTIMATORS = [
    FastForestRegressor(RandomForestRegressor(5, random_state=0)),
    FastForestClassifier(DecisionTreeClassifier(random_state=0)),
    FastForestClassifier(GradientBoostingClassifier(n_estimators=5, random_state=0)),
    FastForestOutlierDetector(IsolationForest(n_estimators=10, random_state=0)),
]


def expected_failures(wrapper):
    if isinstance(wrapper.estimator, DecisionTreeClassifier):
        return {}
    if isinstance(wrapper.estimator, GradientBoostingClassifier) and has("scikit-learn<1.10"):
        return {}
    reason = "the source model fails it too: in its fit, a weight is not a number of repeats"
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


# The checks that are expected to fail came with scikit-learn 1.6.
EXPECTED = {"expected_failed_checks": expected_failures} if has("scikit-learn>=1.6") else {}


@parametrize_with_checks(ESTIMATORS, **EXPECTED)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e.estimator).__name__)
def test_names_of_columns(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
