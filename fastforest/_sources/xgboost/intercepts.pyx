"""Inverse links in float32. They call libm, as XGBoost does: NumPy's last bit can differ."""

cimport cython
from libc.math cimport expm1f, logf


def log(float value):
    return logf(value)


@cython.cdivision(True)
def logit(float probability):
    cdef float one = 1
    return -logf(one / probability - one)


def inverse_softplus(float value):
    return value + logf(-expm1f(-value))
