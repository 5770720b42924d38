"""The output of skl2onnx and onnxmltools, and other projects' models, against onnxruntime."""

import importlib

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import xgboost
from onnx.backend.test.case import node as backend
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastforest
from fastforest.onnx import InferenceSession
from support import OPSETS, assert_same_bits, import_skl2onnx, shared_model
from support.onnx_models import assert_matches, assert_session_matches, judge

pytestmark = pytest.mark.filterwarnings("error:.*onnxruntime")


def to_onnx(*arguments, **options):
    return import_skl2onnx().to_onnx(*arguments, target_opset=OPSETS, **options)


rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4)).astype(np.float32)
X[:, 3] = rng.integers(0, 12, len(X))
y = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3] % 3 - 1
HOLED = np.where(rng.random(X.shape) < 0.15, np.float32(np.nan), X)
ROWS = np.concatenate([X[:60], HOLED[:60]])
TARGETS = {
    "numbers": 1000 * y,
    "two targets": np.column_stack([y, -y]),
    "two classes": (y > 0) * 5 + 2,
    "three words": np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])],
}
FEW = {"n_estimators": 5, "random_state": 0}
INPUTS = [("X", FloatTensorType([None, 4]))]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (DecisionTreeRegressor(), "numbers"),
        (DecisionTreeClassifier(), "two classes"),
        (DecisionTreeClassifier(), "three words"),
        (ensemble.RandomForestRegressor(**FEW), "two targets"),
        (ensemble.RandomForestClassifier(**FEW), "two classes"),
        (ensemble.ExtraTreesClassifier(**FEW), "three words"),
        (ensemble.GradientBoostingRegressor(**FEW), "numbers"),
        (ensemble.GradientBoostingClassifier(**FEW), "two classes"),
        (ensemble.GradientBoostingClassifier(**FEW), "three words"),
    ],
    ids=lambda item: item if isinstance(item, str) else type(item).__name__,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skl2onnx(model, target, dtype):
    model.fit(X, TARGETS[target])
    options = {"zipmap": False} if dtype == np.float64 and is_classifier(model) else None
    converted = to_onnx(model, X[:1].astype(dtype), options=options)
    if dtype == np.float64:
        # skl2onnx declares double scores, and onnxruntime then refuses the model.
        converted.graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    assert_matches(converted, ROWS.astype(dtype))


def test_a_forest_trained_with_nan_and_one_whose_n_estimators_changed():
    model = ensemble.RandomForestRegressor(**FEW).fit(HOLED, y).set_params(n_estimators=9)
    assert_matches(to_onnx(model, X[:1]), ROWS)


def test_a_forest_fitted_on_one_row():
    for model in (ensemble.RandomForestClassifier(**FEW), ensemble.RandomForestRegressor(**FEW)):
        assert_matches(to_onnx(model.fit(X[:1], [3]), X[:1]), ROWS)


@pytest.mark.parametrize(
    ("make", "target", "options"),
    [
        (lightgbm.LGBMRegressor, "numbers", {}),
        (lightgbm.LGBMRegressor, "numbers", {"zero_as_missing": True}),
        (lightgbm.LGBMClassifier, "two classes", {}),
        (lightgbm.LGBMClassifier, "three words", {}),
    ],
)
def test_onnxmltools_with_lightgbm(make, target, options):
    model = make(**FEW, **options, min_data_per_group=3, cat_smooth=1, n_jobs=1, verbose=-1)
    model.fit(HOLED, TARGETS[target], categorical_feature=[3])
    odd = np.tile(X[:8], (6, 1))
    odd[:, 3] = np.repeat([-0.5, -1, 2.5, 1e10, np.inf, 0], 8)
    converted = onnxmltools.convert_lightgbm(model, initial_types=INPUTS, zipmap=False)
    assert_matches(converted, np.concatenate([ROWS, odd]))
    assert_session_matches(onnxmltools.convert_lightgbm(model, initial_types=INPUTS), {"X": ROWS})


