"""Reads the JSON that `save_model(format="json")` exports."""

import array
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import require
from fastforest._sources.catboost.document import (
    CatFeature,
    Combination,
    Ctr,
    CtrTable,
    CtrType,
    Document,
    FloatFeature,
    OneHot,
    Trees,
    refuse_features,
    settings_of,
)
from fastforest._sources.catboost.outputs import loss_of

_NUMBER = (int, float)
_EMPTY_KEY = np.uint64(2**64 - 1)
_SEVERAL_TARGETS = (
    "MultiRMSE",
    "MultiRMSEWithMissingValues",
    "MultiLogloss",
    "MultiCrossEntropy",
    "SurvivalAft",
    "PythonUserDefinedMultiTarget",
)


def read_export(text: bytes) -> Document:
    try:
        top = json.loads(text.decode())
    except RecursionError:
        raise ValueError("invalid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"invalid JSON, cut short or damaged: {error}") from None
    info, metadata = _get(top, "features_info", dict), _get(top, "model_info", dict, {})
    for kind in ("text", "embedding"):
        if info.get(f"{kind}_features"):
            raise refuse_features(kind)
    floats = _by_index(_get(info, "float_features", list, []))
    cats = _by_index(_get(info, "categorical_features", list, []))
    tables = _get(top, "ctr_data", dict, {})
    tables = {name: _ctr_table(table) for name, table in tables.items()}
    ctrs = [_ctr(entry, tables) for entry in _get(info, "ctrs", list, [])]
    _refuse_lost_tables(ctrs, metadata)
    match _get(top, "scale_and_bias", list, [1, 0]):
        case [scale, bias]:
            scale, *biases = _numbers(
                [scale, *(bias if isinstance(bias, list) else [bias])], "bias"
            )
        case _:
            raise ValueError("invalid model: scale_and_bias is not a pair")
    if "trees" in top:
        trees = _nested_trees(_get(top, "trees", list))
    else:
        trees = _symmetric_trees(_get(top, "oblivious_trees", list))
    return Document(
        floats={index: _float_feature(entry) for index, entry in floats.items()},
        cats={index: CatFeature(*_column_and_name(entry)) for index, entry in cats.items()},
        one_hots=[
            OneHot(index, _integers(entry["values"], "values").astype(np.int32))
            for index, entry in cats.items()
            if entry.get("values")
        ],
        ctrs=ctrs,
        trees=trees,
        scale=float(scale),
        biases=tuple(map(float, biases)) or (0.0,),
        metadata=metadata,
    )


def _get(owner: Any, key: str, kind: type | tuple[type, ...], default: Any = None) -> Any:
    """Return `owner[key]`. CatBoost writes an empty list as null, or leaves it out."""
    require(isinstance(owner, dict), f"what should hold {key} is not an object")
    value = default if owner.get(key) is None else owner[key]
    require(isinstance(value, kind), f"{key} is missing or has the wrong type")
    require(not isinstance(value, int) or abs(value) < 2**63, f"{key} is out of range")
    return value


def _as_array(values: Any, code: str, name: str) -> NDArray[Any]:
    try:
        return np.asarray(array.array(code, values))
    except (TypeError, OverflowError):
        raise ValueError(f"invalid model: {name} holds an item of the wrong type") from None


def _numbers(values: Any, name: str) -> NDArray[np.float64]:
    return _as_array(values, "d", name)


def _integers(values: Any, name: str) -> NDArray[np.int64]:
    return _as_array(values, "q", name).astype(np.int64, copy=False)


def _borders(entry: Any) -> NDArray[np.float32]:
    return _numbers(_get(entry, "borders", list, []), "borders").astype(np.float32)


def _by_index(entries: list[Any]) -> dict[int, Any]:
    indexed = {_get(entry, "feature_index", int): entry for entry in entries}
    require(len(indexed) == len(entries), "two features have the same index")
    return indexed


def _column_and_name(entry: Any) -> tuple[int, str]:
    return _get(entry, "flat_feature_index", int), _get(entry, "feature_id", str, "")


def _float_feature(entry: Any) -> FloatFeature:
    treatment = _get(entry, "nan_value_treatment", str, "AsIs")
    require(treatment in ("AsIs", "AsFalse", "AsTrue"), "a nan_value_treatment is unknown")
    nan_is_highest = _get(entry, "has_nans", bool, False) and treatment == "AsTrue"
    return FloatFeature(*_column_and_name(entry), _borders(entry), nan_is_highest)


def _ctr_table(entry: Any) -> CtrTable:
    cells, stride = _get(entry, "hash_map", list), _get(entry, "hash_stride", int)
    require(1 < stride <= 2**16 and len(cells) % stride == 0, "a hash_map has the wrong size")
    texts = cells[::stride]
    require(
        all(isinstance(text, str) and text.isdecimal() and len(text) <= 20 for text in texts),
        "a hash_map has a key that is no number",
    )
    keys = _as_array(map(int, texts), "Q", "hash_map").astype(np.uint64, copy=False)
    del cells[::stride]
    rows, is_used = _numbers(cells, "hash_map").reshape(-1, stride - 1), keys != _EMPTY_KEY
    return CtrTable(keys[is_used], rows[is_used], _get(entry, "counter_denominator", int))


def _ctr(entry: Any, tables: dict[str, CtrTable]) -> Ctr:
    name, kind = _get(entry, "identifier", str), _get(entry, "ctr_type", str)
    require(name in tables, "it lacks the table of a target statistic")
    require(kind in CtrType.__members__, f"it has a statistic of the unknown type {kind[:80]!r}")
    cats, float_tests, one_hot_tests = [], [], []
    for part in _get(entry, "elements", list):
        match _get(part, "combination_element", str):
            case "cat_feature_value":
                cats.append(_get(part, "cat_feature_index", int))
            case "float_feature":
                border = float(np.float32(_get(part, "border", _NUMBER)))
                float_tests.append((_get(part, "float_feature_index", int), border))
            case "cat_feature_exact_value":
                one_hot_tests.append(
                    (_get(part, "cat_feature_index", int), _get(part, "value", int))
                )
            case other:
                raise ValueError(f"invalid model: {other[:80]!r} is no part of a combination")
    return Ctr(
        combination=Combination(tuple(cats), tuple(float_tests), tuple(one_hot_tests)),
        type=CtrType[kind],
        table=tables[name],
        target_border=_get(entry, "target_border_idx", int),
        prior_numerator=_get(entry, "prior_numerator", _NUMBER),
        prior_denominator=_get(entry, "prior_denomerator", _NUMBER),
        shift=_get(entry, "shift", _NUMBER),
        scale=_get(entry, "scale", _NUMBER),
        borders=_borders(entry),
    )


def _refuse_lost_tables(ctrs: list[Ctr], metadata: dict[str, Any]) -> None:
    """Refuse an export in which two tables may have had one name, so that only the last is left."""
    if not ctrs:
        return
    advice = "; save the model as .cbm instead"
    # A model that continues another merges their tables. A sum of models need not.
    runs = {key: settings_of(metadata, key) for key in metadata if key.split(":")[-1] == "params"}
    settings = [_ctr_settings(run) for run in runs.values()]
    if (
        {key.replace("initModel:", "") for key in runs} != {"params"}
        or not any(settings[0])
        or settings.count(settings[0]) < len(settings)
    ):
        raise ValueError(
            "CatBoost's JSON export may have lost tables of target statistics, since the model "
            f"is a sum of models or was not trained with one known set of parameters{advice}"
        )
    used = {ctr.type.name for ctr in ctrs if not ctr.type.is_frequency}
    if used and (loss := loss_of(metadata)) in _SEVERAL_TARGETS:
        raise ValueError(
            f"CatBoost's JSON export lost tables of target statistics, since {loss} has a table "
            f"for each target{advice}"
        )
    for described in settings[0]:
        require(isinstance(described, list), "per_feature_ctrs has the wrong type")
        targets: dict[str, Any] = {}
        for each in described:
            kind, target = _get(each, "ctr_type", str), each.get("target_binarization")
            if kind in used and targets.setdefault(kind, target) != target:
                raise ValueError(
                    f"CatBoost's JSON export lost tables of target statistics, since {kind} has "
                    f"several settings of TargetBorderCount or TargetBorderType{advice}"
                )


def _ctr_settings(parameters: dict[str, Any]) -> list[Any]:
    """Return the lists of statistics that training was asked to try."""
    options = _get(parameters, "cat_feature_params", dict, {})
    shared = [_get(options, key, list, []) for key in ("simple_ctrs", "combinations_ctrs")]
    return [*shared, *_get(options, "per_feature_ctrs", dict, {}).values()]


def _symmetric_trees(entries: list[Any]) -> Trees:
    sizes, splits, values, weights, widths = [], [], [], [], set()
    for tree in entries:
        levels, leaves = _get(tree, "splits", list, []), _get(tree, "leaf_values", list)
        sizes.append(len(levels))
        splits += [_get(level, "split_index", int) for level in levels]
        values += leaves
        weights += _get(tree, "leaf_weights", list, [])
        widths.add(len(leaves) / 2 ** min(len(levels), 64))
    return _trees(widths, sizes, splits, values, weights, [], [])


def _nested_trees(roots: list[Any]) -> Trees:
    """Lay the nodes out as CatBoost does, which gives the leaves their numbers."""
    sizes, splits, values, weights, widths = [], list[int](), list[Any](), [], set()
    steps, offsets = list[list[int]](), []
    for root in roots:
        first, pending = len(splits), [(root, 0, 0)]
        while pending:
            node, parent, side = pending.pop()
            if (place := len(splits)) > first:
                steps[parent][side] = place - parent
            steps.append([0, 0])
            offsets.append(len(values))
            leaf = node if _is_leaf(node) else None
            splits.append(0 if leaf else _get(node["split"], "split_index", int))
            children = [] if leaf else [(node.get("left"), place, 0), (node.get("right"), place, 1)]
            # A split holds the first of its children that is a leaf.
            if held := next((child for child in children if _is_leaf(child[0])), None):
                leaf, children = held[0], [children[1 - held[2]]]
            pending += reversed(children)
            if leaf:
                value = leaf["value"] if isinstance(leaf["value"], list) else [leaf["value"]]
                values += value
                weights += [leaf["weight"]] if "weight" in leaf else []
                widths.add(float(len(value)))
        sizes.append(len(splits) - first)
    return _trees(widths, sizes, splits, values, weights, steps, offsets)


def _is_leaf(node: Any) -> bool:
    require(
        isinstance(node, dict) and ("split" in node) != ("value" in node),
        "a node is neither a split nor a leaf",
    )
    return "value" in node


def _trees(
    widths: set[float],
    sizes: list[int],
    splits: list[int],
    values: list[Any],
    weights: list[Any],
    steps: list[list[int]],
    offsets: list[int],
) -> Trees:
    require(len(widths) == 1, "it has no trees, or its leaves hold different numbers of values")
    return Trees(
        n_outputs=int(widths.pop()),
        sizes=np.array(sizes, np.int64),
        splits=np.array(splits, np.int64),
        leaf_values=_numbers(values, "a leaf"),
        leaf_weights=_numbers(weights, "a leaf"),
        steps=np.array(steps, np.int64).reshape(-1, 2),
        value_offsets=np.array(offsets, np.int64),
    )
