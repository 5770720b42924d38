import pickle

import pytest

import fastforest
from fastforest._forest import Reading
from random_forests import random_forest
from support import assert_every_variant_gives


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_saved_and_pickled_forests_give_the_same_bits(tmp_path, mmap, dtype):
    forest = random_forest(readings=tuple(Reading), inputs={"dtype": dtype}, base=(0.1,))
    forest.predictor().save(tmp_path / "model")
    loaded, X = fastforest.load(tmp_path / "model", mmap=mmap), forest.rows(70)
    assert_every_variant_gives(loaded, X, forest.predict(X))
    assert_every_variant_gives(pickle.loads(pickle.dumps(loaded)), X, forest.predict(X))
