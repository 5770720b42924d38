"""Runs trials on copies of a predictor, checks their answers, and keeps the records."""

import copy
import math
import statistics
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastforest._engine.tuned import (
    NAMES,
    Params,
    choose_settings,
    make_tuned,
    params_of,
    with_params,
)
from fastforest._predictor import Predictor, model_of
from fastforest._tuning.stopwatch import Predict, Protocol, Stopwatch, now

Times = dict[int, float]
"""Seconds per call, by batch size."""

LEAST_GAIN = 1.03
_MOST_LOSS = 1.10
# Noise alone wins 10 or more of 12 rounds once in 50 times.
ROUNDS, _ROUNDS_TO_WIN = 12, 10
_CHECKED_ROWS = 32


def speedup(before: Times, after: Times) -> float:
    """Return the geometric mean over batch sizes, so that each counts alike."""
    return statistics.geometric_mean(before[size] / after[size] for size in before)


def harms_a_size(before: Times, after: Times) -> bool:
    return any(after[size] > _MOST_LOSS * before[size] for size in before)


def medians(runs: list[Times]) -> Times:
    return {size: statistics.median(run[size] for run in runs) for size in runs[0]}


def timed_method(predictor: Predictor) -> Predict:
    """Return `predict`, or `classify` for a model that gives only labels."""
    head = model_of(predictor).plan.head
    return predictor.classify if head and "prediction" not in head else predictor.predict


class Bench:
    """The predictor, batches and records of one call of `tune`."""

    def __init__(
        self, predictor: Predictor, batches: Mapping[int, list[Any]], protocol: Protocol
    ) -> None:
        engine = model_of(predictor).engine
        self.protocol, self.sizes = protocol, list(batches)
        self.trials: list[dict[str, Any]] = []
        self.wrong: list[Params] = []
        """Candidates whose answers differ from the default's."""
        self._predictor, self._layouts = predictor, engine.layouts
        self._defaults = choose_settings(engine.forest, engine.layouts, None)
        self.isa = self._defaults.isa
        self.kernels = engine.layouts.kernels(self.isa)
        self.default = params_of(self._defaults)
        self.earlier = params_of(
            choose_settings(engine.forest, engine.layouts, model_of(predictor).tuned)
        )
        """What the last tuning found, or the default."""
        self._watches = {size: Stopwatch(batches[size], protocol) for size in batches}
        self._checked = [
            batch for size in batches for batch in batches[size][: math.ceil(_CHECKED_ROWS / size)]
        ]
        self._expected = list(map(self._call_with(self.default), self._checked))
        self._right = [self.default]

    def complete(self, params: Params) -> Params:
        """Return `params` with the defaults filled in, or raise if they cannot run here."""
        settings = with_params(self._defaults, params)
        settings.check_fits(self._layouts)
        return params_of(settings)

    def name_of(self, params: Params) -> str:
        """Return the fewest `params` that give this candidate."""
        names = {name for name in NAMES if params[name] != self.default[name]}
        if names & {"kernel", "sweep_from"} and params["sweep_from"] in (1, None):
            names = names - {"sweep_from"} | {"kernel"}
        elif "kernel" in names:
            names.add("sweep_from")
        changes = {name: params[name] for name in NAMES if name in names}
        return ", ".join(f"{name}={value}" for name, value in changes.items()) or "default"

    def time_baseline(self, baseline: Predict, stage: str) -> None:
        self._time(baseline, stage, None, None, math.inf)

    def time_candidate(
        self, params: Params, rival: Times | None = None, deadline: float = math.inf
    ) -> Times | None:
        """None if its answers are wrong. Stops early at `deadline`, or far behind `rival`."""
        call = self._call_with(params)
        if params not in self._right and params not in self.wrong:
            is_right = all(map(_is_same, map(call, self._checked), self._expected))
            (self._right if is_right else self.wrong).append(params)
        if params in self.wrong:
            return None
        return self._time(call, "search", params, rival, deadline)

    def confirm(self, winner: Params) -> float | None:
        """Race `winner` against the default, in turns. Return its speed-up, if beyond doubt."""
        sides = [self.default, winner]
        calls = [self._call_with(params) for params in sides]
        rounds: list[list[Times]] = [[{} for _ in range(ROUNDS)] for _ in sides]
        for size, watch in self._watches.items():
            numbers = [watch.prepare(call) for call in calls]
            for turn in range(ROUNDS):
                # Going first in turns cancels a machine that speeds up or slows down.
                for side in (0, 1) if turn % 2 else (1, 0):
                    rounds[side][turn][size] = watch.sample(calls[side], numbers[side])
            for params, number, runs in zip(sides, numbers, rounds, strict=True):
                self._record("confirm", params, size, number, [run[size] for run in runs])
        wins = sum(speedup(before, after) > 1 for before, after in zip(*rounds, strict=True))
        before, after = map(medians, rounds)
        gain = speedup(before, after)
        is_sure = wins >= _ROUNDS_TO_WIN and gain >= LEAST_GAIN
        return gain if is_sure and not harms_a_size(before, after) else None

    def _call_with(self, params: Params) -> Predict:
        """Return the `predict` of a copy, since other threads may be using the predictor."""
        twin = copy.copy(self._predictor)
        model_of(twin).adopt(make_tuned(params, self.isa))
        return timed_method(twin)

    def _time(
        self, call: Predict, stage: str, params: Params | None, rival: Times | None, deadline: float
    ) -> Times:
        times = {}
        for size, watch in self._watches.items():
            number = watch.prepare(call)
            samples = [watch.sample(call, number)]
            hopeless = 2 * rival[size] if rival else math.inf
            while len(samples) < self.protocol.repeat and now() < deadline:
                if len(samples) > 1 and min(samples) > hopeless:
                    break
                samples.append(watch.sample(call, number))
            self._record(stage, params, size, number, samples)
            # Noise only adds time. The confirmation, with more samples, takes medians.
            times[size] = min(samples)
        return times

    def _record(
        self, stage: str, params: Params | None, size: int, number: int, samples: list[float]
    ) -> None:
        self.trials.append(
            {
                "name": "baseline" if params is None else self.name_of(params),
                "stage": stage,
                "batch_size": size,
                **(params or dict.fromkeys(NAMES)),
                "mean": statistics.fmean(samples),
                "deviation": statistics.pstdev(samples),
                "minimum": min(samples),
                "median": statistics.median(samples),
                "maximum": max(samples),
                "number": number,
                "repeat": len(samples),
            }
        )


def _is_same(got: Any, expected: Any) -> bool:
    """Compare bit for bit, except that any NaN equals any other."""
    if isinstance(expected, list):
        return all(map(_is_same, got, expected))
    if expected.dtype.kind != "f":
        return bool(np.array_equal(got, expected))
    same = (got == expected) & (np.signbit(got) == np.signbit(expected))
    return bool(np.all(same | (np.isnan(got) & np.isnan(expected))))
