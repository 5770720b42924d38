"""CatBoost as the last step of a pipeline, and inside other meta-estimators."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import fastforest
from support.catboost_models import (
    CATEGORICAL,
    QUIET,
    assert_same,
    assert_within_4_ulp,
    frame,
    new_frame,
)

X, y = frame()
ROWS = new_frame(60)
SMALL = {"iterations": 15, "depth": 4, "learning_rate": 0.4, "max_ctr_complexity": 3, **QUIET}
TEXT, NUMBERS = ["town", "size"], ["x", "noise"]


def columns(for_text):
    numeric = make_pipeline(SimpleImputer(), StandardScaler())
    parts = ((for_text, TEXT), (numeric, NUMBERS), ("passthrough", ["code"]))
    return make_column_transformer(*parts, verbose_feature_names_out=False, sparse_threshold=0)


def with_gaps(rows):
    return rows.assign(town=rows.town.astype(object).where(rows.noise < 1, np.nan))


CASES = {
    "passed through": (lambda: columns("passthrough"), [0, 1, 4], lambda rows: rows),
    "imputed": (lambda: columns(SimpleImputer(strategy="constant")), [0, 1], with_gaps),
    "named": (
        lambda: columns("passthrough").set_output(transform="pandas"),
        TEXT,
        lambda rows: rows,
    ),
    "ordinal": (
        lambda: columns(
            OrdinalEncoder(dtype=np.int64, handle_unknown="use_encoded_value", unknown_value=-1)
        ).set_output(transform="pandas"),
        TEXT,
        lambda rows: rows,
    ),
    "one-hot": (lambda: columns(OneHotEncoder(handle_unknown="ignore")), None, lambda rows: rows),
}


@pytest.mark.parametrize("case", CASES)
def test_as_the_last_step(case, tmp_path):
    make, categorical, change = CASES[case]
    pipeline = make_pipeline(make(), CatBoostRegressor(cat_features=categorical, **SMALL))
    pipeline.fit(change(X), y)
    rows = change(ROWS)
    # Saving fails unless every step was compiled.
    fastforest.load(pipeline).save(tmp_path / "model.ff")
    predictor = fastforest.load(tmp_path / "model.ff")
    assert_same(predictor.predict(rows), pipeline.predict(rows))
    assert_same(predictor.predict(rows.to_dict("records")), pipeline.predict(rows))
    assert_same(fastforest.accelerate(pipeline).predict(rows), pipeline.predict(rows))


def test_inside_meta_estimators():
    options = SMALL | {"iterations": 4, "cat_features": tuple(CATEGORICAL)}
    members = [(str(seed), CatBoostRegressor(random_seed=seed, **options)) for seed in range(2)]
    voting = VotingRegressor(members).fit(X, y)
    assert_same(fastforest.load(voting).predict(ROWS), voting.predict(ROWS))
    calibrated = CalibratedClassifierCV(CatBoostClassifier(**options), cv=2).fit(X, (y > 4) * 1)
    assert_within_4_ulp(fastforest.load(calibrated).predict(ROWS), calibrated.predict_proba(ROWS))
