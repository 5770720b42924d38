"""scikit-learn's setting `assume_finite`, under which its models refuse no NaN or infinity."""

from dataclasses import replace

from fastforest._model import Plan
from fastforest._model.libraries import assumes_finite


def skips_checks(plan: Plan) -> bool:
    """Say whether the source would now score values that `plan` refuses."""
    checks = plan.is_bare and plan.schema.conversion.check_array
    return checks and not plan.schema.values.allow_infinity and assumes_finite()


def without_checks(plan: Plan, *, for_scores: bool) -> Plan:
    """Return a plan that takes NaN and infinity, to find either the scores or the leaves."""
    plan = plan.with_values(allow_nan=True, allow_infinity=True)
    is_sum = plan.forest.scoring.aggregate == "sum" and plan.task.kind != "outlier"
    if not (for_scores and is_sum) or plan.schema.conversion.unchecked_nan_is_missing:
        return plan
    # GradientBoosting adds up its trees with no test for NaN, which so goes right at every split.
    forest = plan.forest
    nodes = forest.nodes.copy()
    nodes[nodes[:, 1] != forest.n_columns, 1] |= nodes.dtype.type(1 << forest.column_bits)
    return replace(plan, forests=(replace(forest, nodes=nodes),))
