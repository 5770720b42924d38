"""`TuningResult`: what `tune` measured and decided."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastforest._predictor import Predictor
from fastforest._tuning.standings import plot_standings, tabulate_standings


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TuningResult:
    """What `tune` found. Print it for a summary, or pass it to `pandas.DataFrame`.

    Attributes
    ----------
    predictor : Predictor
        The tuned predictor.
    best : dict
        The settings that it now runs with, by the names that `params` takes.
    applied : bool
        Whether tuning found settings that are really faster than the default.
    speedup : float
        Their confirmed speed-up over the default, or 1.0 if none were applied.
    trials : list of dict
        One record per trial, in the order they ran: `name`, `stage`, `batch_size`, the settings,
        seconds per call (`mean`, `deviation`, `minimum`, `median`, `maximum`), `number` and
        `repeat`.
    """

    __module__ = "fastforest"

    predictor: Predictor
    best: dict[str, Any]
    applied: bool
    speedup: float
    trials: list[dict[str, Any]]
    _remarks: tuple[str, ...]

    def summary(self) -> str:
        """Return the verdict, and a table of the fastest candidates."""
        return "\n".join([*self._remarks, "", *tabulate_standings(self.trials, self.applied)])

    def plot(self) -> Any:
        """Draw the fastest candidates' times, a panel per batch size; return the `Figure`."""
        return plot_standings(self.trials, self._remarks[0], self.applied)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.trials)

    def __repr__(self) -> str:
        return self.summary()
