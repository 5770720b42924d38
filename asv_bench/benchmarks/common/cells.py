"""The models of the cliff map: for each source, a plain model with one thing changed at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble

from .recipes import Fitted
from .to_onnx import to_onnx
from .wide import documents

N_ROWS = 4096
SOURCES = ("forest", "boosting", "lightgbm", "xgboost", "catboost", "onnx")
AXES: dict[str, tuple[float, ...]] = {
    "depth": (2, 4, 6, 8, 10, 12, 16),
    "leaves": (8, 32, 128, 512, 2048),
    "trees": (10, 1000),
    "features": (5, 300, 2000),
    "classes": (3, 10, 50),
    "density": (0.3, 0.02, 0.001),
}
_WORDS = 50


class Shape(NamedTuple):
    """A model's size. With `leaves`, depth is free; under a density of 1, rows are sparse text."""

    depth: int = 6
    leaves: int | None = None
    trees: int = 100
    features: int = 30
    classes: int = 2
    density: float = 1


class Cell(NamedTuple):
    """One model of the map."""

    source: str
    axis: str
    value: Any

    @property
    def name(self) -> str:
        return f"cliff_{self.source}_{self.axis}_{self.value}"

    @property
    def exists(self) -> bool:
        """ONNX has no sparse input, and CatBoost's trees have 2**depth leaves."""
        if self.source == "catboost":
            return self.axis != "leaves" and (self.axis != "depth" or self.value <= 12)
        return (self.source, self.axis) != ("onnx", "density")

    def fit(self) -> Fitted:
        """Return the fitted model, and rows that it has not seen."""
        shape = Shape(**{self.axis: self.value})
        X, y = _data(shape)
        model = _estimator(self.source, shape).fit(X[N_ROWS:], y[N_ROWS:])
        return to_onnx(model, X) if self.source == "onnx" else model, X[:N_ROWS]


CELLS = {
    cell.name: cell
    for source in SOURCES
    for axis, values in AXES.items()
    for value in values
    if (cell := Cell(source, axis, value)).exists
}


def _data(shape: Shape) -> tuple[Any, NDArray[Any]]:
    """Return just enough noisy rows to grow trees of that size."""
    n_rows = N_ROWS + min(max(1000, 4 * (shape.leaves or 2**shape.depth)), 6000)
    if shape.density < 1:
        return documents(n_rows, round(_WORDS / shape.density), _WORDS)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, shape.features), np.float32)
    scores = X @ rng.standard_normal((shape.features, shape.classes)) / shape.features**0.5
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def _estimator(source: str, shape: Shape) -> Any:
    depth, leaves = None if shape.leaves else shape.depth, shape.leaves
    if source == "forest":
        depth = None if shape.density < 1 else depth
        return ensemble.RandomForestClassifier(
            shape.trees, max_depth=depth, max_leaf_nodes=leaves, random_state=0
        )
    # Most boosters grow a tree for each class in each round.
    rounds = shape.trees if shape.classes == 2 else max(10, 2 * shape.trees // shape.classes)
    # Slow learning keeps the late trees large, and a few features per tree keep the fit short.
    rate, share = 0.02, 0.3 if shape.features < 100 else 0.05
    if source == "boosting":
        sizes = {"max_depth": depth, "max_leaf_nodes": leaves, "max_features": share}
        common = {"learning_rate": rate, "min_samples_leaf": 1, "random_state": 0, **sizes}
        if shape.density < 1 or shape.features > 100 or (leaves or 2**shape.depth) > 64:
            return ensemble.GradientBoostingClassifier(n_estimators=rounds, **common)
        return ensemble.HistGradientBoostingClassifier(max_iter=rounds, **common)
    if source == "catboost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return CatBoostClassifier(rounds, rate, depth, rsm=share, border_count=32, **quiet)
    common = {"n_estimators": rounds, "learning_rate": rate, "colsample_bytree": share, "n_jobs": 1}
    if source == "lightgbm":
        from lightgbm import LGBMClassifier

        leaves = leaves or min(2**shape.depth, 1024)
        return LGBMClassifier(
            max_depth=depth or -1, num_leaves=leaves, min_child_samples=1, verbose=-1, **common
        )
    from xgboost import XGBClassifier

    growth = {"max_leaves": leaves, "grow_policy": "lossguide"} if leaves else {}
    return XGBClassifier(max_depth=depth or 0, min_child_weight=0, max_bin=64, **growth, **common)
