"""Runtimes for path-dependent SHAP values, each in the shape that `shap.TreeExplainer` gives."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .recipes import Rows
from .runtimes import OURS, SOURCE, Call, Runtime
from .workloads import Workload

WORKLOADS = ("lgbm_500x31", "lgbm_200x255", "rf_grown", "xgb_500x6")


def _without_base(contributions: NDArray[Any], n_features: int) -> NDArray[Any]:
    """Boosters put the outputs before the features, and end each output with its base value."""
    values = contributions.reshape(len(contributions), -1, n_features + 1)[..., :-1]
    return values.swapaxes(1, 2)


def source(workload: Workload, threads: int) -> Call:
    """LightGBM's `pred_contrib` or XGBoost's `pred_contribs`."""
    booster, n_features = workload.booster, workload.X.shape[1]
    if workload.library == "lightgbm":
        contributions = partial(booster.predict, pred_contrib=True, num_threads=threads)
    else:
        from xgboost import DMatrix

        booster = booster.copy()
        booster.set_param("nthread", threads)

        def contributions(rows: Rows) -> NDArray[Any]:
            return booster.predict(DMatrix(rows, nthread=threads), pred_contribs=True)

    return lambda rows: _without_base(contributions(rows), n_features)


def shap(workload: Workload, threads: int) -> Call:
    from shap import TreeExplainer

    # For a booster shap only calls the source library, and on every core.
    workload.require("sklearn")
    return partial(TreeExplainer(workload.model).shap_values, check_additivity=False)


def woodelf(workload: Workload, threads: int) -> Call:
    from pandas import DataFrame
    from woodelf import WoodelfExplainer

    model = workload.model if workload.library == "sklearn" else workload.booster
    explainer = WoodelfExplainer(model, feature_perturbation="tree_path_dependent")
    return lambda rows: np.asarray(explainer.shap_values(DataFrame(rows), verbose=False))


def fastforest(workload: Workload, threads: int) -> Call:
    from fastforest import load

    return load(workload.model, n_jobs=threads).shap_values


EXPLAINERS: dict[str, Runtime] = {
    SOURCE: source,
    "shap": shap,
    "woodelf": woodelf,
    OURS: fastforest,
}


def judge(workload: Workload) -> str:
    """The explainer whose values count as right."""
    return "shap" if workload.library == "sklearn" else SOURCE
