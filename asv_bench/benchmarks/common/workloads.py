"""Named workloads, and the cache of their fitted models and of what peers build from them."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import recipes, wide
from .cells import CELLS
from .to_onnx import to_onnx

CACHE_VARIABLE = "FASTFOREST_BENCH_CACHE"
MODELS_VARIABLE = "FASTFOREST_BENCH_MODELS"
FROZEN_VARIABLE = "FASTFOREST_BENCH_FROZEN"
"""When set, a peer whose build is not in the cache is left out."""
_DERIVED_SUFFIXES = (
    ".txt",
    ".json",
    ".cbm",
    ".onnx",
    ".lleaves",
    ".tl2cgen.so",
    ".lignum.so",
    ".onedal",
)

Recipe = Callable[[], recipes.Fitted]


class Unavailable(NotImplementedError):
    """A library is not installed, or does not take this model. asv counts this as a skip."""


@contextmanager
def skipping_missing_packages() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if str(error.name).startswith("fastforest"):
            raise
        raise Unavailable(f"{error.name} is not installed") from error


@dataclass(frozen=True)
class Workload:
    """A fitted model, and rows that it has not seen."""

    name: str
    model: Any
    X: recipes.Rows

    @property
    def library(self) -> str:
        """One of sklearn, lightgbm, xgboost, catboost and onnx."""
        return type(self.model).__module__.partition(".")[0].partition("_")[0]

    @property
    def is_classifier(self) -> bool:
        return hasattr(self.model, "predict_proba")

    @property
    def booster(self) -> Any:
        self.require("lightgbm", "xgboost")
        if self.library == "xgboost":
            return self.model.get_booster()
        return getattr(self.model, "booster_", self.model)

    def require(self, *libraries: str) -> None:
        if self.library not in libraries:
            raise Unavailable(f"takes no {self.library} model")

    def path(self, suffix: str) -> Path:
        return cache_folder() / f"{self.name}{suffix}"

    def built(self, suffix: str, build: Callable[[Path], object]) -> Path:
        """What a peer compiles or converts from this model, made by `build` the first time."""
        if os.environ.get(FROZEN_VARIABLE) and not self.path(suffix).exists():
            raise Unavailable("its build is not in the cache")
        return _cached(self.path(suffix), build)

    def source_file(self) -> Path:
        return self.onnx_file() if self.library == "onnx" else self.booster_file()

    def booster_file(self) -> Path:
        if self.library == "catboost":
            return _cached(self.path(".cbm"), lambda path: self.model.save_model(str(path)))
        suffix = ".json" if self.library == "xgboost" else ".txt"
        return _cached(self.path(suffix), self.booster.save_model)

    def onnx_file(self) -> Path:
        self.require("sklearn", "lightgbm", "xgboost", "onnx")
        is_source = self.library == "onnx"

        def write(path: Path) -> None:
            graph = self.model if is_source else to_onnx(self.model, self.X)
            path.write_bytes(graph.SerializeToString())

        return _cached(self.path(".onnx"), write) if is_source else self.built(".onnx", write)


def _xgboost_as_onnx() -> recipes.Fitted:
    source = load("xgb_500x6")
    return to_onnx(source.model, source.X), source.X


HEADLINE: dict[str, Recipe] = {
    "rf_iris_4": partial(recipes.iris_forest, 4, 1),
    "rf_iris_50_multi": partial(recipes.iris_forest, 50, 2),
    "rf_depth_10": recipes.limited_forest,
    "extra_depth_10": partial(recipes.limited_forest, extra_trees=True),
    "rf_deep": partial(recipes.grown_forest, 50_000),
    "lgbm_rf_1000": partial(recipes.lightgbm_forest, 1000),
    "lgbm_500x31": partial(recipes.lightgbm_classifier, 500, 31),
    "lgbm_200x255": partial(recipes.lightgbm_classifier, 200, 255),
    "lgbm_multiclass": partial(recipes.lightgbm_classifier, 600, 15, n_classes=5, max_depth=5),
    "lgbm_flights": recipes.lightgbm_flights,
    "lgbm_default": partial(recipes.default_booster, "lightgbm"),
    "lgbm_default_wide": partial(recipes.default_booster, "lightgbm", 300),
    "xgb_default": partial(recipes.default_booster, "xgboost"),
}
SHAPES: dict[str, Recipe] = {
    "lgbm_stumps": partial(recipes.lightgbm_classifier, 500, 2),
    "lgbm_10_trees": partial(recipes.lightgbm_classifier, 10, 31),
    "lgbm_rf_10000": partial(recipes.lightgbm_forest, 10_000),
    "lgbm_1000_leaves": partial(recipes.lightgbm_classifier, 50, 1000),
    "lgbm_2000_features": recipes.lightgbm_wide,
    "lgbm_5000_levels": recipes.lightgbm_many_levels,
    "rf_26_classes": partial(recipes.forest_classifier, 26, 5000),
    "rf_deep_classifier": partial(recipes.forest_classifier, 2, 20_000),
    "rf_no_huge_tree": partial(wide.forest_with_huge_tree, 0),
    "rf_one_huge_tree": partial(wide.forest_with_huge_tree, 1),
}
SPARSE: dict[str, Recipe] = {
    "rf_10_tfidf": partial(wide.text_classifier, "forest", 10),
    "rf_100_tfidf": partial(wide.text_classifier, "forest"),
    "gb_tfidf": partial(wide.text_classifier, "boosting"),
    "lgbm_tfidf": partial(wide.text_classifier, "lightgbm"),
    "xgb_tfidf": partial(wide.text_classifier, "xgboost"),
}
SINGLE_TREES: dict[str, Recipe] = {
    "tree_200_features": partial(wide.single_tree, 200),
    "tree_2000_features": partial(wide.single_tree, 2000),
    "tree_100_classes": partial(wide.single_tree, 30, 100),
}
FORMATS: dict[str, Recipe] = {
    "xgb_500x6": recipes.xgboost_regressor,
    "onnx_500x6": _xgboost_as_onnx,
}
CATBOOST: dict[str, Recipe] = {
    "catboost_default": recipes.catboost_classifier,
    "catboost_8_categories": recipes.catboost_categories,
    "catboost_depth_10": partial(recipes.catboost_classifier, iterations=200, depth=10),
    "catboost_7_classes": partial(
        recipes.catboost_classifier, n_classes=7, iterations=500, rsm=0.1
    ),
    "catboost_wide": partial(recipes.catboost_classifier, n_features=300, rsm=0.02),
}
FRAMES: dict[str, Recipe] = {
    "rf_frame": partial(recipes.fitted_on_frame, "sklearn"),
    "lgbm_frame": partial(recipes.fitted_on_frame, "lightgbm"),
    "xgb_frame": partial(recipes.fitted_on_frame, "xgboost"),
}
_OTHERS: dict[str, Recipe] = {
    "rf_grown": partial(recipes.grown_forest, 1000),
    "lgbm_100x31": partial(recipes.lightgbm_classifier, 100, 31),
    "xgb_100x6": partial(recipes.xgboost_regressor, 100),
    "lgbm_rf_10": partial(recipes.lightgbm_forest, 10),
    "lgbm_rf_100": partial(recipes.lightgbm_forest, 100),
}
_RECIPES = HEADLINE | SHAPES | SPARSE | SINGLE_TREES | FORMATS | CATBOOST | FRAMES | _OTHERS
GROWING_FORESTS = tuple(f"lgbm_rf_{n_trees}" for n_trees in (10, 100, 1000, 10_000))


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or Path(__file__).parents[2] / ".cache")


def model_files() -> dict[str, partial[recipes.Fitted]]:
    """Two recipes for each LightGBM text model in the folder that the user named, if any."""
    folder = os.environ.get(MODELS_VARIABLE)
    draws = {"": recipes.lightgbm_file, "_by_bins": recipes.lightgbm_file_by_bins}
    return {
        path.stem + suffix: partial(draw, path)
        for path in (sorted(Path(folder).glob("*.txt")) if folder else [])
        for suffix, draw in draws.items()
    }


def names() -> list[str]:
    return [*_RECIPES, *model_files()]


def load(name: str) -> Workload:
    """Fitted on first use, and read from the cache ever after."""
    if recipe := model_files().get(name):
        # With the digest in its name, a changed file never meets what peers built from the old one.
        digest = hashlib.sha256(recipe.args[0].read_bytes()).hexdigest()[:8]
        return from_recipe(f"{name}-{digest}", recipe)
    return from_recipe(name, CELLS[name].fit if name in CELLS else _RECIPES[name])


def from_recipe(name: str, recipe: Recipe) -> Workload:
    def fit(path: Path) -> None:
        model, X = recipe()
        for suffix in _DERIVED_SUFFIXES:
            (cache_folder() / f"{name}{suffix}").unlink(missing_ok=True)
        with path.open("wb") as file:
            pickle.dump((model, np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X), file)

    with skipping_missing_packages():
        path = _cached(cache_folder() / f"{name}.pickle", fit)
        with path.open("rb") as file:
            return Workload(name, *pickle.load(file))


def _cached(path: Path, write: Callable[[Path], object]) -> Path:
    """Call `write` unless `path` exists. A run that is cut short leaves no half-written entry."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{os.getpid()}-{path.name}")
        try:
            write(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return path
