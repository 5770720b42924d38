"""`Model`: a plan made ready on this machine, and the only way into the engine."""

from fastforest._engine.threads import check_n_jobs
from fastforest._model.head import Output
from fastforest._runtime.columns import AnswerColumns, numbered_columns, obstacle_to_probabilities
from fastforest._runtime.input_features import InputFeatures, names_of
from fastforest._runtime.methods import native_first
from fastforest._runtime.model import Model, apply_link, prepare
from fastforest._runtime.scorer import Iterations, Scorer

__all__ = [
    "AnswerColumns",
    "InputFeatures",
    "Iterations",
    "Model",
    "Output",
    "Scorer",
    "apply_link",
    "check_n_jobs",
    "names_of",
    "native_first",
    "numbered_columns",
    "obstacle_to_probabilities",
    "prepare",
]
