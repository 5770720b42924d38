"""Seeded random pipelines, the data for them, and rows at which their answers jump."""

import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

NUMBERS, WHOLE, TEXTS = ["age", "pay", "gap"], ["rank", "kids"], ["town", "job"]
TOWNS = ["Oslo", "Åre", "Lund", "Bergen", "Turku", "Pori", "Umeå", "Aarhus"]


def make_frame(seed=0, n_rows=200, floats="float64", integers="int64"):
    """Return people with gaps in `gap` and `job`, and a target that depends on every column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(40, 12, n_rows).astype(floats),
            "town": rng.choice(TOWNS, n_rows, p=np.arange(1, 9) / 36),
            "pay": np.exp(rng.normal(3, 1, n_rows)).round(1).astype(floats),
            "rank": rng.integers(1, 100, n_rows).astype(integers),
            "job": rng.choice(np.array(["cook", "nurse", "pilot", np.nan], object), n_rows),
            "gap": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)).astype(
                floats
            ),
            "kids": rng.integers(0, 6, n_rows).astype(integers),
        }
    )
    effects = [pd.factorize(X[name])[0] % 3 for name in ("town", "job", "kids")]
    y = X.age / 12 + np.log(X.pay) + X["rank"] / 30 + X.gap.fillna(2) + sum(effects)
    return X, np.asarray(y - y.median(), np.float64)


def usual_pipeline(model, encoder=None):
    """Return the pipeline that most users write."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler())
    encoder = encoder or pre.OneHotEncoder(handle_unknown="ignore")
    columns = ColumnTransformer([("n", numbers, NUMBERS + WHOLE), ("t", encoder, TEXTS)])
    return make_pipeline(columns, model)


def answer_of(pipeline, X):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return pipeline.predict_proba(X) if is_classifier(pipeline) else pipeline.predict(X)


def assert_same_outcome(predictor, pipeline, X):
    """Assert that both give the same bits or that both refuse, and say whether they answered."""
    try:
        expected = answer_of(pipeline, X)
    except (TypeError, ValueError):
        with pytest.raises((TypeError, ValueError)):
            predictor.predict(X)
        return False
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(predictor.predict(X), expected, strict=True)
    return True


def rows_at_thresholds(predictor, X, seed=0):
    """Return rows in which one number is at or beside a value where the answer jumps.

    The predictor finds them, so the source disagrees with it if it is off by one bit.
    """
    is_frame = isinstance(X, pd.DataFrame)
    floats = X.select_dtypes("floating") if is_frame else X
    cells = np.array(floats)
    # Each row varies one of its cells, towards the value that another row has there.
    varied = np.arange(len(X)), np.arange(len(X)) % cells.shape[1]
    values, bits = cells[varied], np.dtype(f"i{cells.itemsize}")
    others = np.copysign(np.random.default_rng(seed).permutation(cells)[varied], values)

    def with_bits(patterns):
        cells[varied] = patterns.view(cells.dtype)
        return (
            X.assign(**dict(zip(floats, cells.T.copy(), strict=True))) if is_frame else cells.copy()
        )

    def answers(patterns):
        return predictor.predict(with_bits(patterns)).reshape(len(X), -1)

    # Between two numbers of one sign, the bit patterns are in order.
    usable = (np.abs(values) > 1e-3) & (np.abs(others) > 1e-3)
    low, high = values.view(bits), np.where(usable, others, values).view(bits)
    at_low = answers(low)
    while (np.abs(high - low) > 1).any():
        middle = low + (high - low) // 2
        stays = (answers(middle) == at_low).all(axis=1)
        low, high = np.where(stays, middle, low), np.where(stays, high, middle)
    found = [with_bits(low + (step * usable).astype(bits)) for step in range(-2, 3)]
    return pd.concat(found, ignore_index=True) if is_frame else np.vstack(found)


