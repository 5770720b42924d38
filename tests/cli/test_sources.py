"""XGBoost's and ONNX's own files, with their libraries as the judges."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor

import fastforest
from support import OPSETS, assert_same_bits, import_skl2onnx

pytest.importorskip("pyarrow")


@pytest.fixture
def score(run, people):
    people.to_csv("data.csv", index=False)
    return lambda model, *options: run("predict", model, "data.csv", *options)


def xgboost_file(people, y, **options):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1, **options)
    model.fit(people, y).save_model("model.ubj")
    return model


@pytest.mark.parametrize("kind", ["softmax", "multi-label"])
def test_xgboost_probabilities(score, people, kind):
    if kind == "softmax":
        model = xgboost_file(people, people["age"] % 3, objective="multi:softmax")
    else:
        model = xgboost_file(people, people[["age"]].to_numpy() % [2, 3, 5] == 0)
    labels = score("model.ubj").table.to_numpy()
    assert labels.squeeze().tolist() == model.predict(people).tolist()
    table = score("model.ubj", "--proba").table
    assert list(table) == ["proba_0", "proba_1", "proba_2"]
    assert_same_bits(table.to_numpy(), model.predict_proba(people).astype(float))


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge"])
def test_other_scores_are_not_called_probabilities(score, people, objective):
    model = xgboost_file(people, people["age"] % 2, objective=objective)
    assert list(score("model.ubj").table["prediction"]) == list(model.predict(people))
    assert "--proba needs probabilities" in score("model.ubj", "--proba").error


@pytest.mark.parametrize("labels", [None, ["no", "yes"], [5, 7, 9]], ids=str)
def test_onnx(score, run, people, labels):
    skl2onnx, onnxruntime = import_skl2onnx(), pytest.importorskip("onnxruntime")
    X = people.to_numpy(np.float32)
    if labels is None:
        model, options = RandomForestRegressor(3, random_state=0).fit(X, people["score"]), None
    else:
        y, options = np.array(labels)[people["age"] % len(labels)], {"zipmap": False}
        model = GradientBoostingClassifier(n_estimators=3, random_state=0).fit(X, y)
    with open("model.onnx", "wb") as file:
        converted = skl2onnx.to_onnx(model, X[:1], options=options, target_opset=OPSETS)
        file.write(converted.SerializeToString())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    first, *others = onnxruntime.InferenceSession("model.onnx", settings).run(None, {"X": X})

    assert run("convert", "model.onnx", "-o", "model.ff") == (0, "", "")
    assert score("model.ff") == score("model.onnx")
    assert list(score("model.onnx").table["prediction"]) == first.ravel().tolist()
    for probabilities in others:
        table = score("model.onnx", "--proba").table
        assert list(table) == [f"proba_{label}" for label in labels]
        assert_same_bits(table.to_numpy(), fastforest.load("model.onnx").predict(X).astype(float))
        np.testing.assert_array_max_ulp(table.to_numpy(np.float32), probabilities, 4)
