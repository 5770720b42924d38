"""The calls of LightGBM's `Booster` and of its scikit-learn wrappers."""

import re
from typing import Any

from scipy import sparse

from fastforest._inputs.rows import check_shape
from fastforest._model.libraries import package_of
from fastforest._runtime import Iterations, Model, Output
from fastforest._sources.dialect import Dialect
from fastforest._sources.lightgbm import private
from fastforest._sources.lightgbm.models import refuse_early_stop

_THREADS = ("num_threads", "num_thread", "nthread", "nthreads", "n_jobs")


class LightGBMDialect(Dialect):
    # The names of columns are always checked.
    idle_keywords = ("validate_features", "data_has_header")

    def __init__(self, source: Any) -> None:
        import lightgbm

        super().__init__(source)
        version = tuple(map(int, re.findall(r"\d+", lightgbm.__version__)))
        self.flattens_one_tree = version < (4, 6)
        self.is_wrapper = hasattr(source, "fit")
        # Without a known objective, LGBMClassifier gives raw scores for labels and probabilities.
        has_own_objective = callable(getattr(source, "objective_", None))
        self.has_probabilities = self.estimator_type == "classifier" and not has_own_objective

    def plain_outputs(self, model: Model) -> dict[str, Output]:
        if self.has_probabilities:
            return {"predict": "labels", "predict_proba": "probabilities"}
        return {"predict": "prediction", "predict_proba": "prediction"}

    def predict(self, model: Model, X: Any, **options: Any) -> Any:
        return self._predict(model, X, "predict", **options)

    def predict_proba(self, model: Model, X: Any, **options: Any) -> Any:
        return self._predict(model, X, "predict_proba", **options)

    def decision_function(self, model: Model, X: Any, **options: Any) -> Any:
        return self._predict(model, X, "predict", raw_score=True, **options)

    def _predict(
        self,
        model: Model,
        X: Any,
        method: str,
        /,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        **parameters: Any,
    ) -> Any:
        if self.is_wrapper:
            _refuse_no_rows(X, model)
        if parameters:
            model = _with_parameters(model, method, parameters)
        if pred_contrib and pred_leaf:
            raise ValueError("pred_contrib and pred_leaf cannot both be set")
        iterations = model.iterations(start_iteration, num_iteration)
        if pred_contrib:
            return _contributions(model, X, iterations)
        if pred_leaf:
            leaves = model.leaf_ids(X, iterations)
            return leaves[:, 0] if self.flattens_one_tree and leaves.shape[1] == 1 else leaves
        return model.scorer("raw" if raw_score else self.plain_outputs(model)[method], iterations)(
            X
        )


def _with_parameters(model: Model, method: str, parameters: dict[str, Any]) -> Model:
    """Return the model to predict with. LightGBM takes all its parameters here, and reads few."""
    if unknown := parameters.keys() - private.parameter_names():
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")
    refuse_early_stop(parameters)
    given = (parameters[name] for name in _THREADS if parameters.get(name) is not None)
    n_threads = int(next(given, 0))
    return model.with_n_jobs(n_threads) if n_threads > 0 else model


def _refuse_no_rows(X: Any, model: Model) -> None:
    """Refuse empty input as the wrappers do, which is all but a polars or pyarrow frame."""
    shape = getattr(X, "shape", ())
    if shape and shape[0] == 0 and package_of(type(X)) not in ("polars", "pyarrow"):
        check_shape(shape, model.schema.with_conversion(allow_empty=False))


def _contributions(model: Model, X: Any, iterations: Iterations) -> Any:
    """Return each output's SHAP values and expected value, side by side or as sparse matrices."""
    explainer = model.forest_explainer()
    if not sparse.issparse(X):
        values = explainer.contributions(X, iterations)
        return values.reshape(len(values), values.shape[1] * values.shape[2])
    layout = "csc" if isinstance(X, sparse.csc_matrix) else "csr"
    dtype = "float64" if X.dtype == "float64" else "float32"
    matrices = [
        matrix.astype(dtype).asformat(layout)
        for matrix in explainer.sparse_contributions(X, iterations)
    ]
    return matrices[0] if len(matrices) == 1 else matrices
