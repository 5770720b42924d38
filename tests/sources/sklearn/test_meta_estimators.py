"""What comes after the trees gives the bits of scikit-learn's meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import (
    config_context,
    ensemble,
    model_selection,
    multiclass,
    multioutput,
    preprocessing,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fastforest
from support import assert_same_bits
from support.meta_estimators import LIBRARIES, ROWS, X, Y, assert_same_answers, classes, small
from support.versions import has

WORDS = np.array([f"class {k:02}" for k in range(12)])


def test_calibration_with_many_classes_and_a_fold_that_lacks_one():
    y = classes(10)
    folds = [(np.flatnonzero(y != 4), np.arange(len(y))), (np.arange(len(y)),) * 2]
    assert_same_answers(CalibratedClassifierCV(small("forest"), cv=folds).fit(X, WORDS[y]))


def test_calibration_of_one_model_has_its_raw_score():
    model = CalibratedClassifierCV(small("boosting"), cv=2, ensemble=False).fit(X, classes(2))
    inner = model.calibrated_classifiers_[0].estimator
    raw = assert_same_answers(model).predictor_.predict(ROWS, raw_score=True)
    assert_same_bits(raw, inner.decision_function(ROWS))


TRANSFORMS = {
    "identity": {},
    "log": {"func": np.log, "inverse_func": np.exp},
    "log1p": {"func": np.log1p, "inverse_func": np.expm1},
    "sqrt": {"func": np.sqrt, "inverse_func": np.square},
    "standard": {"transformer": preprocessing.StandardScaler()},
    "uncentred": {"transformer": preprocessing.StandardScaler(with_mean=False)},
    "min_max": {"transformer": preprocessing.MinMaxScaler((-1, 3))},
    "max_abs": {"transformer": preprocessing.MaxAbsScaler()},
    "robust": {"transformer": preprocessing.RobustScaler(with_scaling=False)},
    "both": {
        "transformer": make_pipeline(
            preprocessing.FunctionTransformer(np.log, np.exp), preprocessing.RobustScaler()
        )
    },
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("library", ["forest", "xgboost"])
@pytest.mark.parametrize("y", [Y, Y[:, None], np.c_[Y, Y**2]], ids=["vector", "column", "two"])
def test_transformed_targets(transform, library, y):
    regressor = small(library, "Regressor")
    assert_same_answers(TransformedTargetRegressor(regressor, **TRANSFORMS[transform]).fit(X, y))


def test_another_transform_of_the_target_is_refused_by_name():
    model = TransformedTargetRegressor(
        small("forest", "Regressor"), func=np.tan, inverse_func=np.arctan, check_inverse=False
    )
    with pytest.raises(TypeError, match="the function arctan"):
        fastforest.load(model.fit(X, Y))


@pytest.mark.parametrize("positive", [None, 0, 1])
@pytest.mark.parametrize(
    ("library", "method"),
    [("forest", "auto"), ("xgboost", "predict_proba"), ("boosting", "decision_function")],
)
def test_a_fixed_threshold_on_and_beside_a_score(library, method, positive):
    options = {"pos_label": positive, "response_method": method}
    model = model_selection.FixedThresholdClassifier(small(library), **options).fit(X, classes(2))
    assert_same_answers(model)
    if method == "decision_function":
        score = model.decision_function(ROWS)[0] * (-1 if positive == 0 else 1)
    else:
        score = float(model.predict_proba(ROWS)[0, int(positive != 0)])
    for threshold in (score, np.nextafter(score, 9), float(np.nextafter(score, 9))):
        model.threshold = threshold
        assert_same_answers(model)


@pytest.mark.parametrize("library", ["histogram", "xgboost"])
def test_a_tuned_threshold(library):
    model = model_selection.TunedThresholdClassifierCV(small(library), cv=2, thresholds=9)
    assert_same_answers(model.fit(X, classes(5) > 3))


def voters(kind, libraries):
    return [*((f"v{n}", small(name, kind)) for n, name in enumerate(libraries)), ("no", "drop")]


@pytest.mark.parametrize("libraries", [LIBRARIES, ["xgboost"] * 3], ids=["mixed", "float32"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("voting", ["soft", "hard", None])
def test_voting(libraries, weighted, voting):
    weights = [0.3, 2, 1.1, 1, 0.7, 5][: len(libraries) + 1] if weighted else None
    if voting is None:
        model = ensemble.VotingRegressor(voters("Regressor", libraries), weights=weights).fit(X, Y)
    else:
        model = ensemble.VotingClassifier(voters("Classifier", libraries), voting=voting)
        model.set_params(weights=weights).fit(X, WORDS[classes(3)])
    assert_same_answers(model)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_only_soft_voting_has_probabilities(voting):
    model = ensemble.VotingClassifier([("a", small("forest"))], voting=voting)
    wrapper = fastforest.FastForestClassifier(model)
    assert hasattr(wrapper, "predict_proba") == (voting == "soft")
    assert hasattr(wrapper.fit(X, classes(2)), "predict_proba") == (voting == "soft")


def test_a_voter_that_is_no_tree_model_is_refused_by_name():
    model = ensemble.VotingClassifier([("a", small("forest")), ("b", LogisticRegression())])
    with pytest.raises(TypeError, match="LogisticRegression is not a supported model"):
        fastforest.load(model.fit(X, classes(2)))


@pytest.mark.parametrize("library", LIBRARIES)
def test_several_targets(library):
    regressor = multioutput.MultiOutputRegressor(small(library, "Regressor"))
    assert_same_answers(regressor.fit(X, np.c_[Y, -Y, X[:, 2]]))
    classifier = multioutput.MultiOutputClassifier(small(library))
    assert_same_answers(classifier.fit(X, np.c_[classes(2), classes(4)]))


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("library", ["forest", "boosting", "xgboost"])
@pytest.mark.parametrize("target", ["binary", "many", "multilabel", "constant"])
def test_one_vs_rest(library, target):
    y = {
        "binary": WORDS[classes(2)],
        "many": WORDS[classes(9)],
        "multilabel": (X[:, :3] > 0).astype(int),
        "constant": np.c_[X[:, :2] > 0, np.ones(len(X))].astype(int),
    }[target]
    assert_same_answers(multiclass.OneVsRestClassifier(small(library)).fit(X, y))


def test_xgboost_s_class_index_gives_probabilities_inside_a_meta_estimator():
    member = small("xgboost", objective="multi:softmax")
    assert_same_answers(CalibratedClassifierCV(member, cv=2).fit(X, classes(3)))


def test_searches_and_nested_meta_estimators_on_a_frame():
    frame, rows = (pd.DataFrame(values, columns=list("abcd")) for values in (X, ROWS))
    search = model_selection.GridSearchCV(small("histogram"), {"max_leaf_nodes": [2, 4]}, cv=2)
    assert_same_answers(search.fit(frame, classes(2)), rows)
    nested = model_selection.FixedThresholdClassifier(
        CalibratedClassifierCV(search, cv=2), threshold=0.3
    )
    fast = assert_same_answers(nested.fit(frame, classes(2)), rows)
    with pytest.raises(ValueError, match="feature names should match"):
        fast.predict(rows.rename(columns={"a": "z"}))


def test_what_a_composite_model_lacks_is_refused_by_name():
    model = ensemble.VotingClassifier(voters("Classifier", LIBRARIES[:2])).fit(X, classes(2))
    predictor = fastforest.load(model)
    with pytest.raises(ValueError, match="gives only labels"):
        predictor.predict(ROWS)
    with pytest.raises(ValueError, match="has no raw score"):
        predictor.predict(ROWS, raw_score=True)
    with pytest.raises(ValueError, match="range of iterations"):
        predictor.classify(ROWS, num_iteration=1)
    with pytest.raises(ValueError, match="base_margin"):
        predictor.classify(ROWS, base_margin=np.zeros(len(ROWS)))
    leaves = [member.apply(ROWS).reshape(len(ROWS), -1) for member in model.estimators_]
    assert_same_bits(predictor.apply(ROWS), np.hstack(leaves).astype(np.int32))


def test_the_weights_of_a_linear_head_give_its_raw_score():
    model = ensemble.VotingRegressor(voters("Regressor", LIBRARIES[:3]), weights=[1, 2, 5, 9])
    predictor = fastforest.load(model.fit(X, Y))
    weights, offset = predictor._model.linear_map()
    assert ([weights[k].item() for k in range(3)], offset.item()) == ([1 / 8, 2 / 8, 5 / 8], 0)
    out = np.empty(len(ROWS))
    assert predictor.predict(ROWS, raw_score=True, out=out) is out
    assert_same_bits(out, model.predict(ROWS))


@pytest.mark.parametrize("library", ["forest", "lightgbm"])
def test_members_behind_the_same_steps_share_them(library, monkeypatch):
    monkeypatch.setattr("fastforest._runtime.composite.CHUNK_CELLS", 200)
    frame, rows = (pd.DataFrame(values, columns=list("abcd")) for values in (X, ROWS))
    calibrated = CalibratedClassifierCV(small(library), cv=2)
    nested = model_selection.FixedThresholdClassifier(calibrated, threshold=0.4)
    model = make_pipeline(preprocessing.StandardScaler(), nested).fit(frame, classes(2))
    saved = pickle.loads(pickle.dumps(assert_same_answers(model, rows).predictor_))
    first, second = saved._model.plan.leaves
    assert first.reads_like(second)
    records = rows.to_dict("records")
    assert_same_bits(saved.predict(records), model.predict_proba(rows))
    assert_same_bits(saved.classify(records[0]), model.predict(rows[:1]))


def test_every_member_gets_the_rows_of_a_stream():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = ensemble.VotingRegressor(voters("Regressor", LIBRARIES[:2])).fit(frame, Y)
    stream = pa.table(frame).to_reader(max_chunksize=50)
    assert_same_bits(fastforest.load(model).predict(stream), model.predict(frame))


def test_assume_finite_lets_nan_reach_the_members():
    rows = np.where(ROWS > 0.8, np.nan, ROWS)
    samme = {} if has("scikit-learn>=1.6") else {"algorithm": "SAMME"}
    for model in (
        ensemble.AdaBoostClassifier(n_estimators=5, random_state=0, **samme).fit(X, classes(3)),
        ensemble.AdaBoostRegressor(n_estimators=5, random_state=0).fit(X, Y),
        CalibratedClassifierCV(small("boosting"), cv=2).fit(X, classes(2)),
    ):
        with config_context(assume_finite=True):
            fast = assert_same_answers(model, rows)
        with pytest.raises(ValueError, match="contains NaN"):
            fast.predict(rows)
