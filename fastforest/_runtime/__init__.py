"""`Model`: a plan made ready on this machine, and the only way into the engine."""

from fastforest._engine.threads import check_n_jobs
from fastforest._runtime.model import Model
from fastforest._runtime.scorer import Iterations, Output, Scorer

__all__ = ["Iterations", "Model", "Output", "Scorer", "check_n_jobs"]
