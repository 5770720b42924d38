"""Converts CatBoost's Python objects, through the bytes of the .cbm file that they would save."""

from typing import Any

from fastforest._model import Plan
from fastforest._sources.catboost.convert import from_cbm

LINKS_OF_TYPES = {
    "RawFormulaVal": "identity",
    "Exponent": "table_exp",
    "RMSEWithUncertainty": "mean_and_variance",
}


def from_model(model: Any) -> Plan:
    """Convert a fitted `CatBoost`, or one of its subclasses."""
    default = default_prediction_type(model)
    if not model.is_fitted():
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"This {type(model).__name__} instance is not fitted yet.")
    content = model._serialize_model()
    return from_cbm(content, classifies=default == "Class", link=LINKS_OF_TYPES.get(default))


def default_prediction_type(model: Any) -> str:
    """Return the `prediction_type` that `model.predict(X)` stands for."""
    import catboost

    if not isinstance(model, catboost.CatBoost):
        raise TypeError(
            f"{type(model).__name__} is not a supported model: of CatBoost, fastforest takes a "
            "CatBoostRegressor, CatBoostClassifier, CatBoostRanker or CatBoost"
        )
    if isinstance(model, catboost.CatBoostClassifier):
        return "Class"
    if isinstance(model, catboost.CatBoostRegressor):
        parameters = model.get_params()
        loss = parameters.get("loss_function") or parameters.get("objective")
        if isinstance(loss, str) and loss.startswith(("Poisson", "Tweedie")):
            return "Exponent"
        if loss == "RMSEWithUncertainty":
            return "RMSEWithUncertainty"
    return "RawFormulaVal"
