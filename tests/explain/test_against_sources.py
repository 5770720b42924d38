"""SHAP values against LightGBM's and shap's."""

import pickle
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, tree

import fastforest
from fastforest._engine import available_isas
from support import assert_same_bits
from support.explaining import assert_close, explain, variant_of
from support.shapley import interventional_worth, shapley_values

lightgbm = pytest.importorskip("lightgbm")
pd = pytest.importorskip("pandas")
shap = pytest.importorskip("shap")

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 7))
X[:, 2] = rng.integers(9, size=len(X))
X[:, 5] = 1
y = X[:, 0] * X[:, 1] + X[:, 2] % 3 + np.sin(3 * X[:, 3]) + X[:, 6]
labels = np.digitize(y, [0, 2])
holed = np.where(rng.random(X.shape) < 0.2, rng.choice([0, np.nan], X.shape), X)
holed[:, 5] = 1


def train(target=y, data=holed, categorical=(2,), **parameters):
    fixed = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, "min_data_per_group": 3}
    dataset = lightgbm.Dataset(data, target, categorical_feature=list(categorical))
    return lightgbm.train({**fixed, **parameters}, dataset, 6)


def explanation_of(model, data):
    return fastforest.accelerate(model).explain(data)


MULTICLASS = {"target": labels, "objective": "multiclass", "num_class": 3}
BOOSTERS = {
    "regression": {"num_leaves": 100},
    "binary": {"target": y > 1, "objective": "binary"},
    "multiclass": MULTICLASS,
    "zero as missing": {"zero_as_missing": True},
    "rf": {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "goss": {"data_sample_strategy": "goss", "learning_rate": 0.9},
    "one leaf": {"min_gain_to_split": 1e9},
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_contributions_are_lightgbms(name):
    booster, rows = train(**BOOSTERS[name]), holed[:45]
    fast = fastforest.accelerate(booster)
    for isa in available_isas():
        fast.predictor_ = variant_of(fast.predictor_, isa=isa)
        for start, count in [(0, None), (2, 3), (4, 100), (100, 1)]:
            options = {"start_iteration": start, "num_iteration": count, "pred_contrib": True}
            assert_close(fast.predict(rows, **options), booster.predict(rows, **options))
    values, base = explain(fast, rows)
    assert_close(values.sum(axis=1) + base, booster.predict(rows, raw_score=True))


@pytest.mark.parametrize("target", [y > 1, labels], ids=["binary", "multiclass"])
def test_a_wrapped_classifier_explains_as_lightgbm_and_shap_do(target):
    model = lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1).fit(holed, target)
    fast = fastforest.FastForestClassifier(model)
    for method in ("predict", "predict_proba"):
        for others in ({}, {"raw_score": True}, {"num_threads": 1}):
            expected = getattr(model, method)(holed, pred_contrib=True, **others)
            assert_close(getattr(fast, method)(holed, pred_contrib=True, **others), expected)
    with pytest.raises(ValueError, match="cannot both be set"):
        fast.predict(holed, pred_contrib=True, pred_leaf=True)
    theirs = shap.TreeExplainer(model)(holed)
    assert_close(fast.shap_values(holed), theirs.values)
    assert_close(fast.expected_value, theirs.base_values[0])


@pytest.mark.filterwarnings("ignore:Converting data to scipy sparse")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "container", [sparse.csr_matrix, sparse.csc_matrix, sparse.coo_matrix, sparse.csc_array]
)
@pytest.mark.parametrize("name", ["regression", "multiclass", "one leaf"])
def test_sparse_rows_get_sparse_contributions(name, container, dtype):
    booster, data = train(**BOOSTERS[name]), container(holed[:40].astype(dtype))
    expected = booster.predict(data, pred_contrib=True)
    got = fastforest.accelerate(booster).predict(data, pred_contrib=True)
    assert type(got) is type(expected)
    pairs = zip(got, expected, strict=True) if name == "multiclass" else [(got, expected)]
    for ours, theirs in pairs:
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        assert_close(ours.toarray(), theirs.toarray(), 1e-9 if dtype is np.float64 else 2e-7)


def test_linear_leaves_are_refused():
    fast = fastforest.accelerate(train(linear_tree=True))
    for call in (fast.shap_values, fast.explain, lambda X: fast.predict(X, pred_contrib=True)):
        with pytest.raises(ValueError, match="has linear leaves"):
            call(X)
    assert "FastForestRegressor" in fast._repr_html_()


def test_those_who_only_predict_build_no_tables():
    fast = fastforest.accelerate(train())
    fast.predict(X), dir(fast), repr(fast), fast._repr_html_(), pickle.dumps(fast)
    assert fast.predictor_._model._explainers == []


