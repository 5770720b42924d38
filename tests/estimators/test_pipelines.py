import copy
import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fastforest
from fastforest import FastForestClassifier, FastForestOutlierDetector, FastForestRegressor
from support import assert_same_bits
from support.pipelines import make_frame, usual_pipeline

X, y = make_frame()
numbers = X[["age", "pay", "rank", "kids"]]
records = X.to_dict("records")
classifier = RandomForestClassifier(4, max_depth=5, random_state=0)
regressor = RandomForestRegressor(4, max_depth=5, random_state=0)


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return 2 * X


class ShiftedScaler(StandardScaler):
    def transform(self, X):
        return super().transform(X) + 1


class ShiftedTree(DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) + 1


def places(model):
    return [step["runs_in"] for step in model.describe()["steps"] if "runs_in" in step]


@pytest.fixture
def pipeline():
    return usual_pipeline(clone(classifier)).fit(X, y > 0)


def test_the_estimators_compile_a_pipeline(pipeline):
    for fast in (
        FastForestClassifier(pipeline),
        FastForestClassifier(clone(pipeline)).fit(X, y > 0),
    ):
        fast = pickle.loads(pickle.dumps(fast))
        for method in ("predict", "predict_proba"):
            assert_same_bits(getattr(fast, method)(records), getattr(pipeline, method)(X))
        assert_same_bits(fast.apply(X), pipeline[-1].apply(pipeline[:-1].transform(X)))
        assert fast.n_features_in_ == 7
        assert list(fast.feature_names_in_) == list(X)
        assert places(fast) == ["fastforest"] * 3

    detector = usual_pipeline(IsolationForest(n_estimators=3, random_state=0)).fit(X)
    fast = FastForestOutlierDetector(detector)
    for method in ("predict", "score_samples", "decision_function"):
        assert_same_bits(getattr(fast, method)(X), getattr(detector, method)(X))


def test_keywords_reach_the_model():
    pipeline = usual_pipeline(LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)).fit(X, y > 0)
    options = {"raw_score": True, "num_iteration": 2}
    for fast in (FastForestClassifier(pipeline), fastforest.accelerate(pipeline)):
        assert_same_bits(fast.predict(X, **options), pipeline.predict(X, **options))


def test_an_accelerated_pipeline_runs_none_of_its_steps(pipeline, monkeypatch):
    fast, expected = fastforest.accelerate(pipeline), pipeline.predict_proba(X)
    assert type(fast) is Pipeline
    assert isinstance(fast[-1], FastForestClassifier)
    assert fast.named_steps["columntransformer"] is fast[0]
    assert_same_bits(fast[-1].predict_proba(fast[:-1].transform(X)), expected)
    assert_same_bits(clone(fast).fit(X, y > 0).predict_proba(X), expected)
    assert fast.score(X, y > 0) == pipeline.score(X, y > 0)

    copies = [fast, pickle.loads(pickle.dumps(fast)), copy.copy(fast), copy.deepcopy(fast)]
    monkeypatch.setattr(ColumnTransformer, "transform", None)
    for each in copies:
        assert_same_bits(each.predict_proba(X), expected)
        assert_same_bits(each.predict_proba(records[0]), expected[:1])
    assert_same_bits(fastforest.load(fast).predict(X), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.fit(*make_frame(1)[:1], y < 0),
        lambda model: model[0].fit(X.assign(age=X.age + 9)),
        lambda model: model[0].named_transformers_["n"][1].set_params(with_mean=False),
        lambda model: model.steps.insert(1, ("double", Doubler())),
        lambda model: model.steps.__setitem__(
            -1, ("other", clone(classifier).fit(model[0].transform(X), y < 1))
        ),
    ],
)
def test_an_accelerated_pipeline_follows_changes(pipeline, change):
    fast, before = fastforest.accelerate(pipeline), pipeline.predict_proba(X)
    untouched = copy.copy(fast)
    change(fast)
    change(pipeline)
    assert not np.array_equal(pipeline.predict_proba(X), before)
    assert_same_bits(fast.predict_proba(X), pipeline.predict_proba(X))
    assert_same_bits(untouched.predict_proba(X), before)


