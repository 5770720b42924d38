"""The options and containers that the random pipelines leave out."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import config_context
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import RFE, SelectPercentile, VarianceThreshold, f_regression
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import fastforest
from support import assert_same_bits, import_imblearn
from support.pipelines import (
    TEXTS,
    assert_same_outcome,
    make_frame,
    rows_at_thresholds,
    usual_pipeline,
)
from support.versions import has

X, y = make_frame()
numbers = X[["age", "pay", "rank", "kids"]].to_numpy()
tree = DecisionTreeRegressor(random_state=0)
xgboost = XGBRegressor(n_estimators=4, n_jobs=1)
lightgbm = LGBMRegressor(n_estimators=4, min_child_samples=2, verbose=-1, n_jobs=1)
one_hot = pre.OneHotEncoder(handle_unknown="ignore")


def compiled(data, *steps, target=y):
    with warnings.catch_warnings(action="ignore"):
        pipeline = clone(make_pipeline(*steps)).fit(data, target)
    return fastforest.load(pipeline), pipeline


def names(steps):
    return "-".join(type(step).__name__ for step in steps)


@pytest.mark.parametrize(
    "steps",
    [
        (pre.StandardScaler(), tree),
        (pre.MinMaxScaler(), pre.FunctionTransformer(np.log1p), xgboost),
        (pre.FunctionTransformer(np.log1p), pre.RobustScaler(), tree),
        (pre.FunctionTransformer(np.sqrt), lightgbm),
        (pre.Binarizer(threshold=np.float64(40.1)), tree),
        (pre.KBinsDiscretizer(9, strategy="uniform"), pre.MaxAbsScaler(), xgboost),
        (SimpleImputer(missing_values=3, strategy="most_frequent", add_indicator=True), lightgbm),
        (make_union(pre.PowerTransformer(), MissingIndicator(missing_values=2)), tree),
        (
            FeatureUnion(
                [("a", pre.FunctionTransformer(validate=True)), ("b", "drop")],
                transformer_weights={"a": 3},
            ),
            tree,
        ),
        (RFE(tree, n_features_to_select=2),),
    ],
    ids=names,
)
def test_arrays_of_every_dtype(steps):
    predictor, pipeline = compiled(numbers, *steps)
    for dtype in ("f8", "f4", "f2", "i8", "i4", "i2", "i1", "u1", "?", "O"):
        with np.errstate(all="ignore"):
            assert_same_outcome(predictor, pipeline, numbers.astype(dtype))
    for dtype in ("f8", "f4"):
        rows = rows_at_thresholds(predictor, numbers.astype(dtype))
        assert assert_same_outcome(predictor, pipeline, rows)
    for rows in (numbers[:1], numbers.tolist(), np.asfortranarray(numbers)[::2], numbers[:, :3]):
        assert_same_outcome(predictor, pipeline, rows)


def test_a_selector_that_keeps_a_frame_checks_it_as_its_release_does():
    frame = X[["age", "pay", "rank", "kids"]].fillna(0)
    selector = SelectPercentile(f_regression, percentile=50).set_output(transform="pandas")
    predictor, pipeline = compiled(frame, selector, lightgbm)
    assert assert_same_outcome(predictor, pipeline, frame)
    answers = assert_same_outcome(predictor, pipeline, frame.assign(pay=np.nan))
    assert answers == has("scikit-learn<1.10")


@pytest.mark.parametrize("model", [tree, lightgbm], ids=lambda m: type(m).__name__)
def test_rfe_hands_its_model_a_frame_as_its_release_does(model):
    codes = np.arange(len(y)) % 4
    frame = X[["age", "pay"]].fillna(0).assign(kind=pd.Categorical.from_codes(codes, [3, 1, 2, 0]))
    eliminator = RFE(model, n_features_to_select=2).fit(frame, y + 100 * (codes * 3 % 4))
    for predictor in (fastforest.FastForestRegressor(eliminator), fastforest.load(eliminator)):
        assert assert_same_outcome(predictor, eliminator, frame)
        assert_same_outcome(predictor, eliminator, frame.assign(pay=np.nan))


@pytest.mark.parametrize("model", [tree, lightgbm, xgboost], ids=lambda m: type(m).__name__)
def test_large_integers_are_rounded_as_by_the_model(model):
    # Through float64, the first of these would fall on a tie and be rounded down.
    odd = np.array([[2**60 + 2**36 + 1], [2**60], [2**24 + 1], [2**24], [2**24 + 2]] * 8)
    predictor, pipeline = compiled(odd, VarianceThreshold(), model, target=np.arange(40) % 5)
    assert assert_same_outcome(predictor, pipeline, odd)


@pytest.mark.parametrize(
    "steps",
    [
        (pre.StandardScaler(with_mean=False), xgboost),
        (pre.MaxAbsScaler(), SelectPercentile(percentile=60), tree),
        (pre.RobustScaler(with_centering=False), lightgbm),
        (pre.QuantileTransformer(n_quantiles=9, output_distribution="normal"), xgboost),
        (pre.FunctionTransformer(np.sqrt), pre.Binarizer(threshold=2), xgboost),
        (SimpleImputer(add_indicator=True), xgboost),
        (ColumnTransformer([("a", pre.MaxAbsScaler(), [0, 3])], sparse_threshold=0), xgboost),
        (pre.StandardScaler(), tree),
    ],
    ids=names,
)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_sparse_input(steps, dtype):
    matrix = sparse.csr_matrix(numbers * (np.random.default_rng(0).random(numbers.shape) < 0.6))
    matrix.data[::7] = 0
    centres = getattr(steps[0], "with_mean", False)
    predictor, pipeline = compiled(numbers if centres else matrix, *steps)
    matrix = matrix.astype(dtype)
    for each in (matrix, matrix.tocsc(), matrix[:1]):
        assert assert_same_outcome(predictor, pipeline, each) != centres
    assert assert_same_outcome(predictor, pipeline, matrix.toarray())
    for value in (np.nan, np.inf, -1):
        matrix.data[3] = value
        assert_same_outcome(predictor, pipeline, matrix)


def test_a_zero_that_a_sparse_matrix_lacks_is_checked_too():
    dense = ColumnTransformer([("a", "passthrough", [0, 1])], sparse_threshold=0)
    predictor, pipeline = compiled(numbers, dense, pre.PowerTransformer("box-cox"), tree)
    assert assert_same_outcome(predictor, pipeline, sparse.csr_matrix(numbers))
    assert not assert_same_outcome(predictor, pipeline, sparse.csr_matrix(numbers * [0, 1, 1, 1]))


JOBS = pd.DataFrame(
    {"job": np.array(["cook", None, np.nan, "?", "pilot"] * 8, object)}, dtype=object
)


@pytest.mark.parametrize("known", [[0, 1, 2, 3], [0, 1, 3], [0, 2, 3], [0, 3]])
@pytest.mark.parametrize("marker", ["none at all", np.nan, None, pd.NA, "?"], ids=str)
def test_none_and_nan_are_told_apart(known, marker):
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value="idle")
    steps = [imputer] * (str(marker) != "none at all")
    rows = JOBS[np.isin(np.arange(40) % 5, known)]
    try:
        predictor, pipeline = compiled(rows, *steps, one_hot, tree, target=rows.index % 5)
    except ValueError:
        assert 2 in known, "only NaN may keep the pipeline from being fitted"
        return
    for row in range(5):
        assert_same_outcome(predictor, pipeline, JOBS[row : row + 1])
        assert_same_outcome(predictor, pipeline, JOBS[row : row + 1].to_numpy())


def test_none_in_a_record_is_a_missing_value():
    predictor, pipeline = compiled(X, usual_pipeline(tree))
    records = X.astype(object).where(X.notna(), None).to_dict("records")
    assert_same_bits(predictor.predict(records), pipeline.predict(X))


def test_records_get_the_dtypes_of_training():
    narrow = make_frame(floats="float32", integers="int16")[0]
    predictor, pipeline = compiled(narrow, usual_pipeline(xgboost))
    edges = rows_at_thresholds(predictor, narrow)
    assert_same_bits(predictor.predict(edges.to_dict("records")), pipeline.predict(edges))


def test_other_frames_and_dropped_columns():
    columns = make_column_transformer((pre.MinMaxScaler(), ["pay", "gap"]), (one_hot, TEXTS))
    narrow = make_frame(floats="float32")[0]
    predictor, pipeline = compiled(narrow, columns, xgboost)
    needed = rows_at_thresholds(predictor, narrow[["job", "gap", "town", "pay"]])
    for frame in (
        needed,
        # Older scikit-learn does not see the names of a new Polars frame.
        *[pl.from_pandas(needed)] * has("scikit-learn>=1.9"),
        needed.astype({"pay": "Float32"}),
        narrow.assign(age="?"),
    ):
        assert assert_same_outcome(predictor, pipeline, frame)
    assert predictor.predict(pa.Table.from_pandas(needed)).shape == (len(needed),)
    assert_same_bits(predictor.predict(needed.to_dict("list")), pipeline.predict(needed))
    for refused in (needed.drop(columns="pay"), narrow.to_numpy(), needed[:0]):
        assert not assert_same_outcome(predictor, pipeline, refused)


def test_without_a_column_transformer_the_order_of_columns_counts():
    frame = X[["age", "pay"]]
    predictor, pipeline = compiled(frame, pre.StandardScaler(), tree)
    assert not assert_same_outcome(predictor, pipeline, frame[["pay", "age"]])


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(
            categories=[[False, True], [0.1, 0.7, np.nan], [2**60, 2**60 + 1]],
            handle_unknown="ignore",
        ),
        pre.OneHotEncoder(drop=[True, 0.7, 2**60]),
        pre.OrdinalEncoder(dtype=np.float32),
        pre.TargetEncoder(target_type="multiclass", cv=2),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_categories_that_are_not_text(encoder):
    frame = pd.DataFrame(
        {"a": X.age > 40, "b": np.where(X.pay > 20, 0.1, 0.7), "c": 2**60 + X.kids % 2}
    )
    predictor, pipeline = compiled(frame, encoder, tree, target=X.kids % 3)
    assert assert_same_outcome(predictor, pipeline, frame)
    # With NumPy 1, an encoder takes a float32 near a category for the next category.
    narrow = [{"b": np.float32(0.1)}] * has("numpy>=2")
    for change in ({"b": np.nan}, {"b": np.inf}, {"c": 2**60 + 2}, *narrow):
        assert_same_outcome(predictor, pipeline, frame.assign(**change))


def test_an_encoder_of_computed_numbers():
    bins = pre.KBinsDiscretizer(5, encode="ordinal", strategy="uniform")
    predictor, pipeline = compiled(numbers, bins, pre.MinMaxScaler(), pre.TargetEncoder(cv=2), tree)
    assert assert_same_outcome(predictor, pipeline, numbers + 1)


def test_a_column_that_was_empty_in_training():
    frame = X[["age", "gap"]].assign(gap=np.nan)
    for keeps in (True, False):
        predictor, pipeline = compiled(frame, SimpleImputer(keep_empty_features=keeps), tree)
        assert assert_same_outcome(predictor, pipeline, X[["age", "gap"]])


def test_samplers_act_only_in_training():
    forest = RandomForestClassifier(3, random_state=0)
    sampler = import_imblearn("under_sampling").RandomUnderSampler(random_state=0)
    steps = pre.StandardScaler(), sampler, forest
    pipeline = import_imblearn("pipeline").make_pipeline(*steps).fit(numbers, y > 1)
    assert assert_same_outcome(fastforest.load(pipeline), pipeline, numbers)


def test_refusals_name_the_column():
    predictor, _ = compiled(X, usual_pipeline(tree, pre.OneHotEncoder()))
    with pytest.raises(ValueError, match=r"(?s)'town'.*'Rome'|'Rome'.*'town'"):
        predictor.predict(X.assign(town="Rome"))
    long = pd.concat([X] * 30, ignore_index=True)
    long.loc[5000, "pay"] = np.inf
    with pytest.raises(ValueError, match=r"infinity.*SimpleImputer.*column 'pay', row 5000"):
        predictor.predict(long)


def test_an_encoder_that_warns():
    encoder = pre.OneHotEncoder(drop="first", handle_unknown="ignore")
    predictor, _ = compiled(X, usual_pipeline(tree, encoder))
    with pytest.warns(UserWarning, match="unknown categories.*'town'"):
        predictor.predict(X.assign(town="Rome"))


def test_the_rule_for_unseen_categories_can_be_changed():
    _, pipeline = compiled(
        X, usual_pipeline(HistGradientBoostingRegressor(max_iter=3), pre.OrdinalEncoder())
    )
    lenient = fastforest.load(pipeline, unseen_categories="missing")
    assert_same_bits(lenient.predict(X.assign(job="poet")), lenient.predict(X.assign(job=np.nan)))
    _, pipeline = compiled(X, usual_pipeline(tree))
    with pytest.raises(ValueError, match="poet"):
        fastforest.load(pipeline, unseen_categories="error").predict(X.assign(job="poet"))


@pytest.mark.parametrize(
    ("strict", "lenient"),
    [
        (pre.OneHotEncoder(), {"handle_unknown": "ignore"}),
        (pre.OrdinalEncoder(), {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}),
    ],
)
def test_unseen_as_missing_passes_an_encoder_that_saw_no_gap(strict, lenient, tmp_path):
    full = X[["job", "town"]].dropna()
    predictor, pipeline = compiled(full, strict, lightgbm, target=np.asarray(y)[full.index])
    predictor.save(tmp_path / "strict.ff")
    new = full[:9].assign(job="poet")
    with pytest.raises(ValueError, match="unknown categories"):
        predictor.predict({"job": None, "town": new.town.iloc[0]})
    pipeline[0].set_params(**lenient)
    opened = fastforest.load(tmp_path / "strict.ff", unseen_categories="missing")
    for data in (new, new.to_dict("records")):
        assert_same_bits(opened.predict(data), pipeline.predict(new))


def test_unseen_as_missing_needs_a_number_for_missing():
    full = X[["job"]].dropna()
    steps = (pre.OrdinalEncoder(dtype=np.int32), tree)
    _, pipeline = compiled(full, *steps, target=np.asarray(y)[full.index])
    with pytest.raises(ValueError, match="no integer for a missing value"):
        fastforest.load(pipeline, unseen_categories="missing").predict({"job": "poet"})


@pytest.mark.parametrize(
    "step",
    [
        pre.StandardScaler(),
        pre.QuantileTransformer(n_quantiles=9),
        pre.Binarizer(),
        pre.MaxAbsScaler(),
    ],
)
def test_infinity_passes_under_assume_finite(step):
    data = np.nan_to_num(numbers)
    predictor, pipeline = compiled(data, SimpleImputer(), step, tree)
    rows = np.where(
        np.eye(8, 4) + np.eye(8, 4, -4), np.repeat([[np.inf], [-np.inf]], 4, 0), data[:8]
    )
    with config_context(assume_finite=True):
        for part in (rows, rows[:1]):
            assert_same_bits(predictor.predict(part), pipeline.predict(part))
    with pytest.raises(ValueError, match="infinity"):
        predictor.predict(rows)


def test_the_description_has_the_users_columns():
    predictor, _ = compiled(X, usual_pipeline(tree))
    inputs = {each["name"]: each["kind"] for each in predictor.describe()["inputs"]}
    assert inputs == {name: "category" if name in TEXTS else "number" for name in X}
    assert predictor.categories["job"] == ("cook", "nurse", "pilot")
