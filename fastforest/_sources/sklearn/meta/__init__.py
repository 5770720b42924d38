"""scikit-learn's meta-estimators, each of which becomes a head over the plans of its members."""

from collections.abc import Callable
from typing import Any

from sklearn import ensemble, model_selection, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor

from fastforest._model import Plan
from fastforest._sources.sklearn.meta import (
    adaboost,
    calibration,
    multiple,
    targets,
    thresholds,
    voting,
)

CONVERTERS: dict[tuple[type, ...], Callable[[Any], Plan]] = {
    (CalibratedClassifierCV,): calibration.convert,
    (TransformedTargetRegressor,): targets.convert,
    (model_selection.FixedThresholdClassifier,): thresholds.convert,
    (model_selection.TunedThresholdClassifierCV,): thresholds.convert,
    (ensemble.VotingClassifier,): voting.from_classifier,
    (ensemble.VotingRegressor,): voting.from_regressor,
    (multioutput.MultiOutputClassifier,): multiple.from_multi_output_classifier,
    (multioutput.MultiOutputRegressor,): multiple.from_multi_output_regressor,
    (multiclass.OneVsRestClassifier,): multiple.from_one_vs_rest,
    (ensemble.AdaBoostClassifier,): adaboost.from_classifier,
    (ensemble.AdaBoostRegressor,): adaboost.from_regressor,
}
