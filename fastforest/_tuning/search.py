"""The two searches. Each returns the settings that look fastest, which are yet to be confirmed."""

import math
from collections.abc import Callable, Iterable

from fastforest._engine.tuned import Params
from fastforest._tuning.bench import (
    LEAST_GAIN,
    ROUNDS,
    Bench,
    Times,
    harms_a_size,
    medians,
    speedup,
)
from fastforest._tuning.moves import Moves
from fastforest._tuning.stopwatch import now

Report = Callable[[float, float], None]
"""Takes the share of the work that is done, and the best speed-up so far."""

_MOST_PASSES = 3
_TIE = 1.01


def search_grid(bench: Bench, candidates: list[Params], report: Report) -> Params:
    """Time every candidate in full."""
    field = _distinct([bench.default, *candidates, bench.earlier])
    total = len(field) * bench.protocol.n_tries
    race = _Race(bench, field)
    for step in range(total):
        race.run(step % len(field))
        report((step + 1) / total, race.leader()[1])
    return race.leader()[0]


def search_until(
    bench: Bench, moves: Moves, end: float, report: Report
) -> tuple[Params | None, bool]:
    """Improve one aspect at a time, leaving time to confirm.

    Returns the best, or None if no rival could be timed, and whether time ran out.
    """
    start, best, gain = now(), bench.default, 1.0
    first_look = bench.time_candidate(best, deadline=start + (end - start) / 20)
    deadline = end - _seconds_to_confirm(bench, first_look or {})
    steps = [lambda _: [bench.earlier], *moves.in_order() * _MOST_PASSES]
    tried, has_compared = [best], False
    for step in steps:
        rivals = _distinct(bench.complete(best | change) for change in step(best))
        rivals = [params for params in rivals if params not in tried]
        if not rivals:
            continue
        tried += rivals
        # The best so far runs again beside its rivals, because a machine's speed drifts.
        race = _Race(bench, [best, *rivals], deadline)
        for turn in range((1 + len(rivals)) * bench.protocol.n_tries):
            if now() >= deadline:
                return (race.leader()[0] if has_compared else None), True
            race.run(turn % (1 + len(rivals)))
            has_compared |= turn > 0
            report((now() - start) / (end - start), gain * race.leader()[1])
        leader, step_gain = race.leader()
        if leader != best and now() < deadline:
            # The fastest of several is often just the luckiest, and would spoil later steps.
            rematch = _Race(bench, [best, leader], deadline)
            rematch.run(0)
            rematch.run(1)
            leader, step_gain = rematch.leader()
        best = leader
        gain *= step_gain
    return best, False


class _Race:
    """Times of a field of candidates, the first of which is the one to beat."""

    def __init__(self, bench: Bench, field: list[Params], deadline: float = math.inf) -> None:
        self._bench, self._field, self._deadline = bench, field, deadline
        self._runs: dict[int, list[Times]] = {}
        self._to_beat: Times = {}
        self._gains = {0: 1.0}

    def run(self, index: int) -> None:
        rival = self._to_beat if self._deadline < math.inf else None
        if times := self._bench.time_candidate(self._field[index], rival, self._deadline):
            self._runs.setdefault(index, []).append(times)
            self._to_beat = medians(self._runs[0])
            for changed in [index] if index else self._runs:
                own = medians(self._runs[changed])
                is_harmful = harms_a_size(self._to_beat, own)
                self._gains[changed] = 0.0 if is_harmful else speedup(self._to_beat, own)

    def leader(self) -> tuple[Params, float]:
        """Return the fastest so far and its speed-up, if it clearly wins and harms no size."""
        # A near tie goes to the earlier candidate, which changes less.
        enough = max(LEAST_GAIN, max(self._gains.values()) / _TIE)
        index = next((index for index, gain in self._gains.items() if gain >= enough), 0)
        return self._field[index], self._gains[index]


def _seconds_to_confirm(bench: Bench, default: Times) -> float:
    protocol, total = bench.protocol, 0.0
    for seconds in default.values():
        calls = protocol.number or math.ceil(protocol.sample_seconds / seconds)
        total += 2 * (protocol.sleep + (protocol.warmup + 1 + ROUNDS * calls) * seconds)
    return total


def _distinct(candidates: Iterable[Params]) -> list[Params]:
    return list({tuple(params.items()): params for params in candidates}.values())
