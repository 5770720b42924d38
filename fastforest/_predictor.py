"""`Predictor`, the public face of a `Model`, and `load`, which makes one."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._model import Plan
from fastforest._model.head import quantile_levels
from fastforest._runtime import InputFeatures, Model, check_n_jobs, names_of, native_first, prepare
from fastforest._sources import to_plan

if TYPE_CHECKING:
    from fastforest._tuning import TuningResult


class Predictor:
    """A converted model, which never changes and which threads can share.

    Get one from `fastforest.load` or an estimator's `predictor_`; the constructor is not public.
    """

    # Pickles name this path, which is public and so never changes.
    __module__ = "fastforest"

    _try_predict: Callable[[Any], Any] | None = None

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def n_features(self) -> int:
        """How many columns the model takes."""
        return self._model.reader.n_columns

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the columns, or None for a model that was trained without names."""
        return names_of(self._model)

    @property
    def classes(self) -> Any:
        """The labels that `classify` chooses among, or None if the model has none.

        They are an array, or a list with one per target for a multi-output classifier.
        """
        from fastforest._runtime.describe import classes_of

        return classes_of(self._model.task)

    @property
    def categories(self) -> dict[str | int, tuple[Any, ...]]:
        """The categories seen in training, by each feature's name, or else by its position."""
        features = InputFeatures.as_far_as_known(self._model).features
        return {each.name: each.categories for each in features if each.categories is not None}

    def describe(self) -> dict[str, Any]:
        """Return the model's inputs, steps, trees, kernels and outputs, as data for JSON."""
        from fastforest._runtime.describe import describe

        return describe(self._model)

    @native_first("_try_predict")
    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        base_margin: ArrayLike | None = None,
        out: NDArray[Any] | None = None,
        quantiles: float | Sequence[float] | str | None = None,
    ) -> Any:
        """Return the numbers that the source gives for the rows of `X`.

        For a booster these are what `Booster.predict` gives. For a scikit-learn regressor,
        classifier or outlier detector they are its `predict`, `predict_proba` or `score_samples`.
        The answer is an array, or a list with one per target for a multi-output classifier.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            Or one record, which is a dict of values by name, a list of records, or a dict of
            columns. One record is scored as a batch of one row.
        raw_score : bool
            Leave out the link, such as a sigmoid.
        start_iteration, num_iteration : int
            The boosting rounds or trees to use, with LightGBM's rules: by default up to the best
            iteration, all for `num_iteration <= 0`, and a range past the end is cut short.
        base_margin : array of shape (n_rows,) or (n_rows, n_outputs), optional
            A raw score for each row to start from, in place of the model's own.
        out : array, optional
            Receives the answer, and must have its shape and dtype. After an error it may be
            partly written.
        quantiles : number, list of numbers or "mean", optional
            What a quantile forest gives, in place of its `default_quantiles`.
        """
        model, iterations = self._model, None
        if num_iteration is not None or type(start_iteration) is not int or start_iteration:
            iterations = model.iterations(start_iteration, num_iteration)
        if quantiles is not None and not raw_score:
            return model.quantile_scorer(quantile_levels(quantiles))(X, base_margin, out)
        scorer = model.scorer("raw" if raw_score else "prediction", iterations)
        if not raw_score and iterations is None:
            self._try_predict = scorer.try_native
        return scorer(X, base_margin, out)

    def classify(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        base_margin: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Return the source's label for each row of `X`. The keywords are those of `predict`.

        An outlier detector gives -1 for an outlier and 1 otherwise.
        """
        model, iterations = self._model, None
        if num_iteration is not None or type(start_iteration) is not int or start_iteration:
            iterations = model.iterations(start_iteration, num_iteration)
        labels: NDArray[Any] = model.scorer("labels", iterations)(X, base_margin)
        return labels

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the source's id of the leaf that each row reaches, as (n_rows, n_trees)."""
        return self._model.leaf_ids(X)

    def predict_per_tree(self, X: Any) -> Any:
        """Return the value of the leaf that each row reaches, as (n_rows, n_trees).

        The trees are those of `apply`. A boosted tree's value includes the learning rate. Leaves
        that hold several numbers, such as the class probabilities of a scikit-learn forest, add a
        last axis; a multi-output classifier gives a list with one such array per target.
        """
        return self._model.tree_values(X)

    def shap_values(self, X: Any, *, background: Any = None) -> NDArray[Any]:
        """Return exact TreeSHAP values, shaped as `shap.TreeExplainer` shapes them.

        That is (n_rows, n_features), with a last axis of outputs if there are several.

        Parameters
        ----------
        X : anything that `predict` takes
        background : rows of any kind that `X` can be, optional
            Without it the values are path-dependent, and add up to a row's raw score less
            `expected_value`. With it they are interventional, use all its rows, and add up to the
            raw score less the background's mean raw score.
        """
        return self._model.explainer().shap_values(X, background)

    def shap_interaction_values(self, X: Any) -> NDArray[Any]:
        """Return exact path-dependent SHAP interaction values, shaped as shap shapes them.

        That is (n_rows, n_features, n_features), with a last axis of outputs if there are several.
        Summing over either axis of features gives `shap_values`. An answer that is larger than the
        memory is refused with a MemoryError.
        """
        return self._model.explainer().interaction_values(X)

    @property
    def expected_value(self) -> float | NDArray[Any]:
        """The mean raw score over the training data: a float, or one number per output."""
        return self._model.explainer().expected_value()

    def explain(self, X: Any, *, background: Any = None) -> Any:
        """Return `shap_values` as a `shap.Explanation`, for the plots of the shap package."""
        from fastforest._runtime.explaining.explanation import make_explanation

        return make_explanation(self._model, X, background)

    def tune(self, X: Any, params: Any = None, **options: Any) -> "TuningResult":
        """Measure which settings are fastest for rows like `X`, as `fastforest.tune` does."""
        from fastforest._tuning import tune

        return tune(self, X, params, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its tuned settings to a file that `fastforest.load` opens anywhere.

        A file at `path` is replaced in one step, so a failure leaves it whole. A model that needs
        Python code to predict is refused with a ValueError. `n_jobs` is not saved.
        """
        from fastforest._storage import Stored, encode
        from fastforest._storage.atomic import write_atomically

        write_atomically(path, encode(Stored(self._model.plan, self._model.tuned)))

    def __copy__(self) -> Self:
        return type(self)(self._model.with_n_jobs(self._model.n_jobs))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # All the parts are immutable, so a copy can share them.
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        from fastforest._storage import Stored, encode

        objects: dict[str, object] = {}
        file = b"".join(encode(Stored(self._model.plan, self._model.tuned), objects))
        return {"file": file, "objects": objects, "n_jobs": self._model.n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fastforest._storage import decode

        try:
            plan, tuned = decode(np.frombuffer(state["file"], np.uint8), state["objects"])
        except ValueError as error:
            raise ValueError(f"cannot unpickle a fastforest model: {error}") from None
        self._model = prepare(plan, state["n_jobs"], tuned)


def model_of(predictor: Predictor) -> Model:
    """Return the model behind `predictor`, for the package's own use."""
    return predictor._model  # noqa: SLF001 (the class is in this module)


def with_unseen_categories(plan: Plan, choice: str | None) -> Plan:
    """Return `plan` with the rule that the keyword `unseen_categories` asks for."""
    if check_unseen_categories(choice) is None:
        return plan
    for leaf in plan.leaves:
        schema = leaf.schema
        hashes = schema.hashed_features or (leaf.steps and leaf.steps.hashed_columns)
        if hashes and choice == "error":
            raise ValueError(
                'unseen_categories="error" needs a model that lists its categories, and CatBoost '
                "keeps only the hashes of some. It gives an unseen category the prior."
            )
        listed = schema.feature_categories or schema.ordered_categories or schema.lost_categories
        if leaf.uncompiled and not (hashes or listed or schema.numeric_categories):
            raise ValueError(
                "unseen_categories has no effect on the steps that scikit-learn runs, so set their "
                f"handle_unknown instead. In this pipeline, {leaf.uncompiled[-1].reason}."
            )
    return plan.with_unseen_category("refuse" if choice == "error" else "missing")


def check_unseen_categories(choice: str | None) -> str | None:
    """Return `choice`, if it is a value of the keyword `unseen_categories`."""
    if choice is not None and not (isinstance(choice, str) and choice in ("missing", "error")):
        raise ValueError(f'unseen_categories must be "missing", "error" or None, not {choice!r}')
    return choice


def load(
    source: object,
    *,
    n_jobs: int | None = None,
    mmap: bool = False,
    unseen_categories: Literal["missing", "error"] | None = None,
) -> Predictor:
    """Convert a fitted model, or read a model file.

    Parameters
    ----------
    source : model, str or path
        A fitted model of a supported library, the path of a model file, or a model that
        fastforest has already converted.
    n_jobs : int, optional
        The most threads to use. By default, every core that OpenMP, CPU affinity and the
        container's quota allow; negative values count back from there, as in joblib.
    mmap : bool
        Map a file written by `Predictor.save` instead of copying it, so that processes share one
        copy. While it is mapped, replace the file only by renaming, as `Predictor.save` does.
    unseen_categories : "missing" or "error", optional
        Whether a category that training did not see is scored as a missing value, or refused. It
        is saved with the model. By default the source's rule is kept.
    """
    check_n_jobs(n_jobs)
    check_unseen_categories(unseen_categories)
    if isinstance(source, str | os.PathLike):
        from fastforest._sources.files import naming_file, read_file

        with naming_file(source):
            plan, tuned, is_foreign = read_file(source, mapped=mmap)
            plan = with_unseen_categories(plan, unseen_categories)
            return Predictor(prepare(plan, n_jobs, tuned, defers_tables=is_foreign))
    if mmap:
        raise ValueError("mmap=True needs the path of a file written by Predictor.save")
    converted = getattr(source, "predictor_", source)
    if not isinstance(converted, Predictor):
        plan, tuned = to_plan(source), None
        _refuse_uncompiled(plan)
    elif unseen_categories is None:
        return Predictor(model_of(converted).with_n_jobs(n_jobs))
    else:
        plan, tuned = model_of(converted).plan, model_of(converted).tuned
    return Predictor(prepare(with_unseen_categories(plan, unseen_categories), n_jobs, tuned))


def _refuse_uncompiled(plan: Plan) -> None:
    for leaf in plan.leaves:
        if leaf.uncompiled:
            raise TypeError(
                f"In this pipeline, {leaf.uncompiled[-1].reason}. fastforest.accelerate and the "
                "estimators run such a step in scikit-learn, and compile what follows it."
            )
