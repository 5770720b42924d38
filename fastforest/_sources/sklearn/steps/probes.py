"""Checks a traced step against the step itself, since its last bits depend on the versions."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._sources.sklearn.steps import private
from fastforest._sources.sklearn.steps.tables import Findings, NotCompiledError, Table, Trace
from fastforest._steps.linking import link
from fastforest._steps.runner import Runner
from fastforest._steps.types import code_of, resolve

Tracer = Callable[[Trace, Any, Table], Table]
_MOST_CELLS = 2**14


def probed(tracer: Callable[..., Table], **choices: Sequence[bool]) -> Callable[..., Table]:
    """Return a tracer that uses the first of `choices` that gives the step's own bits."""
    variants = [{name: value} for name, values in choices.items() for value in values] or [{}]

    def trace_probed(trace: Trace, step: Any, table: Table, original: Any = None) -> Table:
        chosen = trace.findings.once(
            original or step, lambda _: _matching_variant(tracer, step, variants)
        )
        return tracer(trace, step, table, **chosen)

    return trace_probed


def _matching_variant(
    tracer: Callable[..., Table], step: Any, variants: list[dict[str, bool]]
) -> dict[str, bool]:
    step = private.for_arrays(step)
    probes = [_probe(step).astype(dtype) for dtype in (np.float64, np.float32)]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        expected = [step.transform(probe) for probe in probes]
    for variant in variants:
        trace = Trace(Findings())
        table = tracer(trace, step, trace.start("array", step.n_features_in_), **variant)
        program = trace.builder.finish([column.node for column in table.columns], instead={})
        for probe, answer in zip(probes, expected, strict=True):
            linked = link(program, resolve(program.type_rules, [code_of(probe.dtype)]))
            ours = Runner(linked).run(probe[:, [read.column for read in linked.reads]])
            if not np.array_equal(ours, answer, equal_nan=True):
                break
        else:
            return variant
    raise NotCompiledError("these versions of its libraries round in a way that is not known")


def _probe(step: Any) -> NDArray[np.float64]:
    """Return rows that span the range in which `step` is not constant."""
    width = step.n_features_in_
    shape = (min(max(_MOST_CELLS // width, 4), 256), width)
    random = np.random.default_rng(0)
    if hasattr(step, "quantiles_"):
        knots = np.nan_to_num(step.quantiles_)[random.integers(0, step.n_quantiles_, (2, shape[0]))]
        probe: NDArray[np.float64] = knots[0] + random.random(shape) * (knots[1] - knots[0])
        return probe.clip(-1e38, 1e38)
    signs = 1 if getattr(step, "method", None) == "box-cox" else random.choice([-1, 1], shape)
    return signs * np.exp(random.normal(0, 3, shape))
