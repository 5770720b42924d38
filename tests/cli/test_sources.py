"""XGBoost's own files, with the library as the judge."""

import pytest

from support import assert_same_bits

pytest.importorskip("pyarrow")


@pytest.fixture
def score(run, people):
    people.to_csv("data.csv", index=False)
    return lambda model, *options: run("predict", model, "data.csv", *options)


def xgboost_file(people, y, **options):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1, **options)
    model.fit(people, y).save_model("model.ubj")
    return model


@pytest.mark.parametrize("kind", ["softmax", "multi-label"])
def test_xgboost_probabilities(score, people, kind):
    if kind == "softmax":
        model = xgboost_file(people, people["age"] % 3, objective="multi:softmax")
    else:
        model = xgboost_file(people, people[["age"]].to_numpy() % [2, 3, 5] == 0)
    labels = score("model.ubj").table.to_numpy()
    assert labels.squeeze().tolist() == model.predict(people).tolist()
    table = score("model.ubj", "--proba").table
    assert list(table) == ["proba_0", "proba_1", "proba_2"]
    assert_same_bits(table.to_numpy(), model.predict_proba(people).astype(float))


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge"])
def test_other_scores_are_not_called_probabilities(score, people, objective):
    model = xgboost_file(people, people["age"] % 2, objective=objective)
    assert list(score("model.ubj").table["prediction"]) == list(model.predict(people))
    assert "--proba needs probabilities" in score("model.ubj", "--proba").error
