"""`Dialect`: the calls as scikit-learn's conventions have them, with no keywords."""

from typing import Any

from numpy.typing import NDArray

from fastforest._runtime import Model, Output
from fastforest._sources.sklearn.compat import estimator_type_of

_OPTIONAL_METHODS = (
    "apply",
    "decision_function",
    "decision_path",
    "inplace_predict",
    "predict_log_proba",
    "staged_decision_function",
    "staged_predict",
    "staged_predict_proba",
)


class Dialect:
    """Answers a source model's methods with a `Model`.

    It notes plain facts about the source when it is made, which are pickled with a wrapper, and
    keeps no reference to it. A method takes the keywords that the source's does.
    """

    idle_keywords: tuple[str, ...] = ()
    """Keywords of the source's methods that change no answer, and so are dropped."""

    def __init__(self, source: Any) -> None:
        stated = estimator_type_of(source)
        self.estimator_type: str = stated if stated not in (None, "ranker") else "regressor"
        self.optional_methods = frozenset(
            method
            for method in _OPTIONAL_METHODS
            if hasattr(source, method) and hasattr(self, method)
        )
        """Those that both the source and the dialect have. The source itself serves its others."""

    def plain_outputs(self, model: Model) -> dict[str, Output]:
        """Return the output that is all of `predict(X)`, and of `predict_proba(X)` if one is."""
        if self.estimator_type == "regressor":
            return {"predict": "prediction"}
        return {"predict": "labels", "predict_proba": "prediction"}

    def predict(self, model: Model, X: Any) -> Any:
        return model.scorer(self.plain_outputs(model)["predict"])(X)

    def predict_proba(self, model: Model, X: Any) -> Any:
        return model.scorer("prediction")(X)

    def decision_function(self, model: Model, X: Any) -> Any:
        return model.scorer("raw")(X)

    def apply(self, model: Model, X: Any) -> NDArray[Any]:
        return model.leaf_ids(X)
