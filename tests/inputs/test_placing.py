"""Which features LightGBM's lists of categories belong to."""

import itertools
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

import fastforest
from fastforest._model.placing import _narrow
from support import assert_same_bits
from support.towns import fit_lightgbm, to_records

RNG = np.random.default_rng(0)
YEARS = list(range(2019, 2024))


def drawn(values, ordered=False):
    return pd.Categorical.from_codes(RNG.integers(0, len(values), 300), values, ordered)


def integers(low, high):
    return RNG.integers(low, high, 300)


# The columns, which of them are declared, and whether the model alone shows whose the lists are.
CASES = {
    "years": ({"built": integers(2019, 2024), "sold": drawn(YEARS, True)}, "auto", True),
    "a flag": ({"flag": integers(0, 2), "sex": drawn(["f", "m"])}, "auto", True),
    "a grade": ({"flag": integers(0, 2), "grade": drawn(list("abc"), True)}, "auto", True),
    "small numbers": ({"n": integers(0, 3), "size": drawn([10, 20, 30, 40])}, "auto", True),
    "unused": ({"a": drawn(["x"]), "b": drawn(["x", "y"]), "c": drawn([5])}, "auto", True),
    "a rival": ({"rooms": integers(0, 4), "size": drawn([10, 20, 30, 40])}, "auto", False),
    "a declared rival": ({"zip": integers(0, 5), "sold": drawn(YEARS, True)}, ["zip"], False),
    "a declared rival of text": (
        {"zip": integers(0, 3), "grade": drawn(list("abc"), True)},
        ["zip"],
        False,
    ),
}


def fit(columns, declared="auto"):
    X = pd.DataFrame(columns)
    y = sum(X[name].astype("category").cat.codes * 3 % 5 * (i + 1) for i, name in enumerate(X))
    return X, fit_lightgbm(X, y, categorical_feature=declared)


@pytest.mark.parametrize(("columns", "declared", "is_shown"), CASES.values(), ids=CASES)
def test_records_are_scored_as_the_frame_is(columns, declared, is_shown, tmp_path):
    X, model = fit(columns, declared)
    model.booster_.save_model(tmp_path / "model.txt")
    fastforest.load(model).save(tmp_path / "model.ff")
    categories = {name: tuple(X[name].cat.categories) for name in X.select_dtypes("category")}
    records, expected = to_records(X), model.predict(X)
    for predictor in map(fastforest.load, (model, *tmp_path.iterdir())):
        assert_same_bits(predictor.predict(X), expected)
        assert_same_bits(predictor.predict(records), expected)
        assert_same_bits(predictor.predict(pd.DataFrame(records).to_dict("list")), expected)
        assert_same_bits(np.concatenate(list(map(predictor.predict, records[:9]))), expected[:9])
        assert not is_shown or predictor.categories == categories


def test_an_unseen_year_stays_with_its_feature():
    _, model = fit(CASES["years"][0])
    like = pd.DataFrame({"built": [2020], "sold": pd.Categorical([2024])})
    assert_same_bits(fastforest.load(model).predict(to_records(like)), model.predict(like))


def test_a_doubt_is_not_settled_by_a_guess():
    X, model = fit({"zip": integers(0, 5), "stars": drawn([1, 2, 3, 4, 5], True)}, ["zip"])
    predictor = fastforest.load(model)
    assert predictor.categories == {}
    assert_same_bits(predictor.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"Key 'zip' .* does not record"):
        predictor.predict({"zip": 2, "stars": 3})


def test_a_bad_number_does_not_move_a_list():
    _, model = fit(CASES["a flag"][0])
    for X in ({"flag": "yes", "sex": None}, pd.DataFrame({"flag": ["yes"], "sex": [None]})):
        with pytest.raises(ValueError, match="flag"):
            fastforest.load(model).predict(X)


def test_the_file_gains_a_key_only_where_the_splits_show_less(tmp_path):
    for case, is_written in (("years", False), ("a flag", False), ("unused", False)):
        fastforest.load(fit(CASES[case][0])[1]).save(tmp_path / "model")
        assert (b"category_features" in (tmp_path / "model").read_bytes()) == is_written
    X = pd.DataFrame({"x": integers(0, 99), "noise": RNG.random(300), "town": drawn(["a", "b"])})
    fastforest.load(fit_lightgbm(X, X["x"] > 50)).save(tmp_path / "model")
    assert fastforest.load(tmp_path / "model").categories == {"town": ("a", "b")}


def test_narrowing_agrees_with_trying_every_placing():
    for _ in range(200):
        fits, owns = RNG.random((RNG.integers(1, 4), 6)) < 0.6, RNG.random(6) < 0.15
        lists, expected = np.arange(len(fits)), np.zeros_like(fits)
        for owners in itertools.combinations(range(6), len(fits)):
            if fits[lists, owners].all() and set(np.flatnonzero(owns)) <= set(owners):
                expected[lists, owners] = True
        np.testing.assert_array_equal(_narrow(fits, owns), expected if expected.any() else None)


def test_large_integers_in_a_model_of_lightgbm_3_get_a_warning(tmp_path):
    X = pd.DataFrame({"id": 2**24 + integers(0, 9)})
    text = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, X["id"] % 2), 1).model_to_string()
    (tmp_path / "old.txt").write_text(re.sub("version=v.", "version=v3", text))
    with pytest.warns(UserWarning, match="rounded a pandas frame of only integers"):
        fastforest.load(tmp_path / "old.txt")
