"""Shared by the Dask and Spark tests: small models with their rows."""

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

QUIET = {"n_estimators": 8, "min_child_samples": 3, "n_jobs": 1, "verbose": -1}


def numbers(seed=0, n_rows=300):
    """A frame with missing values, and a target."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_rows, 4))
    target = values @ [1, -2, 3, 0.5]
    values[random.random(values.shape) < 0.05] = np.nan
    return pd.DataFrame(values, columns=["age", "net income", "a.b", "c`d"]), target


def regressor(X, y):
    return RandomForestRegressor(5, random_state=0).fit(X, y)


def classifier(X, y):
    """Has three labels of text."""
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-2, 2])]
    return RandomForestClassifier(5, random_state=0).fit(X, labels)


def with_categories():
    """A booster with a category of text and one of numbers, its frame, and that as plain types."""
    X, y = numbers()
    random = np.random.default_rng(1)
    plain = X.assign(
        city=np.sort(random.choice(["Oslo", "Lima", "Pune"], len(X))),
        shop=random.choice([30, 2, 1, 0], len(X)),
    )
    frame = plain.astype({"city": "category", "shop": "category"})
    y = y + 9 * (plain.city == "Oslo") + 7 * (plain.shop == 30)
    model = lightgbm.LGBMRegressor(min_data_per_group=3, **QUIET).fit(frame, y)
    return model, frame, plain


def with_text(kind):
    """A pipeline or a CatBoost model that takes plain text, a frame, and its answers."""
    _, _, plain = with_categories()
    X = plain.set_axis([*"abcd", "city", "shop"], axis=1).astype({"a": np.float32})
    y = X["b"].fillna(0) + (X["city"] == "Oslo") + (X["shop"] == 30)
    if kind == "catboost":
        from support.catboost_models import catboost, fit

        model = fit(catboost.CatBoostRegressor, X, y, cat_features=["city", "shop"])
        return model, X, model.predict(X)
    X["city"] = X["city"].where(X.index % 7 > 0)
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = make_column_transformer(
        (StandardScaler(), ["a"]), (encoder, ["city"]), (OrdinalEncoder(), ["shop"])
    )
    model = make_pipeline(steps, lightgbm.LGBMRegressor(**QUIET)).fit(X, y)
    return model, X.drop(columns="c"), model.predict(X)
