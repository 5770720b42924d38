"""`tune`: checks its arguments, searches, confirms the winner and applies it."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from fastforest._engine.driver import openmp_threads
from fastforest._engine.threads import thread_limit
from fastforest._engine.tuned import Params, make_tuned, params_of
from fastforest._predictor import Predictor, load, model_of
from fastforest._tuning import arguments
from fastforest._tuning.batches import Batches
from fastforest._tuning.bench import Bench, timed_method
from fastforest._tuning.moves import Moves
from fastforest._tuning.result import TuningResult
from fastforest._tuning.search import Report, search_grid, search_until
from fastforest._tuning.stopwatch import Protocol, Stopwatch, now

_LONGEST_SAMPLE = 0.005
# Cutting a sparse matrix copies it, so no more than about this many rows are cut per size.
_MOST_ROWS_CUT = 2**18


def tune(
    model: object,
    X: Any,
    params: Mapping[str, Any] | None = None,
    *,
    batch_sizes: int | Iterable[int] | None = None,
    budget: float = 2.0,
    number: int | None = None,
    repeat: int = 5,
    warmup: int = 1,
    n_tries: int = 1,
    sleep: float = 0.0,
    baseline: Callable[[Any], object] | None = None,
    verbose: bool = False,
) -> TuningResult:
    """Time the engine's settings on the rows of `X`, and apply the best if it beats the default.

    Settings change the speed and never the answers. They are pickled and saved with the model.

    Parameters
    ----------
    model : Predictor, fastforest estimator, or anything that `load` takes
        The first two are tuned in place. Anything else is left alone, and the result's
        `predictor` is the tuned one.
    X : array, data frame or sparse matrix of shape (n_rows, n_features)
        Typical rows, in the container and dtype that you predict with.
    params : dict of lists, optional
        A grid, searched in full, over any of `kernel`, `sweep_from`, `rows_per_block`,
        `trees_per_block`, `threads`, `parallel_rows_from` and `parallel_trees_from`.
    batch_sizes : int or list of int, optional
        The rows per call to tune for; each size counts alike. By default all of `X`, or as much
        of it as `budget` allows.
    budget : float
        Seconds for the search when there is no grid. The baseline's time is extra.
    number : int, optional
        Calls per sample. By default, as many as take a few milliseconds.
    repeat : int
        Samples per trial.
    warmup : int
        Calls before a trial's samples.
    n_tries : int
        Trials per candidate and batch size, in separate passes over the candidates.
    sleep : float
        Seconds of rest before each trial.
    baseline : callable, optional
        Called with a batch, like the source's `predict`; timed before and after the search.
    verbose : bool
        Show a tqdm bar with the best speed-up so far.
    """
    grid = None if params is None else arguments.expand_grid(params)
    budget = arguments.check_seconds("budget", budget)
    protocol = Protocol(
        number=None if number is None else arguments.check_count("number", number),
        repeat=arguments.check_count("repeat", repeat),
        warmup=arguments.check_count("warmup", warmup, least=0),
        n_tries=arguments.check_count("n_tries", n_tries),
        sleep=arguments.check_seconds("sleep", sleep, may_be_zero=True),
        sample_seconds=_LONGEST_SAMPLE,
    )
    if baseline is not None and not callable(baseline):
        raise TypeError(f"baseline must be a function of X, not {type(baseline).__name__}")
    predictor = _predictor_of(model)
    start = now()
    batches = Batches(X, model_of(predictor).reader.read(X).n_rows)
    if not batches.n_rows:
        raise ValueError("X has no rows to time")

    notes = []
    if batch_sizes is not None:
        sizes = arguments.check_batch_sizes(batch_sizes, batches.n_rows)
    elif grid is not None:
        sizes = [batches.n_rows]
    else:
        sizes = [_affordable_size(predictor, batches, protocol, budget)]
        if sizes[0] < batches.n_rows:
            notes.append(f"The budget allows {sizes[0]:,} of the {batches.n_rows:,} rows per call.")
    if grid is None:
        seconds = min(_LONGEST_SAMPLE, protocol.seconds_per_sample(budget / len(sizes)))
        protocol = dataclasses.replace(protocol, sample_seconds=seconds)
    cut = {size: batches.of_size(size, math.ceil(_MOST_ROWS_CUT / size)) for size in sizes}
    bench = Bench(predictor, cut, protocol)
    candidates = None if grid is None else _runnable(bench, grid, notes)
    seconds_left = budget - (now() - start)

    with _progress(verbose) as report:
        if baseline is not None:
            bench.time_baseline(baseline, "before")
        if candidates is None:
            moves = _moves(predictor, bench)
            winner, is_cut_short = search_until(bench, moves, now() + seconds_left, report)
            if winner and is_cut_short:
                notes.append("The budget ran out before the search ended.")
        else:
            winner = search_grid(bench, candidates, report)
        gain = bench.confirm(winner) if winner and winner != bench.default else None
        if baseline is not None:
            bench.time_baseline(baseline, "after")
        report(1.0, gain or 1.0)

    for wrong in bench.wrong:
        notes.append(f"Left out for its wrong answers: {bench.name_of(wrong)}.")
        warnings.warn(f"{notes[-1]} Please report this bug.", RuntimeWarning, stacklevel=2)
    verdict = _apply(predictor, bench, winner, gain)
    return TuningResult(
        predictor=predictor,
        trials=bench.trials,
        best=params_of(model_of(predictor).engine.settings),
        applied=gain is not None,
        speedup=gain or 1.0,
        _remarks=(verdict, *notes),
    )


def _predictor_of(model: Any) -> Predictor:
    if hasattr(type(model), "predictor_"):
        model = model.predictor_
    return model if isinstance(model, Predictor) else load(model)


def _affordable_size(
    predictor: Predictor, batches: Batches, protocol: Protocol, budget: float
) -> int:
    """All the rows, unless one call would take too much of the budget."""
    longest = protocol.seconds_per_sample(budget) / (protocol.number or 1)
    size = min(batches.n_rows, 64)
    while size < batches.n_rows:
        watch = Stopwatch([batches.first(size)], protocol)
        seconds = min(watch.sample(timed_method(predictor), 1) for _ in range(2))
        if 2 * seconds > longest:
            break
        size = min(batches.n_rows, 2 * size)
    return size


def _runnable(bench: Bench, grid: list[Params], notes: list[str]) -> list[Params]:
    """Leave out kernels that this model or CPU lacks, so that one grid serves everywhere."""
    candidates, reasons = [], set()
    for point in grid:
        try:
            candidates.append(bench.complete(point))
        except ValueError as reason:
            reasons.add(str(reason))
    if not candidates:
        raise ValueError(f"nothing in the grid can run: {'; '.join(sorted(reasons))}")
    notes += [f"Left out: {reason}." for reason in sorted(reasons)]
    return candidates


def _moves(predictor: Predictor, bench: Bench) -> Moves:
    engine = model_of(predictor).engine
    return Moves(
        default=bench.default,
        sizes=bench.sizes,
        kernels=bench.kernels,
        n_threads=thread_limit(openmp_threads(), engine.n_jobs),
        sweep_ends_in_walk=not engine.layouts.has_own_blocks("sweep"),
    )


def _apply(predictor: Predictor, bench: Bench, winner: Params | None, gain: float | None) -> str:
    """Give the predictor its settings, and say why."""
    if winner is None:
        return "Nothing changed: the budget is too small to compare settings on these batches."
    model_of(predictor).adopt(None if gain is None else make_tuned(winner, bench.isa))
    if gain is not None:
        return f"Applied {bench.name_of(winner)}: {gain:.2f} times as fast as the default."
    if winner == bench.default:
        return "The default settings apply: nothing was clearly faster."
    return f"The default settings apply: {bench.name_of(winner)} led, but was not confirmed."


@contextlib.contextmanager
def _progress(verbose: bool) -> Iterator[Report]:
    if not verbose:
        yield lambda share, gain: None
        return
    tqdm = arguments.import_extra("tqdm.auto", "verbose=True").tqdm
    with tqdm(total=100, desc="Tuning", bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:

        def report(share: float, gain: float) -> None:
            bar.set_postfix_str(f"best speed-up {gain:.2f}x", refresh=False)
            bar.update(min(int(100 * share), 100) - bar.n)

        yield report