def test_onnxmltools_with_a_lightgbm_random_forest():
    options = {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1, "verbose": -1}
    model = lightgbm.LGBMClassifier(**FEW, **options, n_jobs=1).fit(X, TARGETS["two classes"])
    assert_session_matches(onnxmltools.convert_lightgbm(model, initial_types=INPUTS), {"X": ROWS})


@pytest.mark.parametrize(
    ("make", "target", "options"),
    [
        (xgboost.XGBRegressor, y, {"early_stopping_rounds": 1, "learning_rate": 1.5}),
        (xgboost.XGBRegressor, y > 0, {"objective": "binary:logistic"}),
        (xgboost.XGBClassifier, y > 0, {}),
        (xgboost.XGBClassifier, np.digitize(y, [-0.5, 0.5]), {}),
    ],
)
def test_onnxmltools_with_xgboost(make, target, options):
    model = make(**FEW, **options, n_jobs=1)
    model.fit(HOLED[:150], target[:150], eval_set=[(X[150:], target[150:])], verbose=False)
    assert_matches(onnxmltools.convert_xgboost(model, initial_types=INPUTS), ROWS)


def test_the_public_file():
    path = shared_model("onnxmltools/test_xgb.onnx")
    model = onnx.load(path)
    (given,) = judge(model).get_inputs()
    rows = np.random.default_rng(0).normal(size=(100, given.shape[1])).astype(np.float32)
    assert_same_bits(fastforest.load(path).predict(rows), assert_matches(model, rows).predict(rows))


def test_a_pipeline_over_a_frame():
    frame = pd.DataFrame({"a": HOLED[:, 0], "b": X[:, 1], "c": TARGETS["three words"]})
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b"]), (OneHotEncoder(), ["c"])
    )
    pipeline = make_pipeline(columns, ensemble.RandomForestClassifier(**FEW))
    model = to_onnx(pipeline.fit(frame, TARGETS["two classes"]), frame[:1])
    session = assert_session_matches(model, {name: frame[[name]].to_numpy() for name in frame})
    for method in ("get_inputs", "get_outputs"):
        ours, theirs = getattr(session, method)(), getattr(judge(model), method)()
        assert [(v.name, v.type, v.shape) for v in ours] == [
            (v.name, v.type, v.shape) for v in theirs
        ]
    with pytest.raises(ValueError, match=r"also computes .*Scaler.*InferenceSession"):
        fastforest.load(model)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ensemble.IsolationForest(n_estimators=3, random_state=0), "numbers"),
        (ensemble.AdaBoostClassifier(**FEW), "three words"),
        (ensemble.BaggingRegressor(**FEW, max_features=3), "numbers"),
        (ensemble.RandomForestClassifier(**FEW), "two targets"),
        (
            ensemble.StackingRegressor(
                [("tree", DecisionTreeRegressor()), ("line", Ridge())],
                ensemble.GradientBoostingRegressor(**FEW),
                cv=2,
            ),
            "numbers",
        ),
    ],
    ids=lambda item: item if isinstance(item, str) else type(item).__name__,
)
def test_graphs_of_many_operators(model, target):
    is_multi_label = target == "two targets"
    model.fit(X, (TARGETS[target] > 0).astype(int) if is_multi_label else TARGETS[target])
    options = {"zipmap": False} if is_multi_label else None
    converted = to_onnx(model, X[:1], options=options)
    assert_session_matches(converted, {"X": X})


def test_the_backend_cases_of_onnx():
    # Importing a module records its cases; `collect_testcases` would build every operator's.
    importlib.import_module(f"{backend.__name__}.ai_onnx_ml.tree_ensemble")
    cases = [case for case in backend._NodeTestCases if "tree_ensemble" in case.name]
    assert len(cases) >= 2
    for case in cases:
        for (rows,), (expected,) in case.data_sets:
            assert_same_bits(fastforest.load(case.model).predict(rows), expected, case.name)
            (got,) = InferenceSession(case.model).run(None, {"X": rows})
            assert_same_bits(got, expected, case.name)
