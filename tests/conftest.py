import os
import re

import pytest
from hypothesis import HealthCheck, settings

from support.versions import require

# Idle OpenMP teams of several libraries would otherwise spin on the same few cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Where the variable CI is set, a skip fails unless its reason is here or in --allow-skip.
ALLOWED_SKIPS = [
    # These need Python 3.12. `make test-clang` runs them.
    r"needs (scikit-learn>=1\.10|xgboost>=3\.[34])$",
    "the folder of public model files is absent",
    # One of scikit-learn's common checks, for estimators that take other arrays than NumPy's.
    "not checking array_api input",
    "only root can give a file away",
]


def pytest_addoption(parser):
    parser.addoption(
        "--allow-skip",
        action="append",
        default=[],
        metavar="PATTERN",
        help="in CI, also allow the skips whose reason matches",
    )


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for requirement in mark.args:
            require(requirement)


def fail_unlisted_skip(report, config):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        allowed = [*ALLOWED_SKIPS, *config.getoption("allow_skip")]
        if not any(re.search(pattern, reason) for pattern in allowed):
            report.outcome = "failed"
            report.longrepr = f"This skip is not on the list in tests/conftest.py: {reason}"
    return report


# Outermost, so that pytest has already told an expected failure from a skip.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_unlisted_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_unlisted_skip((yield), collector.config)
