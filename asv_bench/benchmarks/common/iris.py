"""The grid of random forests on noisy iris that asv times and py-spy profiles."""

from functools import partial

from . import recipes, runtimes, workloads

PROBLEMS = {"b_reg": 1, "m_reg": 2}
"""The number of targets in each problem."""
FEATURES = (4, 50)
RUNTIMES = {
    "scikit-learn": runtimes.source,
    "onnxruntime": runtimes.onnxruntime,
    runtimes.OURS: runtimes.fastforest,
}


def load(problem: str, n_features: int, n_trees: int) -> workloads.Workload:
    recipe = partial(recipes.iris_forest, n_features, PROBLEMS[problem], n_trees)
    return workloads.from_recipe(f"iris_{problem}_{n_features}x{n_trees}", recipe)


def start(runtime: str, workload: workloads.Workload) -> tuple[runtimes.Call, runtimes.Rows]:
    return runtimes.start(runtime, workload, among=RUNTIMES)
