"""scikit-learn's setting `assume_finite`, under which its models refuse no NaN or infinity."""

from dataclasses import replace

from fastforest._model import Plan
from fastforest._model.libraries import assumes_finite


def skips_checks(plan: Plan) -> bool:
    """Say whether the source would now score values that `plan` refuses."""
    checks = plan.is_bare and plan.schema.conversion.check_array
    return checks and not plan.schema.values.allow_infinity and assumes_finite()


def without_checks(plan: Plan, allow_nan: bool, is_boosting: bool = False) -> Plan:
    """Return a plan that takes infinity, and NaN too if it did or if `allow_nan`."""
    plan = plan.with_values(
        allow_nan=allow_nan or plan.schema.values.allow_nan, allow_infinity=True
    )
    if not is_boosting:
        return plan
    # GradientBoosting adds up its trees with no test for NaN, which so goes right at every split.
    forest = plan.forest
    nodes = forest.nodes.copy()
    nodes[nodes[:, 1] != forest.n_columns, 1] |= nodes.dtype.type(1 << forest.column_bits)
    return replace(plan, forests=(replace(forest, nodes=nodes),))
