"""Runtimes for SHAP values of every kind, each in the shape that `shap.TreeExplainer` gives."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .recipes import Rows
from .runtimes import OURS, SOURCE, Call, Runtime
from .workloads import Workload

WORKLOADS = ("lgbm_100x31", "lgbm_500x31", "lgbm_200x255", "rf_grown", "xgb_100x6", "xgb_500x6")
SMALL_WORKLOADS = ("lgbm_100x31", "rf_grown", "xgb_100x6")
"""For the kinds of value that take the peers minutes on the others."""
BACKGROUND_SIZES = (100, 10_000)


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


def _source_interactions(workload: Workload, threads: int) -> Call:
    workload.require("xgboost")
    from xgboost import DMatrix

    booster = workload.booster.copy()
    booster.set_param("nthread", threads)
    predict = partial(booster.predict, pred_interactions=True)
    return lambda rows: predict(DMatrix(rows, nthread=threads))[:, :-1, :-1]


def _shap_interactions(workload: Workload, threads: int) -> Call:
    from shap import TreeExplainer

    # For XGBoost shap only calls the source library, and on every core.
    workload.require("sklearn", "lightgbm")
    call: Call = TreeExplainer(workload.model).shap_interaction_values
    return call


def _our_interactions(workload: Workload, threads: int) -> Call:
    from fastforest import load

    return load(workload.model, n_jobs=threads).shap_interaction_values


INTERACTIONS: dict[str, Runtime] = {
    SOURCE: _source_interactions,
    "shap": _shap_interactions,
    OURS: _our_interactions,
}


def judge_of_interactions(workload: Workload) -> str:
    """Return the explainer whose interaction values count as right."""
    return SOURCE if workload.library == "xgboost" else "shap"


def against_background(n_rows: int) -> dict[str, Runtime]:
    """Return the runtimes for interventional values. None keeps tables from call to call."""

    def shap(workload: Workload, threads: int) -> Call:
        from shap import TreeExplainer, maskers

        every_row = maskers.Independent(workload.X[-n_rows:], max_samples=n_rows)
        return partial(TreeExplainer(workload.model, every_row).shap_values, check_additivity=False)

    def woodelf(workload: Workload, threads: int) -> Call:
        from pandas import DataFrame
        from woodelf import WoodelfExplainer

        model = workload.model if workload.library == "sklearn" else workload.booster
        explainer = WoodelfExplainer(model, DataFrame(workload.X[-n_rows:]))
        return lambda rows: np.asarray(explainer.shap_values(DataFrame(rows), verbose=False))

    def fastforest(workload: Workload, threads: int) -> Call:
        from fastforest import load

        predictor, background = load(workload.model, n_jobs=threads), workload.X[-n_rows:]
        # Another order is another background, so that every call counts its patterns.
        backgrounds = cycle([background, background[::-1].copy()])
        return lambda rows: predictor.shap_values(rows, background=next(backgrounds))

    return {"shap": shap, "woodelf": woodelf, OURS: fastforest}
