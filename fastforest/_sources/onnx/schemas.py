"""The attributes that each operator may have. Asking onnx would load the schemas of all of them."""

import functools

from onnx import AttributeProto

NEWEST_OPSET = 5
"""The last version of ai.onnx.ml that these were compared with."""

_LABELS = {"classlabels_int64s": "INTS", "classlabels_strings": "STRINGS"}
_BRANCHES = {
    f"nodes_{name}": "INTS"
    for name in ("falsenodeids", "featureids", "missing_value_tracks_true", "truenodeids")
}
_INDEXED = {
    **_BRANCHES,
    **dict.fromkeys(("aggregate_function", "n_targets", "post_transform"), "INT"),
    **dict.fromkeys(
        ("leaf_targetids", "nodes_falseleafs", "nodes_trueleafs", "tree_roots"), "INTS"
    ),
    **dict.fromkeys(("leaf_weights", "membership_values"), "TENSOR"),
    **dict.fromkeys(("nodes_hitrates", "nodes_modes", "nodes_splits"), "TENSOR"),
}


@functools.lru_cache(maxsize=32)
def attribute_types(op_type: str, opset: int) -> dict[str, int]:
    """Return the type of each attribute, or nothing if that opset lacks the operator."""
    if op_type == "TreeEnsemble":
        types = _INDEXED if opset >= 5 else {}
    elif op_type == "TreeEnsembleClassifier":
        types = _keyed("class", opset) | _LABELS
    elif op_type == "TreeEnsembleRegressor":
        types = _keyed("target", opset) | {"aggregate_function": "STRING", "n_targets": "INT"}
    else:
        types = _LABELS
    return {name: getattr(AttributeProto, kind) for name, kind in types.items()}


def _keyed(vote: str, opset: int) -> dict[str, str]:
    ids = ("nodes_nodeids", "nodes_treeids", f"{vote}_ids", f"{vote}_nodeids", f"{vote}_treeids")
    reals = ("base_values", "nodes_hitrates", "nodes_values", f"{vote}_weights")
    return {
        **_BRANCHES,
        **dict.fromkeys(ids, "INTS"),
        **dict.fromkeys(reals, "FLOATS"),
        **{f"{name}_as_tensor": "TENSOR" for name in reals if opset >= 3},
        "nodes_modes": "STRINGS",
        "post_transform": "STRING",
    }
