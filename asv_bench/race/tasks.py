"""What engines can be asked to do, and which answers count as right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from benchmarks.common import explainers, measures, runtimes
from benchmarks.common.workloads import Workload
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Task:
    engines: dict[str, runtimes.Runtime]
    judge: Callable[[Workload], str]
    """Names the engine that gives the expected answers."""
    our_tolerance: Callable[[Workload, NDArray[Any]], float]
    n_checked_rows: int

    def expected(self, workload: Workload, size: int | None = None) -> NDArray[Any]:
        """The judge's answers for the first rows, from one call or from batches of `size`."""
        judge, X = runtimes.start(self.judge(workload), workload, 1, self.engines)
        n_rows = self.n_checked_rows
        return measures.answers_in_batches(judge, X, size or n_rows, n_rows)


def _prediction_tolerance(workload: Workload, expected: NDArray[Any]) -> float:
    """The same bits, or 4 ulp of 1 for the probabilities that a booster's link gives."""
    has_link = workload.is_classifier and workload.library != "sklearn"
    return 4 * float(np.finfo(expected.dtype).eps) if has_link else 0.0


def _shap_tolerance(workload: Workload, expected: NDArray[Any]) -> float:
    scale = float(np.abs(expected).sum(axis=1).max())
    return scale * (1e-5 if workload.library == "xgboost" else 1e-9)


def _background_tolerance(workload: Workload, expected: NDArray[Any]) -> float:
    """shap weighs the leaves in float32."""
    return float(np.abs(expected).sum(axis=1).max()) * 1e-5


TASKS = {
    "predict": Task(
        engines=runtimes.RUNTIMES,
        judge=lambda workload: runtimes.SOURCE,
        our_tolerance=_prediction_tolerance,
        n_checked_rows=500,
    ),
    "shap": Task(
        engines=explainers.EXPLAINERS,
        judge=explainers.judge,
        our_tolerance=_shap_tolerance,
        n_checked_rows=16,
    ),
    "interactions": Task(
        engines=explainers.INTERACTIONS,
        judge=explainers.judge_of_interactions,
        our_tolerance=_shap_tolerance,
        n_checked_rows=4,
    ),
    **{
        f"background_{n_rows}": Task(
            engines=explainers.against_background(n_rows),
            judge=lambda workload: "shap",
            our_tolerance=_background_tolerance,
            n_checked_rows=2,
        )
        for n_rows in explainers.BACKGROUND_SIZES
    },
}
