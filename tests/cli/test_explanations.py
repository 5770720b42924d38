"""`--shap` and `--reasons`, with each library's own contributions as the judge."""

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import fastforest
from support import assert_same_bits

NAMES = ["age", "annual income", "score"]


@pytest.fixture
def data(people):
    return people[:30].to_csv(index=False)


def assert_reasons(table, prefix, values, names, count):
    for row, own in enumerate(values):
        largest = sorted(zip(names, own, strict=True), key=lambda pair: -abs(pair[1]))
        for rank, (name, value) in enumerate(largest[:count], 1):
            assert table[f"{prefix}_{rank}"][row] == name
            assert table[f"{prefix}_{rank}_shap"][row] == pytest.approx(value, abs=1e-12)


def test_a_column_per_feature_in_the_models_order(predict, people):
    X = people.set_axis(["a", "b", "c"], axis=1)
    X["town"] = np.array(["Oslo", "Lima"])[X["a"] % 2]
    X = X.astype({"town": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=4, n_jobs=1, verbose=-1).fit(X, X["c"] + X["a"] % 2)
    table = predict(model, X[X.columns[::-1]].to_csv(index=False), "--shap", "--reasons", 2).table
    shap_names = [f"shap_{name}" for name in X]
    assert list(table) == [
        "prediction",
        *shap_names,
        "reason_1",
        "reason_1_shap",
        "reason_2",
        "reason_2_shap",
    ]
    expected = model.predict(X, pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(table[shap_names], expected, atol=1e-12)
    assert_reasons(table, "reason", expected, X.columns, 2)


def test_of_two_classes_the_second_is_explained(predict, people, data):
    model = RandomForestClassifier(3, random_state=0).fit(people, people["score"] > 0)
    table = predict(model, data, "--proba", "--shap").table
    assert list(table)[2:] == [f"shap_{name}" for name in NAMES]
    total = table.iloc[:, 2:].sum(axis=1) + fastforest.load(model).expected_value[1]
    np.testing.assert_allclose(total, model.predict_proba(people[:30])[:, 1], atol=1e-12)


def test_reasons_are_those_of_the_predicted_class(predict, people, data):
    labels = np.array(["b", "c", "a"])[people["age"] % 3]
    model = RandomForestClassifier(3, random_state=0).fit(people, labels)
    values = fastforest.load(model).shap_values(people[:30])
    table = predict(model, data, "--shap", "--reasons", 9).table
    columns = [f"shap_{label}_{name}" for name in NAMES for label in "abc"]
    assert_same_bits(table[columns].to_numpy(), values.reshape(30, 9))
    winners = model.predict_proba(people[:30]).argmax(axis=1)
    assert_reasons(table, "reason", values[np.arange(30), :, winners], NAMES, 3)
    assert "reason_4" not in table


def test_each_target_has_its_own(predict, people, data):
    Y = np.column_stack([people["age"] % 2, people["age"] % 3])
    model = RandomForestRegressor(2, random_state=0).fit(people.to_numpy(), Y)
    values = fastforest.load(model).shap_values(people[:30].to_numpy())
    table = predict(model, data, "--shap", "--reasons", 1).table
    assert_same_bits(table["shap_1_score"].to_numpy(), values[:, 2, 1])
    assert_reasons(table, "reason_1", values[:, :, 1], NAMES, 1)

    model = RandomForestClassifier(2, random_state=0).fit(people, Y)
    values = fastforest.load(model).shap_values(people[:30])
    table = predict(model, data, "--shap", "--reasons", 1).table
    assert_same_bits(table["shap_0_age"].to_numpy(), values[:, 0, 1])
    assert_same_bits(table["shap_1_2_age"].to_numpy(), values[:, 0, 5])
    outputs = 3 + model.predict(people[:30])[:, 1]
    assert_reasons(table, "reason_1", values[np.arange(30), :, outputs], NAMES, 1)


def test_a_file_without_rows_has_the_same_columns(predict, named, data):
    header = predict(named, data, "--shap", "--reasons", 1).out.splitlines(keepends=True)[0]
    assert predict(named, data.splitlines()[0], "--shap", "--reasons", 1).out == header
