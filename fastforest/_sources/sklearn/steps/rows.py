"""The steps that AdaBoost, bagging and `RFE` put in front of their members."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from sklearn.utils import check_array

from fastforest._sources.sklearn.steps import private
from fastforest._sources.sklearn.steps.tables import Table, Trace

# scikit-learn 1.6 renamed it.
_FINITE_KEYWORD = next(n for n in signature(check_array).parameters if n.endswith("_all_finite"))


class CheckedRows:
    """Makes one array of the data, and hands on the columns `features`."""

    def __init__(self, model: Any, features: Sequence[int], allow_nan: bool) -> None:
        self.n_features_in_, self.features = model.n_features_in_, list(features)
        self.allow_nan = allow_nan
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_

    def transform(self, X: Any) -> Any:
        """Return the columns of `X` that the member was trained on."""
        options = {_FINITE_KEYWORD: not self.allow_nan}
        return check_array(X, ["csr", "csc"], dtype=None, **options)[:, self.features]

    def trace(self, trace: Trace, table: Table) -> Table:
        """Do the same to symbolic columns."""
        table = trace.as_array(table)
        if not self.allow_nan:
            trace.check_finite(table.columns, allow_nan=False)
        return table._replace(columns=[table.columns[feature] for feature in self.features])


class KeptColumns:
    """Hands on the columns that an `RFE` kept for its own model, and a frame as a frame."""

    def __init__(self, eliminator: Any) -> None:
        self.eliminator = eliminator
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(eliminator, name):
                setattr(self, name, getattr(eliminator, name))

    def transform(self, X: Any) -> Any:
        """Return the columns of `X` that the model was trained on."""
        return private.model_input(self.eliminator, X)


def step_before_model(eliminator: Any) -> Any:
    """Return the step that an `RFE` runs before it asks its own model."""
    return KeptColumns(eliminator) if private.keeps_frames(eliminator) else eliminator
