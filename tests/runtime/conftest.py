import sys
from pathlib import Path

import pytest

from fastforest._engine.driver import HAS_OPENMP
from support.subprocesses import run_python


@pytest.fixture
def play():
    """Runs a function of scenarios.py in a fresh process, and returns the words that it prints."""
    if sys.platform != "linux" or not HAS_OPENMP:
        pytest.skip("the scenarios count OpenMP's threads in /proc")

    def play(*arguments, **environment):
        script = Path(__file__).with_name("scenarios.py")
        limits = {"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}
        # As importing scikit-learn leaves it.
        limits["KMP_INIT_AT_FORK"] = "FALSE"
        return run_python(script, *arguments, **limits | environment).split()

    return play
