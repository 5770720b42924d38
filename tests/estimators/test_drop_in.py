"""Swapping in a wrapper loses no method, attribute or way of calling."""

import copy
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression

import fastforest
from fastforest import FastForestClassifier, FastForestRegressor, accelerate
from fastforest._runtime import stages
from support import assert_same_bits
from support.subprocesses import run_python
from support.versions import has

X = np.random.default_rng(0).normal(size=(300, 4))
Y = np.exp(X[:, 0] + X[:, 1] * X[:, 2])
TWO, NINE = np.where(Y > 1, "high", "low"), np.arange(300) % 9
GB = {"n_estimators": 5, "max_depth": 2, "random_state": 0}
HGB = {"max_iter": 5, "max_depth": 2}
LGBM = {"n_estimators": 4, "verbose": -1, "n_jobs": 1}


def xgboost_booster(**parameters):
    return xgboost.train({"nthread": 1, "max_depth": 2, **parameters}, xgboost.DMatrix(X, Y), 4)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.GradientBoostingRegressor(**GB), Y),
        (ensemble.GradientBoostingRegressor(**GB, init=LinearRegression()), Y),
        (ensemble.GradientBoostingRegressor(**GB, init="zero"), Y),
        (ensemble.GradientBoostingClassifier(**GB), TWO),
        (ensemble.GradientBoostingRegressor(n_estimators=3, max_depth=None), X[:, 3]),
        (ensemble.GradientBoostingClassifier(**GB, loss="exponential"), TWO),
        (ensemble.GradientBoostingClassifier(**GB), NINE),
        (ensemble.HistGradientBoostingRegressor(**HGB, loss="poisson"), Y),
        (ensemble.HistGradientBoostingClassifier(**HGB), TWO),
        (ensemble.HistGradientBoostingClassifier(**HGB), NINE),
    ],
)
@pytest.mark.parametrize("group", [2, 100])
def test_stages(model, y, group, monkeypatch):
    monkeypatch.setattr(stages, "_GROUP_CELLS", 0)
    monkeypatch.setattr(stages, "_FEWEST_IN_GROUP", group)
    fast = accelerate(model.fit(X, y))
    for method in ("staged_predict", "staged_predict_proba", "staged_decision_function"):
        assert (method in fast._dialect.optional_methods) == hasattr(model, method)
        for rows in (X, X[:1], pd.DataFrame(X)) if hasattr(model, method) else ():
            got, expected = (list(getattr(one, method)(rows)) for one in (fast, model))
            assert_same_bits(np.array(got), np.array(expected), method)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        tree.DecisionTreeRegressor(min_samples_split=1000),
        tree.ExtraTreeClassifier(max_leaf_nodes=12),
        ensemble.RandomForestClassifier(3),
        ensemble.ExtraTreesRegressor(3, ccp_alpha=0.05),
    ],
)
@pytest.mark.parametrize("rows", [X, X[:1], sparse.csr_matrix(X)], ids=["all", "one", "sparse"])
def test_decision_path(model, rows):
    model.set_params(random_state=0).fit(X, NINE)
    got, expected = accelerate(model).decision_path(rows), model.decision_path(rows)
    if isinstance(expected, tuple):
        assert_same_bits(got[1], expected[1])
        got, expected = got[0], expected[0]
    assert (type(got), got.shape) == (type(expected), expected.shape)
    assert_same_bits(got.data, expected.data)
    assert np.array_equal(got.indices, expected.indices)
    assert np.array_equal(got.indptr, expected.indptr)


def test_a_subclass_keeps_its_own_stages():
    class Halved(ensemble.GradientBoostingRegressor):
        def staged_predict(self, X):
            return [stage / 2 for stage in super().staged_predict(X)]

    model = Halved(**GB).fit(X, Y)
    assert np.array_equal(accelerate(model).staged_predict(X), model.staged_predict(X))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ensemble.RandomForestClassifier(2).fit(X, TWO),
        lambda: ensemble.HistGradientBoostingRegressor(**HGB).fit(X, Y),
        lambda: ensemble.IsolationForest(n_estimators=2).fit(X),
        lambda: lightgbm.LGBMClassifier(**LGBM).fit(X, TWO),
        lambda: lightgbm.LGBMRegressor(**LGBM).fit(X, Y).booster_,
        lambda: xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(X, Y),
        xgboost_booster,
    ],
)
def test_no_public_name_is_lost(make):
    model = make()
    names = {name for name in dir(model) if name[0] != "_" and hasattr(model, name)}
    fast = accelerate(model)
    for one in (fast, copy.copy(fast), pickle.loads(pickle.dumps(fast))):
        assert type(one) is getattr(fastforest, type(one).__name__)
        assert [name for name in names - {"estimator_"} if not hasattr(one, name)] == []
        assert names - {"estimator_"} <= set(dir(one))
    with pytest.raises(AttributeError, match=r"'FastForest\w+' object has no attribute 'absent'"):
        _ = fast.absent


