"""`load`: a `Predictor` from any supported model or file."""

import os

from fastforest._engine.threads import check_n_jobs
from fastforest._predictor import Predictor
from fastforest._sources import to_forest


def load(source: object, *, n_jobs: int | None = None, mmap: bool = False) -> Predictor:
    """Convert a fitted model, or read a model file.

    Parameters
    ----------
    source : model, str or path
        A fitted model of a supported library, the path of a model file, or a model that
        fastforest has already converted.
    n_jobs : int, optional
        The most threads to use. By default, every core that OpenMP, CPU affinity and the
        container's quota allow; negative values count back from there, as in joblib.
    mmap : bool
        Map a file written by `Predictor.save` instead of copying it, so that processes share one
        copy. While it is mapped, replace the file only by renaming, as `Predictor.save` does.
    """
    check_n_jobs(n_jobs)
    if isinstance(source, str | os.PathLike):
        from fastforest._sources.files import naming_file, read_file

        with naming_file(source):
            forest, tuned = read_file(source, mapped=mmap)
            return Predictor(forest, n_jobs=n_jobs, tuned=tuned)
    if mmap:
        raise ValueError("mmap=True needs the path of a file written by Predictor.save")
    converted = getattr(source, "predictor_", source)
    if isinstance(converted, Predictor):
        return converted._with_n_jobs(n_jobs)
    return Predictor(to_forest(source), n_jobs=n_jobs)
