"""Shared by the tests of SHAP values."""

import numpy as np

from fastforest._explain import Explainer
from support import with_settings


def explainer_of(predictor, **settings):
    return Explainer(with_settings(predictor, small_batch_kernel="walk", **settings)._engine)


def explain(predictor, X, **settings):
    """The SHAP values of `X` and the expected value."""
    explainer, iterations = explainer_of(predictor, **settings), predictor._iterations(0, None)
    values = explainer.shap_values(predictor._read(X), iterations)
    return values, explainer.expected_value(iterations)


def assert_close(got, expected, tolerance=1e-9):
    """Equal in shape, and within `tolerance` of the scale of the values, which is at least 1."""
    assert np.shape(got) == np.shape(expected)
    scale = np.max(np.abs(expected), initial=1)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, equal_nan=False)
