"""The walk with a key for each set of categories, against a plain evaluator."""

import pytest

from fastforest._model import Reading
from support import assert_every_variant_gives, assert_same_bits, tables_by_kernel
from support.random_forests import random_forest


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_rows", [1, 37, 600])
def test_few_sets_become_keys(dtype, n_rows):
    forest = random_forest(
        n_rows, n_trees=3, n_leaves=400, readings=tuple(Reading), inputs={"dtype": dtype}
    )
    predictor, X = forest.predictor(), forest.rows(n_rows)
    assert "indicators" in tables_by_kernel(predictor)
    assert_every_variant_gives(predictor, X, forest.predict(X))
    assert_same_bits(predictor.apply(X), forest.leaves(X))


def test_many_sets_are_looked_up_as_the_walk_goes():
    forest = random_forest(n_trees=4, n_leaves=600, readings=(Reading.CATEGORY,))
    predictor, X = forest.predictor(), forest.rows(20)
    assert "indicators" not in tables_by_kernel(predictor)
    assert_every_variant_gives(predictor, X, forest.predict(X))
