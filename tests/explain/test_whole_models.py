"""SHAP values of pipelines, meta-estimators, CatBoost and ONNX, and of records."""

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fastforest
from support import assert_same_bits, catboost_models, onnx_models
from support.explaining import assert_close
from support.shapley import interventional_worth, shapley_interactions, shapley_values

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2])
FRAME = pd.DataFrame(
    {
        "id": np.arange(200.0),
        "town": np.array(["Oslo", "Bergen", "Bodø", "Alta"])[np.digitize(X[:, 0], [-1, 0, 1])],
        "age": np.where(X[:, 2] > 1, np.nan, X[:, 1]),
        "pay": X[:, 2],
    }
)
few = {"n_estimators": 3, "max_depth": 4, "random_state": 0}


@pytest.fixture(scope="module")
def pipeline():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    steps = [("text", OneHotEncoder(sparse_output=False), ["town"]), ("n", numbers, ["pay", "age"])]
    last = DecisionTreeRegressor(max_depth=7, random_state=0)
    return make_pipeline(ColumnTransformer(steps), last).fit(FRAME, y)


def test_a_pipeline_against_a_background_has_a_value_for_each_input_column(pipeline):
    def raw_scores(cells):
        return pipeline.predict(pd.DataFrame(cells, columns=FRAME.columns).astype(FRAME.dtypes))

    rows, background = FRAME[:6], FRAME[50:70]
    worth = interventional_worth(raw_scores, rows.to_numpy(), background.to_numpy())
    explanation = fastforest.load(pipeline).explain(rows, background=background)
    assert_close(explanation.values, shapley_values(worth))
    assert_close(explanation.base_values, worth[0, :, 0])
    assert explanation.feature_names == list(FRAME)
    assert explanation.data[:, 1].tolist() == rows["town"].tolist()


def test_a_one_hot_group_is_one_path_dependent_player(pipeline):
    tree, rows = pipeline[-1].tree_, FRAME[:20]
    encoded = pipeline[0].transform(rows).astype(np.float32)
    players = [1, 1, 1, 1, 3, 2, 2]

    def mean(coalition, node=0):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return np.full(len(rows), tree.value[node, 0, 0])
        share = tree.n_node_samples[left] / tree.n_node_samples[node]
        if coalition >> players[tree.feature[node]] & 1:
            share = encoded[:, tree.feature[node]] <= tree.threshold[node]
        return share * mean(coalition, left) + (1 - share) * mean(coalition, right)

    worth = np.array([mean(coalition) for coalition in range(16)])[..., None]
    predictor = fastforest.load(pipeline)
    assert_close(predictor.shap_values(rows), shapley_values(worth))
    assert_close(predictor.shap_interaction_values(rows), shapley_interactions(worth))


def test_records_are_explained_as_a_frame_is(pipeline):
    predictor, records = fastforest.load(pipeline), FRAME.drop(columns="id").to_dict("records")
    assert_same_bits(predictor.shap_values(records[0]), predictor.shap_values(FRAME[:1]))
    assert_same_bits(
        predictor.shap_interaction_values(records[:9]), predictor.shap_interaction_values(FRAME[:9])
    )
    explanation = predictor.explain(records[0], background=records)
    assert_same_bits(explanation.values, predictor.shap_values(FRAME[:1], background=FRAME))
    assert explanation.data[0, 1] == records[0]["town"]


def test_a_weighted_sum_of_models():
    members = [
        ("forest", ensemble.RandomForestRegressor(**few)),
        ("boosting", ensemble.GradientBoostingRegressor(**few)),
    ]
    model = ensemble.VotingRegressor(members, weights=[1, 3]).fit(X, y)
    predictor, rows = fastforest.load(model), X[:7]
    worth = interventional_worth(model.predict, rows, X[50:70])
    explanation = predictor.explain(rows, background=X[50:70])
    assert_close(explanation.values, shapley_values(worth))
    assert_close(explanation.base_values, worth[0, :, 0])
    values = predictor.shap_values(rows)
    assert_close(values.sum(axis=1) + predictor.expected_value, model.predict(rows))
    assert_close(predictor.shap_interaction_values(rows).sum(axis=2), values)


def test_a_median_of_models_is_refused():
    predictor = fastforest.load(ensemble.AdaBoostRegressor(n_estimators=3).fit(X, y))
    with pytest.raises(ValueError, match="weighted sum of trees"):
        predictor.shap_values(X, background=X)


def test_catboost_shares_a_combination_among_its_columns():
    model, rows = catboost_models.with_combinations(), catboost_models.new_frame(40)
    pool = catboost.Pool(rows, cat_features=catboost_models.CATEGORICAL)
    expected = model.get_feature_importance(pool, "ShapValues", thread_count=1)
    predictor, raw = fastforest.load(model), catboost_models.raw_scores(model, rows)
    assert_close(predictor.shap_values(rows), expected[:, :-1])
    assert_close(predictor.shap_values(rows[:1]), expected[:1, :-1])
    assert_close(predictor.expected_value, expected[0, -1])
    assert_close(predictor.shap_interaction_values(rows).sum(axis=2), expected[:, :-1])
    assert_close(predictor.shap_values(rows, background=rows).sum(axis=1), raw - raw.mean())


def test_catboosts_scale_and_bias():
    model = catboost_models.fit(catboost.CatBoostRegressor, X, y)
    model.set_scale_and_bias(-2.5, [7.0])
    predictor = fastforest.load(model)
    assert_close(predictor.shap_values(X).sum(axis=1) + predictor.expected_value, model.predict(X))
    worth = interventional_worth(model.predict, X[:5], X[50:70])
    assert_close(predictor.shap_values(X[:5], background=X[50:70]), shapley_values(worth))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE"])
def test_onnx_against_a_background(aggregate):
    rng = np.random.default_rng(1)
    trees = onnx_models.random_trees(rng, lambda tree: [(0, rng.normal())])
    model = onnx_models.regressor(trees, base=[0.5], n_targets=1, aggregate_function=aggregate)
    session, rows = onnx_models.judge(model), onnx_models.edge_rows(np.float32, 30)
    worth = interventional_worth(lambda rows: session.run(None, {"X": rows})[0], rows[:6], rows)
    explanation = fastforest.load(model).explain(rows[:6], background=rows)
    assert_close(explanation.values, shapley_values(worth), 1e-6)
    assert_close(explanation.base_values, worth[0, :, 0], 1e-6)
