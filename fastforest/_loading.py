"""`load`: a `Predictor` from any supported model or file."""

from fastforest._adapters import to_forest
from fastforest._predictor import Predictor


def load(source: object, *, n_jobs: int | None = None) -> Predictor:
    """Convert a fitted model, or read a model file.

    Parameters
    ----------
    source : model, str or path
        A fitted model of a supported library, the path of a model file, or a model that
        fastforest has already converted.
    n_jobs : int, optional
        The most threads to use. By default, every core that OpenMP, CPU affinity and the
        container's quota allow; negative values count back from there, as in joblib.
    """
    converted = getattr(source, "predictor_", source)
    if isinstance(converted, Predictor):
        return converted._with_n_jobs(n_jobs)
    return Predictor(to_forest(source), n_jobs=n_jobs)
