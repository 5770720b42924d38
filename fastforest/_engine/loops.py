"""Decides by trial whether threads speed up a tight loop of short calls.

Lone short calls stay on their thread: waking others would cost more than they save, and leave them
spinning for nothing. In a loop they stay awake, and whether they help depends on what no rule can
know, such as whether they share a core.
"""

_LONGEST_PAUSE = 50e-6
# A shorter burst would not repay the trial.
_CALLS_BEFORE_TRIALS = 256
_CALLS_PER_TRIAL = 2048
# A trial is three runs of this many calls: alone, waking the team, and as a team.
_RUN = 4
_WORTHWHILE = 0.9


class Loop:
    """Calls of one size that follow each other closely. A race only spoils a trial."""

    def __init__(self) -> None:
        self._n_rows = self._count = 0
        self._next_call_due = 0.0
        self._seconds = [0.0] * 3

    def wants_team(self, n_rows: int, now: float) -> bool:
        if n_rows != self._n_rows or now > self._next_call_due:
            self._n_rows, self._count = n_rows, -_CALLS_BEFORE_TRIALS
        if self._count == 0 or self._count >= _CALLS_PER_TRIAL:
            self._count, self._seconds = 0, [0.0] * 3
        if self._count < 3 * _RUN:
            return self._count >= _RUN
        return self._seconds[2] < _WORTHWHILE * self._seconds[0]

    def record(self, began: float, ended: float) -> None:
        run = self._count // _RUN
        if 0 <= run < 3:
            self._seconds[run] += ended - began
        self._count += 1
        self._next_call_due = ended + _LONGEST_PAUSE
