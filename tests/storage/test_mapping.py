"""With `mmap=True`, processes share one copy of the trees."""

import mmap
import os
import re
import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import fastforest
from fastforest._model import Reading
from support import assert_same_bits
from support.model_files import run_python
from support.random_forests import predictor_of, random_forest

SOURCE = random_forest(n_outputs=2, readings=tuple(Reading))
PLAN, ROWS = SOURCE.plan(), SOURCE.rows(70)


def owner_of(array):
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    return getattr(array, "obj", array)


def test_a_mapped_model_copies_no_array_and_a_copied_one_needs_no_file(tmp_path):
    path = tmp_path / "model.ff"
    predictor_of(PLAN).save(path)
    owners = {type(owner_of(a)) for a in fastforest.load(path, mmap=True)._model.forest._arrays()}
    assert owners == {mmap.mmap}
    predictor_of(PLAN).save(path := tmp_path / "other.ff")
    copied = fastforest.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert_same_bits(copied.predict(ROWS), SOURCE.predict(ROWS))


def test_mmap_is_refused_where_nothing_would_be_shared(tmp_path):
    (tmp_path / "model.txt").write_text("tree\n")
    for source in (tmp_path / "model.txt", predictor_of(PLAN)):
        with pytest.raises(ValueError, match=r"mmap=True needs .* written by Predictor\.save"):
            fastforest.load(source, mmap=True)


@pytest.fixture(scope="module")
def deep_file(tmp_path_factory):
    X = np.random.default_rng(0).random((8000, 3))
    path = tmp_path_factory.mktemp("deep") / "deep.ff"
    fastforest.load(ExtraTreesRegressor(20, random_state=0).fit(X, X[:, 0])).save(path)
    return path


def test_a_mapped_deep_forest_keeps_little_of_its_own(deep_file):
    fastforest.load(deep_file)  # The first load imports modules.
    tracemalloc.start()
    try:
        predictor = fastforest.load(deep_file, mmap=True)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < predictor._model.forest.nbytes / 10


@pytest.mark.skipif(not os.path.exists("/proc/self/smaps"), reason="needs Linux's memory maps")
def test_two_processes_hold_the_same_pages(deep_file):
    here = fastforest.load(deep_file, mmap=True)
    child = run_python(
        "import fastforest\n"
        "model = fastforest.load('deep.ff', mmap=True)\n"
        "print(model.predict([[0.5] * 3])[0], open('/proc/self/smaps').read())",
        deep_file.parent,
    )
    assert float(child.stdout.split()[0]) == here.predict([[0.5] * 3])[0]
    mapping = child.stdout.partition("deep.ff")[2].partition("VmFlags")[0]
    shared_kilobytes = sum(map(int, re.findall(r"^Shared_\w+: +(\d+)", mapping, re.M)))
    assert 1024 * shared_kilobytes >= deep_file.stat().st_size
