import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse

import fastforest

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", "O", "U", "S"]


@pytest.mark.parametrize("dtype", [*DTYPES, ">i4", ">f4", ">f8"])
def test_every_dtype(fitted, source, numbers, dtype):
    fitted(source).check(numbers.astype(dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_every_layout(fitted, source, numbers, dtype, tmp_path):
    X = numbers.astype(dtype)
    np.save(tmp_path / "rows.npy", X)
    for layout in (
        np.asfortranarray(X),
        X[::-3, ::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        np.broadcast_to(X[7], (50, 4)),
        np.frombuffer(b"\0" + X.tobytes(), dtype, offset=1).reshape(X.shape),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        np.ma.array(X),
    ):
        fitted(source).check(layout, like=np.array(layout))


def test_lists(fitted, source, numbers):
    pair = fitted(source)
    pair.check(numbers.tolist())
    pair.check(numbers.astype(int).tolist())
    pair.check(list(numbers.astype("f4")))
    pair.check([[1, None, 2.5, True], [np.nan, 0, np.int8(3), 4]])
    pair.check([["1", 2, 3.5, "4e0"]])
    pair.check(tuple(map(tuple, numbers)), like=numbers)


def test_objects_that_convert_themselves(fitted, numbers):
    class Convertible:
        def __array__(self, dtype=None, copy=None):
            return numbers

    fitted("forest").check(Convertible())
    fitted("forest").check(memoryview(numbers), like=numbers)


def test_several_chunks(fitted, numbers):
    fitted("forest").check(np.tile(numbers.astype("i2"), (700, 1)))


@pytest.mark.parametrize("dtype", ["M8[D]", "m8[s]"])
def test_dates_are_numbers_as_in_the_source(fitted, source, numbers, dtype):
    fitted(source).check(numbers.astype(int).astype(dtype))


@pytest.mark.parametrize("source", ["forest", "histogram"])
@pytest.mark.parametrize(
    ("X", "words"),
    [
        (np.ones((2, 3)), r"X has 3 features, but \w+ is expecting 4 features as input"),
        (np.ones((2, 5), int), "X has 5 features"),
        (np.ones((2, 0)), "0 feature"),
        (np.ones((0, 4)), r"Found array with 0 sample\(s\)"),
        (np.ones(4), "Reshape your data"),
        ([], "Reshape your data"),
        (1.0, "got scalar array"),
        (None, "got scalar array"),
        (pd.Series([1.0, 2, 3, 4]), "Expected"),
        (np.ones((2, 4, 1)), "Found array with dim 3"),
        (np.ones((2, 4), complex), "Complex data not supported"),
        (np.array([[1, 2, 3, np.complex64(1j)]], object), "Complex data not supported"),
        (np.array([[1, 2, 3, {}]]), "argument must be a string or a real number"),
        (np.array([[1, 2, 3, pd.NA]]), "not 'NAType'"),
        (np.zeros((2, 4), "f4,f4"), "Cannot cast"),
        (iter([[1, 2, 3, 4]]), "not 'list_iterator'"),
        ([[1, 2, 3, "four"]], "could not convert string to float"),
        ([[1, 2, 3, 4], [1, 2]], "inhomogeneous"),
        (np.ones((2, 4)).view(np.matrix), "np.matrix is not supported"),
    ],
)
def test_bad_input_gets_scikit_learns_error(fitted, source, X, words):
    fitted(source).check_error(X, words)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["f8", ">f8", "g", "O", "U"])
@pytest.mark.parametrize("value", [np.inf, -1e300])
def test_overflow_is_infinity(fitted, dtype, value):
    X = np.array([[1, 2, 3, value]]).astype(dtype)
    fitted("forest").check_error(X, "infinity or a value too large")
    fitted("lightgbm").check(X)


def test_lightgbm_takes_a_matrix_and_no_rows(fitted, numbers):
    fitted("lightgbm").check(numbers.view(np.matrix), like=numbers)
    fitted("lightgbm").check(np.ones((0, 4)))


def test_masked_values_are_not_scored(fitted, source, numbers):
    with pytest.raises(ValueError, match="masked array"):
        fitted(source).predict(np.ma.masked_equal(numbers, 3))


@pytest.mark.parametrize("source", ["forest", "boosting"])
def test_assume_finite(fitted, source, numbers):
    pair, X = fitted(source), numbers.copy()
    X.flat[::3] = np.resize([np.inf, np.nan, -np.inf, 1e300, np.nan], X.flat[::3].shape)
    wrapper = fastforest.accelerate(pair.model)
    with sklearn.config_context(assume_finite=True), np.errstate(all="ignore"):
        for rows in (X, pd.DataFrame(X), sparse.csr_matrix(X)):
            pair.check(rows)
        pair.check(dict(enumerate(X[0])), like=X[:1])
        np.testing.assert_array_equal(wrapper.predict(X), pair.model.predict(X))
        np.testing.assert_array_equal(wrapper.apply(X), pair.model.apply(X))
    pair.check_error(X, "Input X contains")
