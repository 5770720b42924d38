"""Times calls. The tuner reads the clock nowhere else."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Predict = Callable[[Any], object]

_MOST_CALLS = 10_000


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a trial is run. `tune` describes the fields."""

    number: int | None
    repeat: int
    warmup: int
    n_tries: int
    sleep: float
    sample_seconds: float
    """How long a sample should last when `number` is None."""

    def seconds_per_sample(self, budget: float) -> float:
        """Return what `budget` allows for a usual search: about 25 trials and the confirmation."""
        return budget / (25 * self.n_tries * (self.repeat + 1) + 50)


def now() -> float:
    return time.perf_counter()


class Stopwatch:
    """Times calls on batches of one size, giving each call the next batch."""

    def __init__(self, batches: list[Any], protocol: Protocol) -> None:
        self._batches, self._protocol = itertools.cycle(batches), protocol

    def prepare(self, call: Predict) -> int:
        """Sleep and warm up. Return how many calls make a sample."""
        protocol = self._protocol
        if protocol.sleep:
            time.sleep(protocol.sleep)
        seconds = self.sample(call, protocol.warmup) if protocol.warmup else 0.0
        if protocol.number is not None:
            return protocol.number
        # A cold call overstates the time, which only matters if several calls fit in a sample.
        if seconds < protocol.sample_seconds:
            seconds = self.sample(call, 1)
        return min(math.ceil(protocol.sample_seconds / seconds), _MOST_CALLS)

    def sample(self, call: Predict, number: int) -> float:
        """Return the seconds per call, over `number` calls: never 0, however coarse the clock."""
        batches = list(itertools.islice(self._batches, number))
        start = now()
        for batch in batches:
            call(batch)
        return max((now() - start) / number, 1e-9)
