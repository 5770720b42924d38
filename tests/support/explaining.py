"""Shared by the tests of SHAP values."""

import numpy as np

from support import with_settings


def variant_of(predictor, **settings):
    """The walk fits every instruction set, and SHAP values do not use it."""
    return with_settings(predictor, small_batch_kernel="walk", **settings)


def explain(predictor, X, **settings):
    """The SHAP values of `X` and the expected value."""
    variant = variant_of(predictor, **settings) if settings else predictor
    return variant.shap_values(X), variant.expected_value


def assert_close(got, expected, tolerance=1e-9):
    """Equal in shape, and within `tolerance` of the scale of the values, which is at least 1."""
    assert np.shape(got) == np.shape(expected)
    scale = np.max(np.abs(expected), initial=1)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, equal_nan=False)