class RandomPipelines:
    """Draws steps with random options."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.is_dense = self.rng.random() < 0.5

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flip(self):
        return self.one_of(True, False)

    def numeric_step(self):
        one_of, flip = self.one_of, self.flip
        return one_of(
            pre.StandardScaler(with_mean=flip(), with_std=one_of(True, True, False)),
            pre.MinMaxScaler(one_of((0, 1), (-0.3, 7.1)), clip=flip()),
            pre.MaxAbsScaler(),
            pre.RobustScaler(with_centering=flip(), with_scaling=flip(), unit_variance=flip()),
            pre.QuantileTransformer(n_quantiles=one_of(7, 50), output_distribution="uniform"),
            pre.QuantileTransformer(n_quantiles=one_of(7, 50), output_distribution="normal"),
            pre.PowerTransformer(standardize=flip()),
            pre.FunctionTransformer(validate=False, feature_names_out="one-to-one"),
        )

    def imputer(self):
        strategy = self.one_of("mean", "median", "most_frequent", "constant")
        fill = self.one_of(None, -1) if strategy == "constant" else None
        return SimpleImputer(strategy=strategy, fill_value=fill, add_indicator=self.flip())

    def numbers(self):
        steps = [self.numeric_step() for _ in range(self.rng.integers(3))]
        if self.rng.random() < 0.7:
            steps.insert(self.rng.integers(len(steps) + 1), self.imputer())
            encode = self.one_of("ordinal", "onehot-dense", *["onehot"] * (not self.is_dense))
            dtype = self.one_of(None, np.float32, np.float64)
            bins = pre.KBinsDiscretizer(6, encode=encode, strategy="uniform", dtype=dtype)
            steps += self.one_of([], [], [], [bins], [pre.Binarizer(threshold=0.3)])
        chain = make_pipeline(*steps) if steps else "passthrough"
        if self.rng.random() < 0.8:
            return chain
        gaps = MissingIndicator(features=self.one_of("all", "missing-only"))
        return FeatureUnion([("a", chain), ("b", gaps)], transformer_weights={"a": 0.7})

    def positives(self):
        function = pre.FunctionTransformer(
            self.one_of(np.log, np.log1p, np.sqrt),
            validate=self.flip(),
            feature_names_out="one-to-one",
        )
        first = self.one_of(
            function, function, pre.PowerTransformer("box-cox", standardize=self.flip())
        )
        return make_pipeline(first, *[self.numeric_step()] * self.flip())

    def encoder(self):
        one_of = self.one_of
        rare = one_of({}, {}, {"min_frequency": 15}, {"max_categories": 4})
        one_hot = pre.OneHotEncoder(
            handle_unknown=one_of("ignore", "ignore", "infrequent_if_exist", "error"),
            drop=one_of(None, None, "first", "if_binary"),
            sparse_output=not self.is_dense,
            dtype=one_of(np.float64, np.float64, np.float32, np.int8),
            **rare,
        )
        unknown = {"handle_unknown": "use_encoded_value", "unknown_value": one_of(-1, np.nan)}
        ordinal = pre.OrdinalEncoder(
            encoded_missing_value=one_of(-2, np.nan), **one_of(unknown, unknown, {}), **rare
        )
        return one_of(one_hot, one_hot, ordinal, pre.TargetEncoder(cv=2))

    def categories(self, fill):
        imputers = (
            SimpleImputer(strategy="most_frequent"),
            SimpleImputer(strategy="constant", fill_value=fill),
        )
        return make_pipeline(*[self.one_of(*imputers)] * self.flip(), self.encoder())

    def selector(self):
        return self.one_of(
            selection.VarianceThreshold(0.05),
            selection.SelectKBest(selection.f_regression, k=4),
            selection.SelectFromModel(DecisionTreeRegressor(random_state=0), threshold="median"),
            selection.RFE(DecisionTreeRegressor(random_state=0), step=0.3),
        )

    def model(self):
        small = {"n_estimators": 8, "n_jobs": 1, "random_state": 0}
        boosted = {**small, "verbose": -1, "min_child_samples": 3}
        return self.one_of(
            RandomForestClassifier(**small),
            GradientBoostingRegressor(n_estimators=8, max_depth=5, random_state=0),
            HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=3),
            LGBMClassifier(**boosted, zero_as_missing=self.flip()),
            LGBMRegressor(**boosted, linear_tree=self.flip()),
            XGBRegressor(**small, tree_method="hist"),
            XGBRegressor(
                **small, tree_method=self.one_of("hist", "exact"), missing=self.one_of(np.nan, 0)
            ),
        )

    def pipeline(self):
        one_of = self.one_of
        parts = [
            ("numbers", self.numbers(), one_of(NUMBERS, [0, 5], [*NUMBERS, "rank"], slice(5, 7))),
            ("positives", self.positives(), one_of(["pay"], ["rank"], ["pay", "rank"])),
            (
                "texts",
                self.categories("none"),
                one_of(TEXTS, make_column_selector(dtype_exclude="number")),
            ),
            ("whole", self.categories(-1), one_of(["kids"], [])),
        ]
        columns = ColumnTransformer(
            [parts[i] for i in self.rng.permutation(4)],
            remainder=one_of("drop", "passthrough", self.numeric_step()),
            sparse_threshold=one_of(0, 1),
            transformer_weights=one_of(None, None, {"texts": 2.5, "positives": 3}),
        )
        later = [one_of(self.numeric_step(), self.selector()) for _ in range(one_of(0, 0, 1, 2))]
        pipeline = make_pipeline(columns, *later, self.model())
        if self.is_dense:
            pipeline[:-1].set_output(transform=one_of("default", "pandas", "pandas", "polars"))
        return pipeline

    def fitted(self):
        """Return the first pipeline that can be trained, and new rows of the same kind."""
        while True:
            dtypes = self.one_of("float64", "float32"), self.one_of("int64", "int16", "uint8")
            (X, y), pipeline = make_frame(self.rng.integers(99), 200, *dtypes), self.pipeline()
            try:
                with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                    pipeline.fit(X, y > 0 if is_classifier(pipeline) else y)
            # The RuntimeError is SciPy's, when an older PowerTransformer finds no exponent.
            except (RuntimeError, TypeError, ValueError):
                continue
            return pipeline, X
