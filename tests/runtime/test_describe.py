import json

import numpy as np
from sklearn import ensemble

import fastforest
from support import assert_same_bits, towns
from support.model_files import take_apart


def test_a_saved_file_is_enough_to_write_a_client(tmp_path):
    for library, town in (("lightgbm", "home_town"), ("histogram", "home town")):
        model = towns.fitted(library)
        fastforest.load(model).save(tmp_path / "model")
        predictor = fastforest.load(tmp_path / "model")
        assert predictor.n_features == 5
        assert predictor.feature_names == ("age", town, "visits", "size", "member")
        assert predictor.classes is None
        assert predictor.categories.keys() == {town, "size"}
        assert sorted(predictor.categories[town]) == sorted(towns.TOWNS)
        assert predictor.categories["size"] == (10, 20, 30, 40)

        described = json.loads(json.dumps(predictor.describe(), allow_nan=False))
        dtypes = [each["dtype"] for each in described["inputs"]]
        assert dtypes == ["float64", "str", "float64", "int64", "float64"]
        assert described["trees"]["n_trees"] == sum(described["kernels"]["batches"].values()) == 10
        assert described["outputs"]["predict"] == {"shape": [None], "dtype": "float64"}
        assert described["outputs"]["classify"] is None
        record = {each["name"]: (each["categories"] or [1])[-1] for each in described["inputs"]}
        like = towns.make_frame(0, 1)
        like.iloc[0] = [*list(record.values())[:-1], True]
        assert_same_bits(predictor.predict(record), model.predict(like))


def test_classes():
    X, y = np.arange(12.0)[:, None], np.array(["a", "b", "c"] * 4)
    forest = ensemble.RandomForestClassifier(2).fit(X, y)
    predictor = fastforest.load(forest)
    predictor.classes[0] = "z"
    assert predictor.classes.tolist() == predictor.describe()["outputs"]["classes"] == list("abc")
    assert predictor.describe()["outputs"]["classify"] == {"shape": [None], "dtype": "str"}
    assert (predictor.feature_names, predictor.categories) == (None, {})
    several = fastforest.load(forest.fit(X, np.column_stack([X > 3, X % 3])))
    assert several.describe()["outputs"]["classes"] == [[0, 1], [0, 1, 2]]


def test_members_are_counted_together():
    X, y = np.arange(12.0)[:, None], np.arange(12) % 2
    members = [("a", ensemble.RandomForestClassifier(2)), ("b", ensemble.ExtraTreesClassifier(3))]
    described = fastforest.load(ensemble.VotingClassifier(members).fit(X, y)).describe()
    assert (described["trees"]["n_forests"], described["trees"]["n_trees"]) == (2, 5)
    assert [step["name"] for step in described["steps"]] == ["combine"]
    assert described["outputs"]["predict"] is None
    assert described["outputs"]["classes"] == [0, 1]


def test_unused_numeric_categories_are_kept(tmp_path):
    X = np.column_stack([np.arange(80) % 3 * 5, np.arange(80.0)])
    model = ensemble.HistGradientBoostingRegressor(max_iter=1, categorical_features=[0])
    fastforest.load(model.fit(X, X[:, 1] > 39)).save(tmp_path / "model")
    assert fastforest.load(tmp_path / "model").categories == {0: (0, 5, 10)}
    # The first release refuses a key of `inputs` that it does not know, and passes over `tuned`.
    description, _ = take_apart((tmp_path / "model").read_bytes())
    assert "numeric_categories" in description["tuned"]["hints"].keys() - description["inputs"]
    assert fastforest.load(tmp_path / "model").describe()["kernels"]["tuned"] is False
