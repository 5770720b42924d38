"""`fastforest demo`: fits a few models, then compares our answers and times with their own."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastforest._estimators import FastForestRegressor

_ROWS = 20_000
_REPEATS = 3
_LINE = "{:<26}{:>12}{:>12}{:>10}   {}"


def run(options: argparse.Namespace) -> int:
    """Return 1 if any answer differs from the source's."""
    X, y = load_diabetes(return_X_y=True)
    rows = X[np.random.default_rng(0).integers(len(X), size=_ROWS)]
    models = {"Random forest, 100 trees": RandomForestRegressor(100, max_depth=6, random_state=0)}
    try:
        from lightgbm import LGBMRegressor
    except (ImportError, OSError) as error:
        print(f"Leaving LightGBM out, since lightgbm cannot be imported ({error}).\n")
    else:
        models["LightGBM, 200 trees"] = LGBMRegressor(n_estimators=200, n_jobs=1, verbose=-1)

    print(f"Fitting on scikit-learn's diabetes data: {len(X)} patients, {X.shape[1]} features.")
    print(f"Predicting {_ROWS:,} rows drawn from it, on one thread, best of {_REPEATS} runs.\n")
    print(_LINE.format("Model", "source", "fastforest", "speed-up", "answers"), flush=True)
    agreements = [_compare(name, model.fit(X, y), rows) for name, model in models.items()]
    pipeline = _pipeline().fit(X, y)
    agreements.append(_compare("Pipeline, all rows", pipeline, rows))
    agreements.append(_compare("Pipeline, one row", pipeline, rows[:1]))
    return 0 if all(agreements) else 1


def _pipeline() -> Pipeline:
    """Return a forest behind an imputer, a scaler and a one-hot encoder of age and sex."""
    columns = ColumnTransformer(
        [("categories", OneHotEncoder(handle_unknown="ignore"), [0, 1])],
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(columns, RandomForestRegressor(100, max_depth=6, random_state=0))


def _compare(name: str, model: Any, rows: NDArray[Any]) -> bool:
    expected, theirs = _timed(model.predict, rows)
    answers, ours = _timed(FastForestRegressor(model, n_jobs=1).predict, rows)
    n_wrong = np.count_nonzero(answers != expected)
    verdict = f"DIFFERENT in {n_wrong:,} of {len(rows):,} rows" if n_wrong else "identical"
    times = f"{theirs * 1e3:.3f} ms", f"{ours * 1e3:.3f} ms", f"{theirs / ours:.1f}x"
    print(_LINE.format(name, *times, verdict), flush=True)
    return not n_wrong


def _timed(predict: Callable[[Any], Any], rows: NDArray[Any]) -> tuple[NDArray[Any], float]:
    seconds = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        answers = predict(rows)
        seconds.append(time.perf_counter() - start)
    return answers, min(seconds)