def test_an_accelerated_pipeline_gives_scikit_learns_errors(pipeline):
    fast = fastforest.accelerate(pipeline)
    with pytest.raises(ValueError, match="columns are missing"):
        fast.predict(X.drop(columns="age"))
    with pytest.raises(ValueError, match="lacks the key 'age'"):
        fast.predict(X.drop(columns="age").to_dict("records"))


@pytest.mark.parametrize("step", [PCA(3), Doubler(), ShiftedScaler()])
def test_a_step_that_cannot_be_compiled_is_left_to_scikit_learn(step, tmp_path):
    pipeline = make_pipeline(MinMaxScaler(), step, MaxAbsScaler(), clone(regressor)).fit(numbers, y)
    name, expected = type(step).__name__, pipeline.predict(numbers)
    with pytest.raises(TypeError, match=rf"the step {name.lower()} \({name}\) cannot be compiled"):
        fastforest.load(pipeline)
    fast = FastForestRegressor(pipeline)
    for each in (fast, fastforest.accelerate(pipeline), pickle.loads(pickle.dumps(fast))):
        assert places(each) == ["scikit-learn", "scikit-learn", "fastforest"]
        assert_same_bits(each.predict(numbers), expected)
        assert_same_bits(each.predict(records), expected)
    assert fast.predictor_.feature_names == tuple(numbers)
    with pytest.raises(ValueError, match=f"cannot save.*{name}"):
        fast.predictor_.save(tmp_path / "model.ff")
    pipeline.fit(numbers + 1, y)
    assert_same_bits(fast.predict(numbers), expected)


def test_the_refusal_names_the_innermost_step():
    inner = ColumnTransformer([("few", make_pipeline(StandardScaler(), PCA(2)), [0, 1, 2])])
    with pytest.raises(TypeError, match=r"columntransformer__few__pca \(PCA\)"):
        fastforest.load(make_pipeline(inner, clone(regressor)).fit(numbers, y))


def test_what_follows_a_vectorizer_is_compiled():
    texts = list(X.town + " " + X.job.fillna("idle") + " kids" + X.kids.astype(str))
    steps = TfidfVectorizer(), SelectKBest(k=9), MaxAbsScaler()
    pipeline = make_pipeline(*steps, clone(classifier)).fit(texts, y > 0)
    fast = FastForestClassifier(pipeline)
    assert sparse.issparse(pipeline[:-1].transform(texts))
    assert places(fast) == ["scikit-learn", "fastforest", "fastforest"]
    assert_same_bits(fast.predict_proba(texts), pipeline.predict_proba(texts))


def scaled(model):
    return make_pipeline(MaxAbsScaler(), model)


@pytest.mark.parametrize(
    "model",
    [
        usual_pipeline(CalibratedClassifierCV(classifier, method="isotonic", cv=2)),
        CalibratedClassifierCV(usual_pipeline(classifier), method="isotonic", cv=2),
        GridSearchCV(usual_pipeline(regressor), {"randomforestregressor__max_depth": [2]}, cv=2),
        usual_pipeline(VotingRegressor([("a", scaled(regressor)), ("b", regressor)])),
        usual_pipeline(BaggingRegressor(scaled(regressor), 2, max_features=0.5, random_state=0)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_meta_estimators_around_and_inside(model, tmp_path):
    model = clone(model).fit(X, y > 0)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    fastforest.load(model).save(tmp_path / "model.ff")
    for predict in (
        fastforest.load(tmp_path / "model.ff").predict,
        getattr(fastforest.accelerate(model), method),
    ):
        assert_same_bits(predict(records), getattr(model, method)(X))


def test_pipelines_inside_a_model_that_cannot_be_compiled(monkeypatch):
    model = StackingClassifier([("a", usual_pipeline(classifier))], cv=2).fit(X, y > 0)
    fast, expected = fastforest.accelerate(model), model.predict_proba(X)
    monkeypatch.setattr(ColumnTransformer, "transform", None)
    assert_same_bits(fast.predict_proba(X), expected)


def test_accelerate_warns_of_a_tree_model_that_it_leaves():
    model = VotingRegressor([("a", regressor), ("b", scaled(ShiftedTree()))]).fit(numbers, y)
    with pytest.warns(UserWarning, match="left ShiftedTree as it is.*overrides predict"):
        fast = fastforest.accelerate(model)
    assert_same_bits(fast.predict(numbers), model.predict(numbers))
