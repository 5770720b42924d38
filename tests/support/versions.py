"""For tests whose judge is only in some versions of a library."""

from importlib import metadata

import pytest
from packaging.requirements import Requirement

# XGBoost is also published without its GPU code, under a second name.
_OTHER_NAMES = {"xgboost": "xgboost-cpu"}


def has(requirement):
    """Say whether the installed version meets a requirement such as "scikit-learn>=1.6"."""
    wanted = Requirement(requirement)
    for name in (wanted.name, _OTHER_NAMES.get(wanted.name, wanted.name)):
        for found in metadata.distributions(name=name):
            return wanted.specifier.contains(found.version, prereleases=True)
    raise metadata.PackageNotFoundError(wanted.name)


def require(requirement):
    """Skip the rest of a test unless `requirement` is met, as the mark `needs` skips all of it."""
    if not has(requirement):
        pytest.skip(f"needs {requirement}")


def frozen(model):
    """Return `model` in a `FrozenEstimator`, or skip the rest of the test if there is none."""
    require("scikit-learn>=1.6")
    from sklearn.frozen import FrozenEstimator

    return FrozenEstimator(model)