def test_served_names_describe_the_converted_model():
    model = ensemble.HistGradientBoostingRegressor(**HGB, warm_start=True)
    fast = FastForestRegressor(model)
    assert fast.max_depth == 2
    with pytest.raises(NotFittedError):
        _ = fast.n_iter_
    assert fast.fit(X, Y).n_iter_ == 5
    assert clone(fast).set_params(max_iter=3).fit(X, Y).n_iter_ == 3
    fast = FastForestRegressor(model.fit(X, Y))
    model.set_params(max_iter=8).fit(X, Y)
    assert (fast.n_iter_, fast.max_iter) == (5, 5)


def test_a_method_that_changes_the_model_converts_it_again(tmp_path):
    data = lightgbm.Dataset(X, Y)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 2, keep_training_booster=True)
    fast = accelerate(booster)
    fast.update()
    assert fast.set_leaf_output(0, 1, 7.0) is fast
    assert fast.num_trees() == 3
    assert_same_bits(fast.predict(X), booster.predict(X))

    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, NINE)
    model.save_model(tmp_path / "model.json")
    fast = FastForestClassifier(xgboost.XGBClassifier())
    fast.load_model(tmp_path / "model.json")
    assert_same_bits(fast.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingRegressor(**HGB),
        ensemble.HistGradientBoostingClassifier(**HGB),
        ensemble.GradientBoostingClassifier(**GB),
        ensemble.GradientBoostingRegressor(**GB, init="zero"),
        ensemble.RandomForestRegressor(2),
        ensemble.ExtraTreesRegressor(2),
        tree.DecisionTreeRegressor(),
    ],
)
def test_partial_dependence_takes_the_models_own_method(model):
    fast = accelerate(model.fit(X, Y > 1))
    expected = partial_dependence(model, X, [0], grid_resolution=5).average
    for one in (fast, pickle.loads(pickle.dumps(fast))):
        assert_same_bits(partial_dependence(one, X, [0], grid_resolution=5).average, expected)
    assert type(clone(fast)) is type(fast)


def test_lightgbm_calls():
    model = lightgbm.LGBMClassifier(**LGBM).fit(X, TWO)
    harmless = {"n_jobs": -1, "verbose": -1, "predict_disable_shape_check": True, "nthread": 1}
    for source, call in [
        (model, lambda m: m.predict(X, True, 1, 2)),
        (model, lambda m: m.predict_proba(X, False, 0, 2, pred_early_stop=False, **harmless)),
        (model, lambda m: m.predict(X=X, num_threads=None).astype(str)),
        (model.booster_, lambda m: m.predict(X, 1, 2, True)),
        (model.booster_, lambda m: m.predict(data=X, data_has_header=False, **harmless)),
    ]:
        assert_same_bits(call(accelerate(source)), call(source))
    with pytest.raises(ValueError, match="pred_early_stop"):
        accelerate(model).predict(X, pred_early_stop=True)


@pytest.mark.parametrize("kind", ["gbtree", "dart"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"predict_type": "margin", "iteration_range": (1, 3), "strict_shape": True},
        {"missing": 1.0},
        {"base_margin": Y},
    ],
)
def test_inplace_predict(kind, options):
    booster, rows = xgboost_booster(booster=kind, objective="count:poisson"), X.round()
    fast = accelerate(booster)
    assert_same_bits(
        fast.inplace_predict(rows, **options), booster.inplace_predict(rows, **options)
    )
    if has("xgboost<3.3"):
        assert ("inplace_predict" in fast._dialect.optional_methods) == (kind == "gbtree")


@pytest.mark.parametrize(
    "call",
    [
        lambda fast: fast.predict(X, absent=1),
        lambda fast: fast.predict(X, *range(20)),
        lambda fast: fast.predict(),
        lambda fast: fast.fit(),
        lambda fast: fast.shap_values(X, 1, 2),
    ],
)
def test_a_wrong_call_names_no_private_class(call):
    models = [tree.DecisionTreeRegressor().fit(X, Y), lightgbm.LGBMRegressor(**LGBM).fit(X, Y)]
    for model in (*models, xgboost_booster()):
        with pytest.raises(TypeError, match=r"^(FastForestRegressor\.)?[a-z_]+\(\) "):
            call(accelerate(model))


def test_a_stock_forest_after_its_public_name_is_patched():
    """sklearnex.patch_sklearn() does this."""
    script = (
        "from sklearn import ensemble\n"
        "model = ensemble.RandomForestRegressor(2).fit([[0], [1]], [3, 3])\n"
        "ensemble.RandomForestRegressor = type('RandomForestRegressor', (), {})\n"
        "import fastforest\n"
        "assert fastforest.accelerate(model).predict([[0]]) == 3"
    )
    run_python("-c", script)
