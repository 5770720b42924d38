"""A pipeline to serve, and servers on the loopback interface that stop with their test."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastforest


@functools.cache
def people():
    """Return a frame with a gap, text and integers, and a number that depends on all three."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(200) < 0.2, np.nan, rng.normal(40, 12, 200)),
            "town": rng.choice(["Oslo", "Åre", 'a "[{\\'], 200),
            "kids": rng.integers(0, 5, 200),
        }
    )
    return X, (X.age.fillna(55) / 12 + (X.town == "Oslo") * 2 + X.kids - 6).to_numpy()


@functools.cache
def pipeline():
    X, y = people()
    columns = make_column_transformer(
        (SimpleImputer(), ["age", "kids"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    )
    forest = RandomForestClassifier(6, max_depth=3, random_state=0)
    return make_pipeline(columns, forest).fit(X, np.where(y > 0, "stays", "går"))


def records_of(X):
    return X.astype(object).where(X.notna(), None).to_dict("records")


def expected_columns(model, X):
    """Return what `/predict` should give for a scikit-learn classifier."""
    pairs = zip(model.classes_, model.predict_proba(X).T, strict=True)
    return {"prediction": model.predict(X).tolist()} | {f"proba_{c}": p.tolist() for c, p in pairs}


class Server(NamedTuple):
    process: subprocess.Popen
    port: int
    client: httpx.Client
    log: Path


@contextlib.contextmanager
def running(model, *options, **environment):
    """Run `fastforest serve` on a free port, and yield once it answers."""
    log = model.with_suffix(".log")
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fastforest", "serve", model, "--port", "0", *options],
            env=os.environ
            | {"PYTHONPATH": str(Path(fastforest.__file__).parents[1])}
            | environment,
            stderr=file,
            start_new_session=True,
        )
    try:
        found = wait_for(lambda: re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text()), log)
        with httpx.Client(base_url=found[0], trust_env=False, timeout=60, verify=False) as client:
            wait_for(lambda: client.get("/v2/health/ready"), log)
            yield Server(process, int(found[1]), client, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, log):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.ConnectError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise AssertionError(f"waited in vain:\n{log.read_text()}")
