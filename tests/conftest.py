import os
import re
import sys

import pytest
from hypothesis import HealthCheck, settings

from support.versions import require

# Idle OpenMP teams of several libraries would otherwise spin on the same few cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# MLflow reports to nobody, and keeps its runs in a test's own folder.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ALLOW_FILE_STORE="true")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# With --strict-skips, as in CI, a skip fails unless its reason is here or in --allow-skip.
ALLOWED_SKIPS = [
    "the folder of public model files is absent",
    # One of scikit-learn's common checks, for estimators that take other arrays than NumPy's.
    "not checking array_api input",
    "only root can give a file away",
]
# The newest releases need Python 3.12. CI runs the tests that need them in `make test-clang`.
if sys.version_info < (3, 12):
    ALLOWED_SKIPS.append(r"needs (scikit-learn>=1\.10|xgboost>=3\.[34])$")
else:
    ALLOWED_SKIPS += [r"needs (scikit-learn|xgboost)<", "could not import '(skl2onnx|imblearn)"]


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail on a skip that is not listed"
    )
    parser.addoption(
        "--allow-skip",
        action="append",
        default=[],
        metavar="PATTERN",
        help="also allow the skips whose reason matches",
    )


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for requirement in mark.args:
            require(requirement)


def fail_unlisted_skip(report, config):
    if config.getoption("strict_skips") and report.skipped and not hasattr(report, "wasxfail"):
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
