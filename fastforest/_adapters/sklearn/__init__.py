"""scikit-learn's tree models."""

from typing import Any

from fastforest._forest import Forest, InputRules, Scoring, SourceTrees, Task, build_forest


def from_model(model: Any) -> Forest:
    """Convert a fitted tree or forest."""
    trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    batches = [
        SourceTrees(
            starts=(0, tree.node_count),
            left=tree.children_left,
            right=tree.children_right,
            feature=tree.feature,
            threshold=tree.threshold,
            missing_left=tree.missing_go_to_left,
            value=tree.value.reshape(tree.node_count, -1),
            weight=tree.weighted_n_node_samples,
        )
        for tree in trees
    ]
    inputs = InputRules(n_features=model.n_features_in_, dtype="float32", allow_infinity=False)
    scoring = Scoring(n_outputs=batches[0].value.shape[1], aggregate="mean")
    return build_forest(batches, inputs, scoring, Task())
