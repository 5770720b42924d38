"""Adds to the model files that every later release must open, each with its source's answers.

Run it after adding a source, a rule or a format version. It never replaces a file that exists.

    PYTHONPATH=tests python tests/storage/keep_files.py
"""

import json
import pickle

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import shap
import skl2onnx
import xgboost
from onnx import TensorProto, helper
from sklearn import ensemble, tree
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import fastforest
from support.model_files import KEPT, current_rules, file_of, split_file
from support.pipelines import make_frame as make_people

FOLDER = KEPT / "version_1"
SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
LIGHTGBM = {**SMALL, "verbose": -1, "n_jobs": 1, "min_child_samples": 5, "min_data_per_group": 2}
XGBOOST = {**SMALL, "n_jobs": 1}


def make_table(seed, n_rows):
    """Columns: numbers, numbers with NaN, numbers with zeros, codes. And a positive target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32)
    X[rng.random(n_rows) < 0.3, 2] = 0
    X[:, 3] = rng.integers(5, size=n_rows)
    y = X[:, 0] + X[:, 1] + 2 * (X[:, 2] == 0) + 3 * (X[:, 3] % 2)
    X[rng.random(n_rows) < 0.2, 1] = np.nan
    return X, np.exp(y / 4)


def make_frame(X):
    frame = pd.DataFrame(X[:, :3], columns=["größe", "b", "c"])
    return frame.assign(
        kind=pd.Categorical(np.array(["e", "d", "c", "b", "a"])[X[:, 3].astype(int)])
    )


X, Y = make_table(0, 300)
ROWS = make_table(1, 24)[0]
WHOLE, WHOLE_ROWS = np.nan_to_num(X), np.nan_to_num(ROWS)
FRAME, FRAME_ROWS = make_frame(X), make_frame(ROWS)
TWO, THREE = (Y.argsort().argsort() * n // len(Y) for n in (2, 3))
WORDS = np.array(["low", "médium", "high"])[THREE]


def sklearn_classifier(model, rows):
    return model, rows, {"predict": model.predict_proba(rows), "classify": model.predict(rows)}


def sklearn_cases():
    model, rows, answers = sklearn_classifier(
        ensemble.RandomForestClassifier(**SMALL).fit(X, WORDS), ROWS
    )
    answers["apply"] = model.apply(rows).astype(np.int32)
    answers["shap_values"] = shap.TreeExplainer(model).shap_values(rows)
    yield "forest", model, rows, answers
    model = tree.DecisionTreeClassifier(max_depth=3, random_state=0)
    model.fit(X, np.column_stack([TWO, THREE]))
    yield "two_targets", model, ROWS, {"classify": model.predict(ROWS)}
    model = ensemble.GradientBoostingClassifier(**SMALL).fit(WHOLE, TWO == 1)
    yield "boosting", *sklearn_classifier(model, WHOLE_ROWS)
    model = ensemble.HistGradientBoostingClassifier(max_iter=2, max_depth=3).fit(FRAME, WORDS)
    yield "histogram", *sklearn_classifier(model, FRAME_ROWS)
    model = ensemble.IsolationForest(n_estimators=3, max_samples=16, random_state=0).fit(WHOLE)
    answers = {"predict": model.score_samples(WHOLE_ROWS), "classify": model.predict(WHOLE_ROWS)}
    yield "isolation", model, WHOLE_ROWS, answers


def lightgbm_case(booster, rows):
    answers = {
        "predict": booster.predict(rows),
        "raw": booster.predict(rows, raw_score=True),
        "apply": booster.predict(rows, pred_leaf=True),
    }
    return booster, rows, answers


def lightgbm_cases():
    model = lightgbm.LGBMClassifier(**LIGHTGBM, zero_as_missing=True).fit(FRAME, THREE)
    yield "categories", *lightgbm_case(model.booster_, FRAME_ROWS)
    model = lightgbm.LGBMRegressor(**LIGHTGBM, linear_tree=True).fit(X, Y)
    model.booster_.best_iteration = 2
    yield "linear", *lightgbm_case(model.booster_, ROWS)
    model = lightgbm.LGBMClassifier(
        **LIGHTGBM, boosting_type="rf", subsample=0.8, subsample_freq=1, sigmoid=0.7
    )
    yield "averaged", *lightgbm_case(model.fit(X, TWO).booster_, ROWS)


def xgboost_case(model, rows):
    is_classifier = isinstance(model, xgboost.XGBClassifier)
    answers = {
        "predict": model.get_booster().inplace_predict(rows, missing=model.missing),
        "raw": model.predict(rows, output_margin=True),
    }
    return model, rows, answers | ({"classify": model.predict(rows)} if is_classifier else {})


def xgboost_cases():
    model = xgboost.XGBClassifier(**XGBOOST, enable_categorical=True).fit(FRAME, THREE)
    yield "categories", *xgboost_case(model, FRAME_ROWS)
    model = xgboost.XGBClassifier(**XGBOOST, multi_strategy="multi_output_tree")
    yield "labels", *xgboost_case(model.fit(X, np.column_stack([TWO, THREE % 2])), ROWS)
    model = xgboost.XGBRegressor(**XGBOOST, objective="count:poisson", missing=0.0).fit(X, Y)
    model, rows, answers = xgboost_case(model, ROWS)
    matrix = xgboost.DMatrix(rows, missing=0.0)
    answers["shap_values"] = model.get_booster().predict(matrix, pred_contribs=True)[:, :-1]
    yield "poisson", model, rows, answers


def onnx_case(model, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    *labels, scores = session.run(None, {"X": rows})
    answers = {"predict": scores}
    if labels:
        answers["classify"] = labels[0].astype(str) if labels[0].dtype == object else labels[0]
    return model, rows, answers


def two_stumps(operator, outputs, **attributes):
    """An ONNX model whose leaves are nodes 1 and 2 of trees 0 and 1."""
    node = helper.make_node(
        operator,
        ["X"],
        list(outputs),
        domain="ai.onnx.ml",
        nodes_treeids=[0, 0, 0, 1, 1, 1],
        nodes_nodeids=[0, 1, 2] * 2,
        nodes_featureids=[1, 0, 0, 3, 0, 0],
        nodes_modes=["BRANCH_GT", "LEAF", "LEAF", "BRANCH_EQ", "LEAF", "LEAF"],
        nodes_values=[0.25, 0, 0, 2, 0, 0],
        nodes_truenodeids=[1, 0, 0] * 2,
        nodes_falsenodeids=[2, 0, 0] * 2,
        nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 0],
        **attributes,
    )
    graph = helper.make_graph(
        [node],
        "stumps",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, 4])],
        [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)], ir_version=8
    )


def votes(prefix, ids):
    places = {"treeids": [0, 0, 1, 1], "nodeids": [1, 2, 1, 2], "ids": ids}
    places["weights"] = [-0.5, 0.3, -0.7, -0.1]
    return {f"{prefix}_{name}": values for name, values in places.items()}


def onnx_cases():
    for name, model in {
        "forest": ensemble.RandomForestClassifier(**SMALL).fit(WHOLE, np.where(TWO, "yes", "no")),
        "boosting": ensemble.GradientBoostingClassifier(**SMALL).fit(WHOLE, TWO),
    }.items():
        converted = skl2onnx.to_onnx(model, WHOLE[:1], options={"zipmap": False})
        yield name, *onnx_case(converted, WHOLE_ROWS)
    model = two_stumps(
        "TreeEnsembleRegressor",
        {"Y": TensorProto.FLOAT},
        n_targets=1,
        aggregate_function="MAX",
        base_values=[0.1],
        **votes("target", [0, 0, 0, 0]),
    )
    yield "maximum", *onnx_case(model, ROWS)
    model = two_stumps(
        "TreeEnsembleClassifier",
        {"label": TensorProto.INT64, "Y": TensorProto.FLOAT},
        classlabels_int64s=[7, 8, 9],
        post_transform="SOFTMAX_ZERO",
        **votes("class", [0, 1, 2, 0]),
    )
    yield "unvoted", *onnx_case(model, ROWS)


def head_cases():
    """Models of several members. They take no NaN, and only these methods."""
    from quantile_forest import RandomForestQuantileRegressor as QuantileForest
    from sklearn import calibration, compose, multiclass

    X, y = make_table(0, 60)
    X, rows, labels = np.nan_to_num(X), np.nan_to_num(ROWS), np.digitize(y, [1.3, 2.2])
    forest = ensemble.RandomForestClassifier(2, max_depth=2, random_state=0)
    boosting = ensemble.GradientBoostingRegressor(n_estimators=2, max_depth=2, random_state=0)
    quantiles = {
        "n_estimators": 2,
        "max_depth": 2,
        "default_quantiles": [0.1, 0.6],
        "random_state": 0,
    }
    classifiers = {
        "isotonic": calibration.CalibratedClassifierCV(forest, method="isotonic", cv=2),
        "sigmoid": calibration.CalibratedClassifierCV(forest, cv=2),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=3, random_state=0),
        "one_vs_rest": multiclass.OneVsRestClassifier(forest),
    }
    for name, model in classifiers.items():
        model.fit(X, labels)
        yield (
            name,
            model,
            rows,
            {"predict": model.predict_proba(rows), "classify": model.predict(rows)},
        )
    votes = ensemble.VotingClassifier([("a", forest), ("b", forest)], weights=[1, 2]).fit(X, labels)
    yield "votes", votes, rows, {"classify": votes.predict(rows)}
    regressors = {
        "median": ensemble.AdaBoostRegressor(n_estimators=3, random_state=0),
        "target": compose.TransformedTargetRegressor(boosting, func=np.log, inverse_func=np.exp),
        "quantiles": QuantileForest(**quantiles),
        "pooled": QuantileForest(**quantiles, max_samples_leaf=None),
    }
    for name, model in regressors.items():
        yield name, model.fit(X, y), rows, {"predict": model.predict(rows)}


def catboost_cases():
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    options = {"depth": 3, "cat_features": ["kind"], "max_ctr_complexity": 2, **quiet}
    model = catboost.CatBoostClassifier(iterations=8, **options).fit(FRAME, WORDS)
    answers = {
        "raw": model.predict(FRAME_ROWS, "RawFormulaVal"),
        "predict": model.predict_proba(FRAME_ROWS),
        "classify": model.predict(FRAME_ROWS)[:, 0],
        "apply": model.calc_leaf_indexes(FRAME_ROWS).astype(np.int32),
    }
    yield "statistics", model, FRAME_ROWS, answers
    loss = {"loss_function": "RMSEWithUncertainty", "grow_policy": "Lossguide", "max_leaves": 5}
    model = catboost.CatBoostRegressor(iterations=3, **loss, **quiet).fit(X, Y)
    model.set_scale_and_bias(0.7, [0.1, -0.2])
    answers = {"raw": model.predict(ROWS, "RawFormulaVal"), "predict": model.predict(ROWS)}
    yield "uncertainty", model, ROWS, answers


def pipeline_cases():
    X, y = make_people(n_rows=120)
    X = X.rename(columns={"town": "kind"}).drop(columns="job").assign(kind=X.town.str[0])
    parts = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()), ["age", "gap"]),
        (pre.QuantileTransformer(n_quantiles=9), ["pay"]),
        (pre.KBinsDiscretizer(5, strategy="uniform"), ["rank"]),
        (pre.OneHotEncoder(handle_unknown="ignore"), ["kind", "kids"]),
        sparse_threshold=1,
    )
    model = make_pipeline(parts, xgboost.XGBRegressor(n_estimators=6, max_depth=4)).fit(X, y)
    yield "steps", model, X, {"raw": model.predict(X)}


def keep(name, model, rows, answers):
    if any(KEPT.glob(f"version_*/{name}.ff")):
        return
    predictor = fastforest.load(model)
    version = split_file(file_of(predictor))[0]["__metadata__"]["version"]
    folder = KEPT / f"version_{version}"
    folder.mkdir(exist_ok=True)
    if name == "sklearn_forest":
        machine = {"isa": "avx512", "cpu": "another CPU", "cores": 64}
        predictor._model.adopt({"machine": machine, "settings": {"kernel": "sweep", "threads": 8}})
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(predictor, protocol=4))
    if isinstance(rows, pd.DataFrame):
        rows = rows.astype({"kind": object}).to_records(index=False, column_dtypes={"kind": "U1"})
    if predictor._model.task.kind == "regression":
        answers.pop("classify", None)
    if "classify" in answers and answers["classify"].dtype == object:
        answers["classify"] = answers["classify"].astype(str)
    np.savez_compressed(folder / f"{name}.npz", rows=rows, **answers)
    predictor.save(folder / f"{name}.ff")


def keep_rules():
    """A file leaves out the rules that are at their defaults, so these too are kept."""
    path = FOLDER / "rules.json"
    kept = json.loads(path.read_text()) if path.exists() else {}
    for name, facts in current_rules().items():
        kept.setdefault(name, facts)
    lines = (f"  {json.dumps(name)}: {json.dumps(facts)}" for name, facts in kept.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    keep_rules()
    sources = (sklearn_cases, lightgbm_cases, xgboost_cases, catboost_cases, onnx_cases)
    for cases in (*sources, head_cases, pipeline_cases):
        for name, *case in cases():
            keep(cases.__name__.replace("cases", name), *case)
