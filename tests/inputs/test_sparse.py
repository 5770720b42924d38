import numpy as np
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from fastforest._engine.sparse import SparseEngine
from fastforest._inputs import Reader
from support import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
COMPRESSED = pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix])


@pytest.fixture(autouse=True, params=["sparse kernel", "dense chunks"])
def reader(request, monkeypatch):
    monkeypatch.setattr(SparseEngine, "is_cheaper", lambda *_: request.param == "sparse kernel")


@pytest.fixture(params=["forest", "boosting", "isolation", "lightgbm"])
def pair(request, fitted):
    return fitted(request.param)


@pytest.mark.parametrize("container", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_format(pair, numbers, form, container):
    for dtype in ("f4", "f8"):
        pair.check(getattr(sparse, f"{form}_{container}")(numbers[:40].astype(dtype)))


@COMPRESSED
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "g"])
def test_other_dtypes(pair, numbers, form, dtype):
    X = numbers.astype(dtype)
    pair.check(form(X), like=X)


@COMPRESSED
def test_wide_unsorted_and_empty(pair, numbers, form):
    X = form(numbers)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    pair.check(X, like=numbers)
    # Swapping entries leaves SciPy's cached flag saying that they are sorted.
    assert X.has_sorted_indices
    order = np.lexsort((-X.indices, np.arange(len(X.indptr) - 1).repeat(np.diff(X.indptr))))
    X.indices, X.data = X.indices[order], X.data[order]
    indices = X.indices.copy()
    pair.check(X, like=numbers)
    assert_same_bits(X.indices, indices)
    pair.check(form((3, 4)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_duplicates_count_as_in_the_source(pair, dtype):
    data, columns = np.array([2, 1, 7, 3, 4, 1], dtype), np.array([0, 2, 0, 3, 3, 3], "i4")
    X = sparse.csr_matrix((data, columns, [0, 3, 6]), shape=(2, 4))
    pair.check(X, like=X.copy())
    pair.check(X.tocoo())


@COMPRESSED
def test_several_chunks(fitted, numbers, form):
    X = numbers[np.random.default_rng(0).integers(0, len(numbers), 150_000)]
    X[:70_000, 1] = X[60_000:, 3] = 0
    fitted("forest").check(form(X), like=X)


def test_more_entries_than_are_handled_at_once(pair_type, monkeypatch):
    monkeypatch.setattr("fastforest._inputs.sparse._CHUNK_ENTRIES", 2**18)
    X = np.random.default_rng(0).random((700, 1000))
    pair_type.fit("forest", X[:20], X[:20, -1]).check(sparse.csr_array(X), like=X)


@pytest.fixture(scope="module")
def wide(pair_type):
    """A model of a million features, and rows that hold its few used ones."""
    rng = np.random.default_rng(0)
    columns = rng.choice(rng.choice(10**6 - 1, 30), 600)
    entries = (rng.random(600), (np.arange(600, dtype="i4") // 6, columns.astype("i4")))
    X = sparse.csr_matrix(entries, shape=(100, 10**6))
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, rng.random(100))
    return pair_type(model), X


@COMPRESSED
def test_a_million_features(wide, form):
    pair, X = wide
    pair.check(form(X))
    pair.check(form(X[:1]))
    pair.check(form(sparse.vstack([X] * 100)))


@COMPRESSED
@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "inf"), (1e300, "inf")])
def test_refused_value_in_an_unused_column(wide, form, value, words):
    wide[0].check_error(form(([value], ([0], [10**6 - 1])), shape=(1, 10**6)), words)


@COMPRESSED
@pytest.mark.parametrize(
    "source", [pytest.param("isolation", marks=pytest.mark.needs("scikit-learn>=1.6")), "lightgbm"]
)
@pytest.mark.parametrize("train_with_nan", [False, True])
def test_stored_nan_and_infinity(pair_type, numbers, form, source, train_with_nan):
    X = np.select([numbers == 1, numbers == 2], [np.nan, -np.inf], numbers)
    train = np.where(numbers == 1, np.nan, numbers) if train_with_nan else numbers
    pair_type.fit(source, train, numbers.sum(axis=1)).check(form(X))


@COMPRESSED
def test_absent_entries_can_be_missing(fitted, form):
    rules = fitted("lightgbm").predictor._model.schema.with_conversion(sparse="missing")
    X = form(([0.0, 5.0, 6.0], ([0, 1, 1], [1, 2, 3])), shape=(2, 4))
    rows = Reader(rules, np.array([1, 3], np.int32)).read(X)
    assert rows.picked
    assert_same_bits(rows.table(0, 2), np.array([[0, np.nan], [np.nan, 6]]))


@COMPRESSED
def test_model_that_uses_no_feature(pair_type, numbers, form):
    pair_type.fit("forest", numbers, np.ones(len(numbers))).check(form(numbers))


def test_bad_matrices(fitted, numbers):
    fitted("histogram").check_error(sparse.csr_array(numbers), "dense data is required")
    fitted("forest").check_error(sparse.csr_array(numbers[:, :3]), "X has 3 features")
    fitted("forest").check_error(sparse.csr_array(numbers[:0]), "0 sample")
    fitted("forest").check_error(sparse.csr_array(numbers * 1j), "Complex data not supported")
    fitted("forest").check_error(sparse.coo_array(numbers[0]), "Reshape your data")


def with_item(position, value):
    def change(array):
        array = array.copy()
        array[position] = value
        return array

    return change


@pytest.mark.parametrize(
    ("forms", "name", "change"),
    [
        ("csr csc bsr", "indices", with_item(3, 10**6)),
        ("csr csc bsr", "indices", with_item(3, -1)),
        ("csr csc bsr", "indices", lambda array: array[:5]),
        ("csr csc bsr", "indices", lambda array: array.astype(float)),
        ("csr csc bsr", "indptr", with_item(0, -4)),
        ("csr csc bsr", "indptr", with_item(1, 10**6)),
        ("csr csc bsr", "indptr", with_item(-1, 10**6)),
        ("csr csc bsr", "indptr", lambda array: array[:-1]),
        ("csr csc bsr coo lil dia", "data", lambda array: array[:5]),
        ("coo", "row", with_item(0, 10**6)),
        ("coo", "col", with_item(0, -1)),
        ("lil", "rows", with_item(0, [10**6] * 9)),
    ],
)
def test_malformed_matrices(fitted, numbers, forms, name, change):
    for form in forms.split():
        X = sparse.csr_matrix(numbers).asformat(form)
        setattr(X, name, change(getattr(X, name)))
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            fitted("forest").predict(X)
