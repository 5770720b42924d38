"""The links that turn raw scores into answers. docs/file-format.md gives their formulas."""

from typing import NamedTuple


class Link(NamedTuple):
    """What is known of a link without running it."""

    dtypes: tuple[str, ...]
    """The precisions of the scores that it takes."""
    narrows: bool = False
    """Its answer is float32, whatever the precision of the scores."""
    marks_no_vote: bool = False
    """A leaf value or score that equals the link's scale stands for no vote, and counts as 0."""


_SINGLE, _DOUBLE, _BOTH = ("float32",), ("float64",), ("float32", "float64")
_TRANSFORMS = ("none", "logistic", "probit", "softmax", "softmax_zero")
_PAIRS = ("complement_pair", "opposite_pair", "logistic_pair")

LINKS = {
    **dict.fromkeys(("identity", "exp", "sigmoid", "softmax"), Link(_BOTH)),
    **dict.fromkeys(("step", "argmax", "sort", "cumulative_softplus"), Link(_SINGLE)),
    **dict.fromkeys(("softplus", "signed_square", "isolation_score"), Link(_DOUBLE)),
    **dict.fromkeys(("numpy_exp", "numpy_softmax", "numpy_softmax_by_column"), Link(_DOUBLE)),
    **dict.fromkeys(("table_exp", "table_softmax", "mean_and_variance"), Link(_DOUBLE)),
    **{f"onnx_{n}": Link(_BOTH, narrows=True, marks_no_vote=True) for n in _TRANSFORMS + _PAIRS},
    **{f"onnx_double_{name}": Link(_DOUBLE, marks_no_vote=True) for name in _TRANSFORMS},
}
