"""Whole pipelines on the data as they arrive, next to their trees alone and to scikit-learn.

`PYTHONPATH=asv_bench python -P -m benchmarks.pipelines` prints all the times at once.
"""

import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline

import fastforest

from .common.suite import choices

TRAINING_ROWS = 20_000
CASES = {"1 dict": 1, "100 dicts": 100, "100k frame": 100_000}


def _boosted(n_trees: int = 200, **options: Any) -> LGBMClassifier:
    return LGBMClassifier(n_estimators=n_trees, random_state=0, verbose=-1, n_jobs=1, **options)


def _one_hot() -> pre.OneHotEncoder:
    return pre.OneHotEncoder(handle_unknown="ignore")


def _ordinal() -> pre.OrdinalEncoder:
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


PARTS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "onehot_rf": lambda: (_one_hot(), RandomForestClassifier(max_depth=10, random_state=0)),
    "onehot_lgbm": lambda: (_one_hot(), _boosted()),
    "ordinal_hgb": lambda: (_ordinal(), HistGradientBoostingClassifier(early_stopping=False)),
    "target_lgbm": lambda: (pre.TargetEncoder(), _boosted()),
    "calibrated_lgbm": lambda: (
        _ordinal(),
        CalibratedClassifierCV(_boosted(), method="isotonic", cv=3),
    ),
}


@cache
def table(*n_categories: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return eight columns of numbers with gaps, a text column for each count, and labels."""
    rng, n_rows = np.random.default_rng(0), max(CASES.values())
    frame = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("number_")
    score = np.sin(frame).sum(axis=1) + rng.normal(size=n_rows)
    frame = frame.mask(rng.random(frame.shape) < 0.02)
    for count in n_categories:
        codes = np.concatenate([np.arange(count), rng.integers(0, count, n_rows - count)])
        frame[f"text_{count}"] = [f"word{code}" for code in codes]
        score += 2 * rng.normal(size=count)[codes]
    return frame, score > score.median()


def fit(encoder: Any, model: Any, frame: pd.DataFrame, labels: pd.Series) -> Pipeline:
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler())
    columns = ColumnTransformer(
        [("n", numbers, frame.columns[:8]), ("t", encoder, frame.columns[8:])]
    )
    return make_pipeline(columns, model).fit(frame[:TRAINING_ROWS], labels[:TRAINING_ROWS])


@cache
def fitted(name: str) -> Pipeline:
    return fit(*PARTS[name](), *table(16, 3, 100))


@cache
def with_categories(count: int) -> Pipeline:
    return fit(_one_hot(), _boosted(100, min_child_samples=2), *table(count))


def as_case(frame: pd.DataFrame, case: str) -> Any:
    if case == "100k frame":
        return frame
    records = frame[-CASES[case] :].to_dict("records")
    return records[0] if len(records) == 1 else records


class Pipelines:
    """The trees alone get rows that were prepared beforehand, which is the floor."""

    param_names = ("pipeline", "case", "runtime")
    params = (
        choices(list(PARTS), ["ordinal_hgb"]),
        choices(list(CASES), ["1 dict"]),
        ["scikit-learn", "trees alone", "accelerate", "fastforest"],
    )
    timeout = 300

    def setup(self, name: str, case: str, runtime: str) -> None:
        pipeline, frame = fitted(name), table(16, 3, 100)[0]
        self.X = X = as_case(frame, case)
        if runtime == "scikit-learn":
            self.X = [X] if isinstance(X, dict) else X
            self.predict = lambda X: pipeline.predict_proba(pd.DataFrame(X))
        elif runtime == "trees alone":
            rows = pipeline[0].transform(frame[-CASES[case] :])
            self.X = np.ascontiguousarray(rows.toarray() if hasattr(rows, "toarray") else rows)
            self.predict = fastforest.load(pipeline[-1], n_jobs=1).predict
        elif runtime == "accelerate":
            self.predict = fastforest.accelerate(pipeline).predict_proba
        else:
            self.predict = fastforest.load(pipeline, n_jobs=1).predict

    def time_predict(self, *_: object) -> None:
        self.predict(self.X)


class ManyCategories:
    """One one-hot column, whose cost should hardly grow with its categories."""

    param_names = ("n_categories", "case")
    params = (choices([10, 10_000], [10]), choices(list(CASES), ["1 dict"]))

    def setup(self, count: int, case: str) -> None:
        self.predict = fastforest.load(with_categories(count), n_jobs=1).predict
        self.X = as_case(table(count)[0], case)

    def time_predict(self, *_: object) -> None:
        self.predict(self.X)


class Compiling:
    """From a fitted pipeline to a predictor."""

    param_names = ("n_trees",)
    params = (choices([1000], [10]),)

    def setup(self, n_trees: int) -> None:
        self.pipeline = fit(_one_hot(), _boosted(n_trees), *table(16, 3, 100))

    def time_load(self, _: int) -> None:
        fastforest.load(self.pipeline)


def _timer(suite: type, *params: object) -> tuple[timeit.Timer, int]:
    benchmark = suite()
    benchmark.setup(*params)
    timer = timeit.Timer(getattr(benchmark, "time_predict", lambda: benchmark.time_load(0)))
    return timer, max(1, int(0.005 / min(timer.repeat(2, 1))))


def _print_table(rows: dict[str, list[tuple[timeit.Timer, int]]]) -> None:
    """Let the cells take turns, so that a machine whose speed drifts treats them alike."""
    rounds = [
        [[timer.timeit(n) / n for timer, n in row] for row in rows.values()] for _ in range(12)
    ]
    for label, times in zip(rows, np.min(rounds, axis=0), strict=True):
        print(f"{label:32}" + "".join(f"{time * 1e6:12.1f}" for time in times), flush=True)


if __name__ == "__main__":
    print(f"{'microseconds':32}" + "".join(f"{case:>12}" for case in CASES))
    for name in PARTS:
        _print_table(
            {
                f"{name:18}{runtime}": [_timer(Pipelines, name, case, runtime) for case in CASES]
                for runtime in Pipelines.params[2][1:]
            }
        )
    _print_table(
        {
            f"{count:,} categories": [_timer(ManyCategories, count, case) for case in CASES]
            for count in ManyCategories.params[0]
        }
    )
    _print_table({"compiling 1,000 trees": [_timer(Compiling, 1000)]})
