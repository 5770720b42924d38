"""`Dialect`: the calls as scikit-learn's conventions have them, with no keywords."""

from typing import Any

from numpy.typing import NDArray
from sklearn.utils import get_tags

from fastforest._engine import OutputSpec
from fastforest._predictor import Predictor

_OPTIONAL_METHODS = ("apply", "decision_function", "predict_log_proba")


class Dialect:
    """Answers a source model's methods with a `Predictor`.

    It notes what it needs of the model when it is made, and keeps no reference to it. A method
    takes the keywords that the source's does.
    """

    idle_keywords: tuple[str, ...] = ()
    """Keywords of the source's methods that change no answer, and so are dropped."""

    def __init__(self, model: Any) -> None:
        stated = get_tags(model).estimator_type if hasattr(model, "__sklearn_tags__") else None
        self.estimator_type: str = stated if stated not in (None, "ranker") else "regressor"
        self.optional_methods = frozenset(
            method for method in _OPTIONAL_METHODS if hasattr(model, method)
        )

    def shortcut(self, predictor: Predictor) -> OutputSpec | None:
        """The spec that is all of `predict_proba(X)`, or of a regressor's `predict(X)`."""
        spec = predictor._linked
        return spec if predictor._needs_only_engine(spec) else None

    def predict(self, predictor: Predictor, X: Any) -> Any:
        if self.estimator_type == "regressor":
            return predictor.predict(X)
        return predictor.classify(X)

    def predict_proba(self, predictor: Predictor, X: Any) -> Any:
        return predictor.predict(X)

    def decision_function(self, predictor: Predictor, X: Any) -> Any:
        return predictor.predict(X, raw_score=True)

    def apply(self, predictor: Predictor, X: Any) -> NDArray[Any]:
        return predictor.apply(X)
