"""Every length from one row to past two blocks, with the source library as judge."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor

import fastforest
from support import every_variant, with_settings


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(3, max_leaf_nodes=40, random_state=0),
        LGBMRegressor(n_estimators=4, num_leaves=9, n_jobs=1, verbose=-1),
    ],
    ids=["scikit-learn", "lightgbm"],
)
def test_every_batch_length(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1060, 3))
    y = X.sum(axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    model.fit(X, y)
    expected = getattr(model, "booster_", model).predict(X)
    for name, predictor in every_variant(with_settings(fastforest.load(model), rows_per_block=512)):
        # Those kernels take up to 64 rows at a time, and are slow under emulation.
        is_short = "across" in name or "short" in name or name == "no VBMI"
        for length in [*range(1, 135), len(X)] if is_short else range(1, len(X) + 1):
            got = predictor.predict(X[-length:])
            assert got.tobytes() == expected[-length:].tobytes(), (name, length)
