"""The MLflow flavor, with MLflow itself on a local store."""

import pickle

import lightgbm
import mlflow
import numpy as np
import pytest
from sklearn.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastforest.mlflow
from support.serving import people, pipeline


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    """Older releases of MLflow make a folder of runs wherever they are used."""
    monkeypatch.chdir(tmp_path_factory.mktemp("current"))


def saved(model, folder, **options):
    fastforest.mlflow.save_model(model, folder / "model", **options)
    return mlflow.pyfunc.load_model(str(folder / "model"))


@pytest.mark.parametrize("has_example", [False, True])
def test_a_pipeline_comes_back_without_pickle(tmp_path, monkeypatch, has_example):
    X, model = people()[0], pipeline()
    for name in ("load", "loads", "dump", "dumps"):
        monkeypatch.delattr(pickle, name)
    pyfunc = saved(model, tmp_path, input_example=X[:5] if has_example else None)
    assert pyfunc.predict(X[["kids", "town", "age"]]).tolist() == model.predict(X).tolist()
    signature = pyfunc.metadata.signature
    assert signature.inputs.input_names() == list(X)
    if has_example:
        assert [own.name for own in signature.inputs.input_types()] == ["double", "string", "long"]
    assert signature.outputs.inputs[0].shape == (-1,)
    with pytest.raises(mlflow.MlflowException, match="age"):
        pyfunc.predict(X.drop(columns="age"))
    predictor = fastforest.mlflow.load_model(tmp_path / "model")
    np.testing.assert_array_equal(predictor.predict(X), model.predict_proba(X))
    assert [path.name for path in (tmp_path / "model/data").iterdir()] == ["model.ff"]
    assert "fastforest-predict==" in (tmp_path / "model/requirements.txt").read_text()


@pytest.mark.parametrize("options", [{}, {"signature": False}, {"input_example": True}])
def test_category_columns_of_text_and_of_integers(tmp_path, options):
    X, y = people()
    X = X.assign(kids=X.kids + 1, rank=np.arange(200)).astype(
        dict.fromkeys(X.columns[1:], "category")
    )
    settings = {"objective": "binary", "verbose": -1, "min_data_per_group": 5, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y > 0), 5)
    options = {"input_example": X[:3]} if "input_example" in options else options
    expected = fastforest.load(booster).predict(X)
    np.testing.assert_array_equal(saved(booster, tmp_path, **options).predict(X), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kind", "method", "source_method"),
    [
        (RandomForestRegressor, None, "predict"),
        (RandomForestClassifier, None, "predict"),
        (RandomForestClassifier, "predict", "predict_proba"),
        (IsolationForest, None, "predict"),
    ],
)
def test_a_model_without_names(tmp_path, kind, method, source_method, dtype):
    X = np.random.default_rng(0).normal(size=(40, 3)).astype(dtype)
    model = kind(n_estimators=3).fit(X, np.arange(40) % 3)
    pyfunc = saved(model, tmp_path, method=method, input_example=X if dtype == "float64" else None)
    np.testing.assert_array_equal(pyfunc.predict(X), getattr(model, source_method)(X))


def test_a_logged_model_is_registered_and_loaded(tmp_path):
    X = people()[0]
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    try:
        with mlflow.start_run():
            info = fastforest.mlflow.log_model(
                pipeline(),
                name="churn",
                registered_model_name="churn",
                extra_pip_requirements=["tqdm"],
                metadata={"team": "risk"},
            )
        pyfunc = mlflow.pyfunc.load_model(info.model_uri)
        predictor = fastforest.mlflow.load_model("models:/churn/1")
    finally:
        mlflow.set_tracking_uri(None)
    assert set(info.flavors) == {"fastforest", "python_function"}
    assert pyfunc.metadata.metadata == {"team": "risk"}
    assert pyfunc.predict(X).tolist() == predictor.classify(X).tolist()
    assert predictor.classify(X).tolist() == pipeline().predict(X).tolist()


def test_what_cannot_be_saved_leaves_nothing(tmp_path):
    X, y = np.eye(3), np.arange(3)
    with pytest.raises(ValueError, match="method must be"):
        saved(pipeline(), tmp_path, method="predict_proba")
    with pytest.raises(TypeError, match="needs a classifier"):
        saved(RandomForestRegressor(1).fit(X, y), tmp_path, method="classify")
    custom = make_pipeline(FunctionTransformer(lambda X: X), RandomForestRegressor(1)).fit(X, y)
    with pytest.raises((TypeError, ValueError), match="FunctionTransformer"):
        saved(custom, tmp_path)
    assert not list(tmp_path.iterdir())
