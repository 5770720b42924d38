"""What it costs to score data as they arrive, next to the same rows as a float array.

`PYTHONPATH=asv_bench python -P -m benchmarks.inputs` prints all the times at once.
"""

import json
import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import fastforest

from .common.suite import choices

CONTAINERS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "records": lambda frame: json.loads(frame.to_json(orient="records")),
    "pandas": lambda frame: frame.astype(dict.fromkeys(_category_columns(frame), str)),
    "pandas_category": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(CONTAINERS["pandas"](frame)),
    "arrow": lambda frame: pa.table(CONTAINERS["pandas"](frame).reset_index(drop=True)),
}
FRESH_ROWS = 100
ONE_ROW: dict[str, Callable[[dict[str, Any], pd.DataFrame], Any]] = {
    "records": lambda record, _: record,
    "pandas": lambda record, _: pd.DataFrame([record]),
    "pandas_category": lambda record, like: pd.DataFrame([record]).astype(like.dtypes),
    "polars": lambda record, _: pl.DataFrame([record]),
    "arrow": lambda record, _: pa.Table.from_pylist([record]),
}


def _category_columns(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes("category"))


@cache
def workload(n_numbers: int, n_texts: int, n_rows: int) -> tuple[Any, pd.DataFrame]:
    """Return a default LightGBM model, and rows of numbers and of words of 2 to 14 letters."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("number_")
    label = np.sin(frame.iloc[:, :8]).sum(axis=1) + rng.normal(size=n_rows)
    for n_words in (16, 3, 100)[:n_texts]:
        letters = list("abcdefghijklmnopqrstuvwxyz")
        words = {"".join(rng.choice(letters, rng.integers(2, 15))) for _ in range(n_words)}
        codes = rng.integers(0, len(words), n_rows)
        frame[f"text_{n_words}"] = pd.Categorical.from_codes(codes, sorted(words))
        label += rng.normal(size=len(words))[codes]
    rounds, data = 100 if n_texts else 10, lightgbm.Dataset(frame[:10_000], label[:10_000])
    return lightgbm.train({"verbose": -1, "num_threads": 1}, data, rounds), frame


def as_container(frame: pd.DataFrame, container: str) -> Any:
    """Return the rows of `frame` in `container`. One record is a dict, and not a list."""
    if container == "array":
        codes = {name: frame[name].cat.codes for name in _category_columns(frame)}
        return np.ascontiguousarray(frame.assign(**codes), float)
    X = CONTAINERS[container](frame)
    return X[0] if container == "records" and len(X) == 1 else X


class MixedColumns:
    """Eight columns of numbers and three of text."""

    param_names = ("container", "n_rows")
    params = (["array", *CONTAINERS], choices([1, 100, 100_000], [1]))

    def setup(self, container: str, n_rows: int) -> None:
        booster, frame = workload(8, 3, max(n_rows, 10_000))
        self.predict = fastforest.load(booster, n_jobs=1).predict
        self.X = as_container(frame[:n_rows], container)

    def time_predict(self, *_: object) -> None:
        self.predict(self.X)


class FreshRows:
    """A new frame of one row for each call, as in a service: some libraries cache their export."""

    param_names = ("container",)
    params = (choices(list(ONE_ROW), ["arrow"]),)
    number, warmup_time = 1, 0

    def setup(self, container: str) -> None:
        booster, frame = workload(8, 3, 10_000)
        self.predict = fastforest.load(booster, n_jobs=1).predict
        records = CONTAINERS["records"](frame[: FRESH_ROWS + 1])
        first, *self.frames = (ONE_ROW[container](record, frame) for record in records)
        self.predict(first)

    def time_predict(self, *_: object) -> None:
        for X in self.frames:
            self.predict(X)


class WideRow:
    """One row of 2,000 numbers."""

    param_names = ("container", "runtime")
    params = (choices(["pandas", "polars", "arrow"], ["arrow"]), ["lightgbm", "fastforest"])

    def setup(self, container: str, runtime: str) -> None:
        booster, frame = workload(2000, 0, 100)
        model = booster if runtime == "lightgbm" else fastforest.load(booster, n_jobs=1)
        self.predict, self.X = model.predict, as_container(frame[:1], container)

    def time_predict(self, *_: object) -> None:
        self.predict(self.X)


def _microseconds(benchmark: Any, *params: object) -> float:
    benchmark.setup(*params)
    timer = timeit.Timer(benchmark.time_predict)
    number = max(1, int(0.01 / min(timer.repeat(3, 1))))
    return min(timer.repeat(12, number)) / number * 1e6


def _microseconds_when_fresh(container: str) -> float:
    benchmark = FreshRows()
    times = timeit.repeat(
        benchmark.time_predict, lambda: benchmark.setup(container), number=1, repeat=7
    )
    return min(times) / FRESH_ROWS * 1e6


if __name__ == "__main__":
    print(f"{'microseconds':16}{'fresh row':>12}")
    for name in ONE_ROW:
        print(f"{name:16}{_microseconds_when_fresh(name):12.2f}", flush=True)
    for suite in (MixedColumns, WideRow):
        containers, cases = suite.params
        print(f"\n{'microseconds':16}" + "".join(f"{case:>12}" for case in cases))
        for name in containers:
            times = (_microseconds(suite(), name, case) for case in cases)
            print(f"{name:16}" + "".join(f"{time:12.2f}" for time in times), flush=True)