few = {"n_estimators": 4, "random_state": 0}
ESTIMATORS = {
    "tree": (tree.DecisionTreeRegressor(random_state=0), X, y),
    "forest with NaN": (ensemble.RandomForestRegressor(**few), holed, y),
    "multi-output": (ensemble.ExtraTreesRegressor(**few), X, np.c_[y, labels]),
    "binary forest": (ensemble.RandomForestClassifier(**few), X, y > 1),
    "weighted forest": (ensemble.RandomForestClassifier(class_weight="balanced", **few), X, labels),
    "boosting": (ensemble.GradientBoostingRegressor(subsample=0.7, **few), X, y),
    "binary boosting": (ensemble.GradientBoostingClassifier(**few), X, y > 1),
    "histogram": (ensemble.HistGradientBoostingRegressor(max_iter=4), holed, y),
    "multiclass histogram": (ensemble.HistGradientBoostingClassifier(max_iter=4), holed, labels),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_explanations_are_shaps(name):
    model, data, target = ESTIMATORS[name]
    model.fit(data, target)
    ours, theirs = explanation_of(model, data[:40]), shap.TreeExplainer(model)(data[:40])
    assert_close(ours.values, theirs.values)
    assert_close(ours.base_values, theirs.base_values)
    assert_same_bits(ours.data, theirs.data)
    predictor, rows, background = fastforest.load(model), data[:5], data[100:130]
    expected = shap.TreeExplainer(model).shap_interaction_values(rows)
    assert_close(predictor.shap_interaction_values(rows), expected)
    ours = predictor.explain(rows, background=background)
    if "histogram" in name:
        # Against a background, shap rounds their float64 thresholds and sends rows astray.
        raw_scores = getattr(model, "decision_function", model.predict)
        assert_close(
            ours.values, shapley_values(interventional_worth(raw_scores, rows, background))
        )
        return
    theirs = shap.TreeExplainer(model, background)(rows, check_additivity=False)
    assert_close(ours.values, theirs.values, 1e-6)
    assert_close(ours.base_values, theirs.base_values, 1e-6)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingRegressor(max_features=6, bootstrap_features=True, **few),
        ensemble.GradientBoostingClassifier(**few),
        ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=[2]),
        ensemble.IsolationForest(**few),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_that_shap_lacks_add_up(model):
    predictor = fastforest.load(model.fit(X, labels))
    values, base = explain(predictor, X)
    assert_close(values.sum(axis=1) + base, predictor.predict(X, raw_score=True))
    assert not values[:, 5].any()


def test_an_isolation_forest_is_shaps_times_the_number_of_trees():
    model = ensemble.IsolationForest(**few).fit(X)
    values, _ = explain(fastforest.load(model), X[:40])
    assert_close(values / model.n_estimators, shap.TreeExplainer(model).shap_values(X[:40]))


def test_each_target_of_a_classifier_has_a_padded_run_of_outputs():
    model = ensemble.RandomForestClassifier(**few).fit(X, np.c_[y > 1, labels])
    values, base = explain(fastforest.load(model), X)
    first, second = model.predict_proba(X)
    assert_close(values.sum(axis=1) + base, np.c_[first, np.zeros(len(X)), second])


def test_containers_and_copies_explain_the_same():
    predictor = fastforest.load(train())
    expected, _ = explain(predictor, holed)
    for data in (pd.DataFrame(holed), np.asfortranarray(holed), sparse.csr_array(holed)):
        assert_same_bits(explain(predictor, data)[0], expected)
    assert_same_bits(explain(pickle.loads(pickle.dumps(predictor)), holed)[0], expected)


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_predict_refuses_are_refused(bad, word):
    predictor = fastforest.load(ensemble.GradientBoostingRegressor(**few).fit(X, y))
    data = X.copy()
    data[-1, 5] = bad
    with pytest.raises(ValueError, match=word):
        explain(predictor, data)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_an_explanation_has_the_columns_in_the_models_order(library):
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    model = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=["c"])
    model.fit(frame, y)
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    for order in ("abcdefg", "gfedcba"):
        explanation = explanation_of(model, make({name: frame[name].to_numpy() for name in order}))
        assert explanation.feature_names == list("abcdefg")
        assert_same_bits(explanation.data, X)
        assert_same_bits(explanation.values, explanation_of(model, frame).values)


def test_outputs_are_named_by_class():
    names = np.array(["low", "middle", "high"])[labels]
    model = ensemble.RandomForestClassifier(**few).fit(X[:, :3], names)
    explanation = explanation_of(model, X[:3, :3])
    assert list(explanation.output_names) == ["high", "low", "middle"]
    assert_same_bits(explanation[:, :, "low"].values, explanation.values[:, :, 1])
    explanation = explanation_of(model.fit(X, np.c_[y > 1, labels]), X[:2])
    assert list(explanation.output_names)[1:4] == [
        "target 0: 1",
        "target 0: unused 2",
        "target 1: 0",
    ]


def test_an_answer_larger_than_memory_is_refused_with_its_size():
    wide = sparse.eye(4, 2_000_000, format="csr")
    predictor = fastforest.load(tree.DecisionTreeRegressor(max_depth=1).fit(wide, [0, 1, 2, 3]))
    with pytest.raises(MemoryError, match=r"\(4, 2000000, 2000000, 1\) and needs 119,209.3 GiB"):
        predictor.shap_interaction_values(wide)


def test_shap_can_plot_an_explanation():
    pytest.importorskip("matplotlib").use("agg")
    explanation = explanation_of(train(), sparse.csr_matrix(holed[:30]))
    assert_same_bits(explanation.data, holed[:30])
    axes = shap.plots.waterfall(explanation[0], show=False)
    assert any("Feature 0" in label.get_text() for label in axes.figure.axes[0].get_yticklabels())


def test_an_explanation_says_that_it_needs_shap(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ModuleNotFoundError, match="pip install shap"):
        explanation_of(train(), X)
