"""The sparse and the direct kernel against a plain evaluator."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastforest._engine import Engine, available_isas
from fastforest._engine.settings import NEVER
from fastforest._engine.sparse import SparseEngine, sparse_engine
from fastforest._model import Reading, SparseTable
from fastforest._runtime.routing import route
from support import assert_every_variant_gives, assert_same_bits, tables_by_kernel, with_settings
from support.random_forests import random_forest, schema_of

RULES = st.fixed_dictionaries(
    {
        "dtype": st.sampled_from(["float32", "float64"]),
        "zero_band": st.sampled_from([0.0, 2.0**-100]),
        "missing_value": st.sampled_from([np.nan, 0.0, 3.0]),
    }
)


@pytest.fixture(scope="class")
def always_sparse():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SparseEngine, "is_cheaper", lambda *_: True)
        yield


def forest_with_one_reading_per_feature(rules, **shape):
    forest = random_forest(inputs=rules, **shape)
    trees = [replaced(tree, feature=3 * tree.feature + tree.reading) for tree in forest.trees]
    schema = schema_of(n_features=3 * forest.inputs.n_features, **rules)
    return forest._replace(trees=trees, schema=schema)


def replaced(record, **changes):
    if isinstance(record, tuple):
        return record._replace(**changes)
    return dataclasses.replace(record, **changes)


def thinned(forest, n_rows, density):
    """Some cells of the forest's rows, zeros among them, and the dense rows that they stand for."""
    X = forest.rows(n_rows)
    stored = np.random.default_rng(0).random(X.shape) < density
    absent = np.nan if forest.schema.conversion.sparse == "missing" else 0
    return sparse.csr_array((X[stored], stored.nonzero()), X.shape), np.where(stored, X, absent)


def sparse_variants(predictor, absent_is_missing=False):
    """Yield a predictor for each sparse kernel that fits, on each instruction set."""
    for isa in available_isas():
        variant = with_settings(predictor, isa=isa, small_batch_kernel="walk")
        twin = sparse_engine(variant._model.engine, absent_is_missing)
        usual = twin.engine
        for route_name in usual.layouts.routes:
            sweep_from = 1 if route_name == "sweep" else NEVER
            settings = dataclasses.replace(usual.settings, sweep_from=sweep_from)
            twin.engine = Engine(usual.forest, usual.layouts, settings, usual.n_jobs)
            yield f"{route_name} on {isa}", variant


@pytest.mark.usefixtures("always_sparse")
class TestSparseKernel:
    @settings(max_examples=80)
    @given(
        seed=st.integers(0, 2**32),
        n_rows=st.sampled_from([1, 7, 70, 140]),
        density=st.sampled_from([0, 0.05, 0.5, 1]),
        n_trees=st.sampled_from([1, 3, 20]),
        n_leaves=st.sampled_from([2, 9, 30, 65]),
        n_features=st.sampled_from([1, 5, 120]),
        n_outputs=st.integers(1, 3),
        vector_leaves=st.booleans(),
        chain=st.booleans(),
        readings=st.lists(st.sampled_from(Reading), min_size=1, max_size=2, unique=True),
        absent=st.sampled_from(["zero", "missing"]),
        rules=RULES,
    )
    def test_any_forest(self, n_rows, density, absent, rules, **shape):
        forest = forest_with_one_reading_per_feature(rules | {"sparse": absent}, **shape)
        (X, dense), predictor = thinned(forest, n_rows, density), forest.predictor()
        scores, leaves = forest.predict(dense), forest.leaves(dense)
        for name, variant in sparse_variants(predictor, absent == "missing"):
            assert_same_bits(variant.predict(X), scores, name)
            assert_same_bits(variant.apply(X.tocsc()), leaves, name)

    @pytest.mark.parametrize(("n_trees", "n_leaves"), [(600, 3), (4, 300)])
    def test_threads_blocks_and_ranges_of_trees(self, n_trees, n_leaves):
        forest = random_forest(n_trees=n_trees, n_leaves=n_leaves, n_features=200)
        forest = forest._replace(schema=schema_of(n_features=200, dtype="float32"))
        X, dense = thinned(forest, 300, 0.9)
        X, scores = sparse.vstack([X] * 15, "csr"), np.tile(forest.predict(dense), 15)
        some = {"start_iteration": 1, "num_iteration": 2}
        for name, variant in sparse_variants(forest.predictor()):
            assert_same_bits(variant.predict(X), scores, name)
            assert_same_bits(variant.predict(X[:300], **some), variant.predict(dense, **some), name)

    @pytest.mark.parametrize("n_trees", [1, 1100])
    def test_long_chains_and_more_trees_than_lanes(self, n_trees):
        rules, shape = {"dtype": "float32"}, {"n_features": 90, "chain": True}
        large = forest_with_one_reading_per_feature(rules, n_trees=1, n_leaves=400, **shape)
        forest = forest_with_one_reading_per_feature(rules, n_trees=n_trees, n_leaves=3, **shape)
        forest = forest._replace(trees=[*forest.trees[1:], *large.trees])
        X, dense = thinned(forest, 50, 0.1)
        scores = forest.predict(dense)
        for name, variant in sparse_variants(forest.predictor()):
            assert_same_bits(variant.predict(X), scores, name)


def test_the_choice_follows_the_density():
    forest = random_forest(n_trees=100, n_leaves=60, n_features=300)
    model = forest.predictor()._model
    for density, is_sparse in ((0.002, True), (1, False)):
        X = sparse.random(600, 300, density, "csr", random_state=0)
        assert (route(model.engine, model.reader.read(X))[0] is not model.engine) == is_sparse


def test_the_engine_trusts_no_table():
    forest = random_forest()
    dense = forest.predictor()._model.engine
    engine = sparse_engine(dense, False).engine
    table = SparseTable(np.array([0, 2]), np.array([-1, 2**31 - 1], "i4"), np.ones(2), False)
    blank = np.zeros((1, 4))
    assert_same_bits(engine.find_leaves(table, 0, 5), dense.find_leaves(blank, 0, 5))
    for bounds in ([0, 3], [-1, 2], [0, 9, 2]):
        with pytest.raises(ValueError, match="must ascend"):
            engine.find_leaves(table._replace(bounds=np.array(bounds)), 0, 5)
    for one, other in ((engine, blank), (dense, table)):
        with pytest.raises(TypeError, match="only the sparse kernel"):
            one.find_leaves(other, 0, 5)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), n_rows=st.sampled_from([1, 200, 600]), rules=RULES)
def test_few_trees_over_wide_rows(seed, n_rows, rules):
    readings = (Reading.NUMBER, Reading.ZERO_IS_MISSING)
    forest = random_forest(
        seed, n_trees=2, n_leaves=200, n_features=300, readings=readings, inputs=rules
    )
    predictor, X = forest.predictor(), forest.rows(n_rows)
    assert "direct" in tables_by_kernel(predictor)
    assert_every_variant_gives(predictor, X, forest.predict(X))
    with np.errstate(over="ignore"):
        X = np.asfortranarray(X, np.float32)
    engine = predictor._model.engine
    assert_same_bits(predictor.apply(X), forest.leaves(X))
    assert_same_bits(engine.find_leaves(tuple(X.T), 0, 2), engine.find_leaves(X, 0, 2))
