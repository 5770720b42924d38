"""Every kind of model gives the same bits through JSON, one row at a time or many."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from openapi_spec_validator import validate
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier

import fastforest
from fastforest._predictor import model_of
from fastforest._runtime import AnswerColumns, obstacle_to_probabilities
from fastforest._serving import inference_protocol, json_bodies
from fastforest._serving.openapi import describe_api
from fastforest._serving.service import Service
from support import catboost_models
from support.serving import expected_columns, people, pipeline, records_of

KEPT_FILES = sorted((Path(__file__).parents[1] / "storage").glob("version_*/*.ff"))


def service_of(model):
    return Service(fastforest.load(model), "model")


def ask(method, data):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(method(json.dumps(data).encode()), parse_constant=refuse)


def batched(service, rows):
    """Return the answers to rows that arrive together, with None for those left to `predict`."""
    scopes = []
    for row in rows:
        body = json.dumps(row).encode()
        headers = [(b"content-length", b"%d" % len(body))]
        scopes.append({"method": "POST", "path": "/predict", "headers": headers})
        service.batcher.offer(scopes[-1], body)
    return [json.loads(service.batcher.answer(scope) or "null") for scope in scopes]


def assert_serves(service, rows, expected):
    assert ask(service.predict, rows) == expected
    together = batched(service, rows[:40])
    for number, row in enumerate(rows[:40]):
        alone = ask(service.predict, row if isinstance(row, dict) else [row])
        assert alone == {name: [column[number]] for name, column in expected.items()}
        assert together[number] in (alone, None)


def assert_fits(document, name, value):
    jsonschema.validate(value, {**document, "$ref": f"#/components/schemas/{name}"})


def test_a_pipeline_takes_records_rows_and_columns():
    X, service = people()[0], service_of(pipeline())
    records, expected = records_of(X), expected_columns(pipeline(), X)
    assert_serves(service, records, expected)
    assert_serves(service, [list(record.values()) for record in records], expected)
    assert ask(service.predict, X.to_dict("list")) == expected
    assert_serves(service, [{"id": [[1]], **record} for record in records], expected)
    assert ask(service.predict, []) == {name: [] for name in expected}


def test_a_faulty_request_leaves_the_others_of_its_batch_their_answers():
    service, first = service_of(pipeline()), {"age": 41, "town": "Oslo", "kids": 4}
    second = {"kids": 0, "age": None, "town": "Åre"}
    faulty = [{}, first | {"age": "old"}, first | {"age": [1]}, [first, second], "{"]
    answers = batched(service, [first, *faulty, [second]])
    assert answers == [ask(service.predict, first), *[None] * 5, ask(service.predict, second)]


@pytest.mark.parametrize("path", KEPT_FILES, ids=lambda path: path.stem)
def test_any_saved_model_gives_the_columns_of_the_command_line(path):
    predictor, rng = fastforest.load(path), np.random.default_rng(0)
    service, model = Service(predictor, "model"), model_of(predictor)

    def cells(feature):
        if feature.kind == "number":
            return rng.normal(size=12).tolist()
        known = feature.categories or ["a", "b"]
        return [known[place] for place in rng.integers(len(known), size=12)]

    frame = pd.DataFrame({each.name: cells(each) for each in service.inputs.features})
    records = records_of(frame)
    columns = AnswerColumns(model, probabilities=not obstacle_to_probabilities(model))(records)
    expected = {name: column.tolist() for name, column in columns.items()}
    assert_serves(service, records, expected)
    document = json.loads(json_bodies.encode(describe_api(service)))
    assert_fits(document, "Answer", expected)
    assert_fits(document, "Record", json.loads(json.dumps(records[0])))

    inputs = inference_protocol.documents(service)["/v2/models/model"]["inputs"]
    for tensor in inputs:
        data = frame.rename(columns=str).get(tensor["name"], frame)
        tensor.update(shape=list(data.shape), data=data.to_numpy().tolist())
    answer = ask(lambda body: inference_protocol.infer(service, body), {"inputs": inputs})
    assert {output["name"]: output["data"] for output in answer["outputs"]} == expected


@pytest.mark.parametrize(
    "model",
    [
        # Two trees often tie.
        ensemble.RandomForestClassifier(2, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        CalibratedClassifierCV(DecisionTreeClassifier(max_depth=2), method="isotonic", cv=2),
        TunedThresholdClassifierCV(
            DecisionTreeClassifier(max_depth=3), scoring="recall", cv=2, thresholds=5
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_label_of_one_row_is_the_sources(model):
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(2, 80, 3))
    model.fit(X, (rng.random(80) < 0.5) * 1)
    expected = expected_columns(model, fresh)
    for name, column in zip(
        list(expected)[1:], fastforest.load(model).predict(fresh).T, strict=True
    ):
        np.testing.assert_allclose(column, expected[name], rtol=1e-14)
        expected[name] = column.tolist()
    assert_serves(service_of(model), records_of(pd.DataFrame(fresh)), expected)
    assert_serves(service_of(model), fresh.tolist(), expected)


def test_catboost_takes_text():
    model, X = catboost_models.with_combinations(), catboost_models.new_frame(20)
    answer = ask(service_of(model).predict, records_of(X))
    assert answer["prediction"] == model.predict(X).ravel().tolist()


@pytest.mark.parametrize(
    ("labels", "spelled"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([1, 2**63 + 1], np.uint64), [1, 2**63 + 1]),
        (np.array([1.0, 2.0], np.float32), [1.0, 2.0]),
        (np.array(["null", 'ø"'], object), ["null", 'ø"']),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), ["2020-01-01", "2021-01-01"]),
    ],
)
def test_labels_keep_their_type(labels, spelled):
    service = service_of(DecisionTreeClassifier().fit([[0], [1]], labels))
    for rows in ([[0], [1]], [{"0": 0}]):
        answer = ask(service.predict, rows)
        assert repr(answer["prediction"]) == repr(spelled[: len(rows)])
        assert_fits(describe_api(service), "Answer", answer)
    assert repr(batched(service, rows)) == repr([answer])


def test_large_integers_and_infinities_reach_the_model():
    ids = [2**53 + 1, 2**53, 5] * 30
    X = pd.DataFrame({"id": pd.Categorical(ids), "x": np.arange(90.0)})
    model = LGBMRegressor(n_estimators=5, min_child_samples=1, min_data_per_group=1, verbose=-1)
    service = service_of(model.fit(X, X.x + 100 * (np.arange(90) % 3)))
    X = X[:3].assign(x=[np.inf, -np.inf, np.nan])
    for words in (("1e999", "-1e999", "null"), ("Infinity", "-" + "9" * 400, "NaN")):
        records = [f'{{"id": {own}, "x": {word}}}' for own, word in zip(ids, words, strict=False)]
        answer = json.loads(service.predict(f"[{','.join(records)}]".encode()))
        assert answer == {"prediction": model.predict(X).tolist()}


@pytest.mark.parametrize("n_repeats", [1, 20_000])
def test_float32_and_what_is_not_finite_come_back_the_same(n_repeats):
    values = np.tile(np.float32([0.1, -0.0, np.inf, -np.inf, np.nan]), (n_repeats, 1))
    body = json_bodies.encode({"x": json_bodies.encodable(values)})
    assert b"1e999,-1e999,null" in body
    assert np.array(json.loads(body)["x"], float).tobytes() == values.astype(float).tobytes()


def test_explain_gives_the_predictors_values():
    X, y = people()
    X = X.astype({"town": "category"})
    model = LGBMClassifier(n_estimators=3, verbose=-1).fit(X, np.digitize(y, [-1, 1]))
    service, predictor = service_of(model), fastforest.load(model)
    answer = ask(service.explain, records_of(X[:9]))
    assert answer == {
        "features": list(X),
        "expected_value": predictor.expected_value.tolist(),
        "shap_values": predictor.shap_values(X[:9]).tolist(),
    }
    assert ask(service.explain, records_of(X)[0])["shap_values"] == answer["shap_values"][:1]
    assert_fits(describe_api(service), "Explanation", answer)


def test_the_description_is_valid_and_made_from_the_schema(server):
    document = server.client.get("/openapi.json").json()
    validate(document)
    record = document["components"]["schemas"]["Record"]
    assert record["required"] == ["age", "town", "kids"]
    assert set(record["properties"]["town"]["examples"]) == set(people()[0].town)
    with pytest.raises(jsonschema.ValidationError):
        assert_fits(document, "Record", {"age": "old", "town": "Oslo", "kids": 1})
