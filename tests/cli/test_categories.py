"""Categories are matched by value, with the source's answer on a frame as the judge."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor

import fastforest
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


@pytest.mark.parametrize("first", ["built", "sold"])
def test_a_new_year_does_not_move_the_list_to_another_column(predict, run, first):
    X, y = frame(ordered=[2019, 2020, 2021, 2022, 2023])
    X = X.rename(columns={"ordered": "sold"})
    X.insert(0 if first == "built" else 2, "built", 2019 + np.arange(len(X)) % 5)
    model = fit("lightgbm", X, y + 3 * X["built"])
    model.booster_.save_model("model.txt")
    new = X[:9].assign(sold=[2024] * 8 + [2020])
    done = predict(model, new.to_csv(index=False))
    assert_agrees(done, model, new.astype({"sold": "category"}))
    assert "'sold' has categories unseen in training" in done.err
    assert run("predict", "model.txt", "data.csv") == done
    error = run("predict", "model.txt", "data.csv", "--categorical", "built").error
    assert "--categorical does not fit the model" in error


@pytest.mark.parametrize("values", [["1", "2", "3"], [5, 6, 7, 8]])
def test_a_declared_column_does_not_take_the_list_of_an_ordered_one(predict, values):
    X, y = frame(ordered=values)
    # Training has not seen the last category, so the splits do not fill the list.
    X["ordered"] = X["ordered"].where(X["ordered"] != values[-1])
    X.insert(0, "region", np.arange(len(X)) % len(values))
    model = fit("lightgbm", X, y + 5 * (X["region"] == 1), categorical_feature=["region"])
    data = X.to_csv(index=False)
    assert "name it with --categorical" in predict(model, data).error
    assert_agrees(predict(model, data, "--categorical", "ordered"), model, X)


def test_the_option_sets_the_rule_for_unseen_categories(predict, run):
    X, y = frame(city=["Oslo", "Lima"])
    data, as_missing = "x,city\n1,Oslo\n1,Rome\n", pd.Categorical(["Oslo", None], ["Oslo", "Lima"])
    error = predict(fit("lightgbm", X, y), data, "--unseen-categories", "error").error
    assert "row 3, column 'city': 'Rome'" in error
    assert "--unseen-categories" in error
    assert run("convert", "model.ff", "-o", "strict.ff", "--unseen-categories=error").status == 0
    assert run("predict", "strict.ff", "data.csv").error == error
    model = fit("sklearn", X, y)
    fastforest.load(model, unseen_categories="error").save("strict.ff")
    done = run("predict", "strict.ff", "data.csv", "--unseen-categories", "missing")
    assert_agrees(done, model, pd.DataFrame({"x": 1.0, "city": as_missing}))


@pytest.mark.parametrize("values", [[10, 20, 30, 40], [3, 1, 2, 0]])
def test_integers_in_parquet_are_values_and_never_codes(predict, run, values):
    X, y = frame(shop=values)
    model = fit("lightgbm", X, y)
    predict(model, "")
    X.astype({"shop": "Int64"}).to_parquet("data.parquet")
    assert_agrees(run("predict", "model.ff", "data.parquet"), model, X)


@pytest.mark.parametrize("kind", ["intervals", "dates"])
def test_intervals_and_dates(predict, run, kind):
    days = pd.date_range("2024-01-30", periods=3)
    X, y = frame(when=days if kind == "dates" else pd.interval_range(0, 3))
    if kind == "dates":
        X, y = X.dropna(), y[X["when"].notna()]
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features="from_dtype").fit(X, y)
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)
    if kind == "dates":
        X.astype({"when": days.dtype}).to_parquet("data.parquet")
        assert_agrees(run("predict", "model.ff", "data.parquet"), model, X)
        assert "row 2, column 'when': '1/2/24'" in predict(model, "x,when\n1,1/2/24\n").error


def test_catboost_takes_text_as_it_is(predict, run):
    from catboost import CatBoostRegressor

    X, y = frame(city=["Zürich", "NA", "", "007"], shop=[30, 10])
    X = X.dropna().astype({"city": str, "shop": int})
    model = CatBoostRegressor(
        6,
        depth=3,
        cat_features=["city", "shop"],
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    ).fit(X, y[X.index])
    model.save_model("model.cbm")
    X.loc[X.index[0], "city"] = "Rome"
    done = predict(model, X[X.columns[::-1]].to_csv(index=False))
    assert_agrees(done, model, X)
    assert "'city' has empty or padded text" in done.err
    X.to_parquet("data.parquet")
    X.to_json("data.jsonl", orient="records", lines=True, double_precision=15)
    for name in ("data.parquet", "data.jsonl"):
        assert_agrees(run("predict", "model.cbm", name), model, X)
    assert "row 2, column 'x': 'a' is not" in predict(model, "x,city,shop\na,NA,10\n").error
    error = predict(model, "x,city,shop\n" + "1,NA,10\n" * 4 + "1,?,10\n", "--na=?").error
    assert "data.csv: row 6: column 'city' holds None" in error


def test_members_read_categories_each_in_its_own_way(predict):
    X, y = frame(city=CITIES, shop=[30, 10, 20])
    members = [(library, fit(library, X, y)) for library in ("sklearn", "lightgbm")]
    model = VotingRegressor(members).fit(X, y)
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)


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
    X, y = frame(city=["São Paulo", "Oslo", "Zürich"])
    model = fit("xgboost", X, y)
    assert_agrees(predict(model, X.to_csv(index=False)), model, X)
    codes = X.assign(city=X["city"].cat.codes.where(X["city"].notna()))
    assert_agrees(predict(model, codes.to_csv(index=False)), model, X)


def test_labels_in_the_first_row_are_no_header(predict):
    X, y = frame(city=CITIES[:2])
    X = X[["city"]].dropna().set_axis(["Column_0"], axis=1)
    model = fit("lightgbm", X, y[X.index])
    assert_agrees(predict(model, X.to_csv(index=False, header=False)), model, X)
    assert "could be a header or data" in predict(model, "Rome\nZürich\n").error
