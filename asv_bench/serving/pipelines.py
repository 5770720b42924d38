"""The pipelines to serve, fitted on made-up orders with eight numbers and three texts."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastforest

MODELS: dict[str, Callable[[], Any]] = {
    "lightgbm": lambda: LGBMClassifier(random_state=0, verbose=-1, n_jobs=1),
    "forest": lambda: ensemble.RandomForestClassifier(max_depth=10, random_state=0),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(random_state=0),
}
_N_TRAIN, _N_REQUESTS = 10_000, 2000
_NUMBERS = ["age", "income", "basket", "visits", "distance", "discount", "tenure", "returns"]
_TEXTS = {"channel": 3, "region": 16, "shop": 100}


def write_files(name: str, folder: Path) -> None:
    """Write the pipeline as model.pickle and model.ff, and new records as requests.jsonl."""
    rng, n_rows = np.random.default_rng(0), _N_TRAIN + _N_REQUESTS
    X = pd.DataFrame(rng.normal(50, 15, (n_rows, len(_NUMBERS))).round(2), columns=_NUMBERS)
    score = np.sin(X / 10).sum(axis=1) + rng.normal(size=n_rows)
    X = X.mask(rng.random(X.shape) < 0.02)
    for column, count in _TEXTS.items():
        codes = rng.integers(count, size=n_rows)
        X[column] = [f"{column} {code}" for code in codes]
        score += rng.normal(size=count)[codes]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), _NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(_TEXTS)),
    )
    y = (score > score.median()).astype(int)
    pipeline = make_pipeline(columns, MODELS[name]()).fit(X[:_N_TRAIN], y[:_N_TRAIN])
    folder.mkdir(parents=True, exist_ok=True)
    X[_N_TRAIN:].to_json(folder / "requests.jsonl", orient="records", lines=True)
    (folder / "model.pickle").write_bytes(pickle.dumps(pipeline))
    fastforest.load(pipeline).save(folder / "model.ff")
