"""Categories are matched by value, with the source's answer on a frame as the judge."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from support import assert_same_bits
from support.versions import require

pd = pytest.importorskip("pandas")

CITIES = ["Zürich", "São Paulo", "NA", "007", "a, b"]


def frame(**categories):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300)})
    y = X["x"].to_numpy().copy()
    for name, values in categories.items():
        codes = rng.integers(-1, len(values), 300)
        X[name] = pd.Categorical.from_codes(codes, values, ordered=name == "ordered")
        y += 3 * rng.normal(size=len(values) + 1)[codes]
    return X, y


def fit(library, X, y, **options):
    if library == "sklearn":
        return HistGradientBoostingRegressor(
            max_iter=5, min_samples_leaf=2, categorical_features="from_dtype"
        ).fit(X, y)
    if library == "xgboost":
        require("xgboost>=3.1")
        xgboost = pytest.importorskip("xgboost")
        return xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1).fit(X, y)
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMRegressor(
        n_estimators=5, min_child_samples=2, min_data_per_group=2, n_jobs=1, verbose=-1
    )
    return model.fit(X, y, **options)


def assert_agrees(done, model, X):
    assert_same_bits(done.table["prediction"].to_numpy(), model.predict(X).astype(float))


@pytest.mark.parametrize("library", ["lightgbm", "sklearn", "xgboost"])
def test_text_and_numbers_in_any_order(predict, run, small_blocks, library):
    cities = ["Oslo", "Lima", *CITIES[2:]] if library == "xgboost" else CITIES
    X, y = frame(city=cities, shop=[30, 10, 20], ordered=["S", "M", "L"])
    model = fit(library, X, y)
    X = X[:40]
    shuffled = X[["ordered", "x", "shop", "city"]]
    done = predict(model, shuffled.to_csv(index=False))
    assert_agrees(done, model, X)
    assert done.err == ""
    for saved in (shuffled, shuffled.astype({"city": object, "shop": float, "ordered": object})):
        saved.to_parquet("data.parquet")
        assert_agrees(run("predict", "model.ff", "data.parquet"), model, X)


@pytest.mark.parametrize("library", ["lightgbm", "sklearn"])
def test_unseen_is_missing_with_a_warning(predict, library):
    model = fit(library, *frame(city=CITIES))
    done = predict(model, "x,city\n1, Zu\u0308rich \n1,zürich\n1,null\n1,NA\n1,Rome\n")
    cities = pd.Categorical(["Zürich", None, None, "NA", None], CITIES)
    assert_agrees(done, model, pd.DataFrame({"x": 1.0, "city": cities}))
    assert "'city' has categories unseen in training" in done.err
    assert "2 in all; the first is 'zürich' in row 3" in done.err


def test_unseen_is_refused_where_the_model_refuses_it(predict):
    model = fit("xgboost", *frame(city=["Oslo", "Lima"]))
    assert "row 3, column 'city': 'Rome'" in predict(model, "x,city\n1,Oslo\n1,Rome\n").error


@pytest.mark.parametrize("library", ["lightgbm", "sklearn"])
def test_a_cell_of_the_wrong_kind(predict, library):
    model = fit(library, *frame(city=["Oslo", "Lima"], shop=[30, 10]))
    assert "row 2, column 'city': '1' is none of" in predict(model, "x,city,shop\n1,1,10\n").error
    assert "row 2, column 'x': '(1)'" in predict(model, "x,city,shop\n(1),Oslo,10\n").error
    data = "x,city,shop\n1,Oslo,10\n1,Oslo,30.0\n1,Oslo,ten\n"
    assert "row 4, column 'shop': 'ten'" in predict(model, data).error


@pytest.mark.parametrize("values", [[True, False], [2.5, -1.0], [2**60, 2**60 + 1], [0, 1, 2]])
def test_categories_that_are_not_text(predict, values):
    X, y = frame(kind=values)
    model = fit("lightgbm", X, y)
    X = X.dropna()
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)


def test_an_unused_category_column_keeps_its_place(predict):
    X, y = frame(city=CITIES)
    X.insert(0, "constant", pd.Categorical(["same"] * len(X)))
    model = fit("lightgbm", X, y)
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)


def test_a_doubt_about_the_category_column_is_not_guessed(predict, run):
    X, y = frame(ordered=[1, 2, 3])
    X["region"] = np.arange(len(X)) % 3
    model = fit("lightgbm", X, y + 5 * (X["region"] == 1), categorical_feature=["region"])
    data = X.to_csv(index=False)
    assert "leave it open for 'ordered', 'region'" in predict(model, data).error
    assert_agrees(predict(model, data, "--categorical", "ordered"), model, X)
    assert "--categorical names 2" in predict(model, data, "--categorical", "x,region").error
    X.to_parquet("data.parquet")
    assert_agrees(run("predict", "model.ff", "data.parquet"), model, X)


def test_bad_numbers_are_not_taken_for_categories(predict):
    model = fit("lightgbm", *frame(city=CITIES))
    assert (
        "row 2, column 'x': '2.5-' is not a number"
        in predict(model, "x,city\n2.5-,NA\n3-,Zürich").error
    )


def test_a_model_that_knows_only_codes(predict):
    X, y = frame(city=["Oslo", "Lima", "Rome"])
    X["city"] = X["city"].cat.codes
    model = fit("lightgbm", X, y, categorical_feature=["city"])
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)
    assert "row 2, column 'city': 'Oslo' is not a code" in predict(model, "x,city\n1,Oslo\n").error


@pytest.mark.needs("xgboost>=3.1", "xgboost<3.4")
def test_categories_that_xgboost_garbled(predict):
    model = fit("xgboost", *frame(city=CITIES))
    assert "'Zürich' is not a code" in predict(model, "x,city\n1,Zürich\n").error


def test_labels_in_the_first_row_are_no_header(predict):
    X, y = frame(city=CITIES[:2])
    X = X[["city"]].dropna().set_axis(["Column_0"], axis=1)
    model = fit("lightgbm", X, y[X.index])
    assert_agrees(predict(model, X.to_csv(index=False, header=False)), model, X)
    assert "could be a header or data" in predict(model, "Rome\nZürich\n").error
