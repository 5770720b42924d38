"""How a model reads its input: the names of its features and their categories."""

import warnings
from itertools import pairwise

import numpy as np

from fastforest._model import Conversion, Schema, ValueRules
from fastforest._model.schema import Category
from fastforest._sources.xgboost.document import Part, Parts
from fastforest._sources.xgboost.objectives import Version

# XGBoost's numbers for the types of integer categories. It writes large unsigned ones as signed.
_INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))
_KEEPS_ANY_TEXT_FROM = (3, 4)
_CONVERSION = Conversion(allow_empty=True, sparse="missing", takes_frame_codes=True)


def read_schema(learner: Part, model: Part, version: Version) -> Schema:
    n_features = learner.part("learner_model_param").count("num_feature")
    encodings: Parts | list[Part] = (
        model.part("cats").parts("enc", "the categories of feature") if "cats" in model else []
    )
    if encodings and len(encodings) != n_features:
        raise model.fault("cats", f"describes {len(encodings)} features instead of {n_features}")
    known = {
        feature: _texts(encoding, version) if "offsets" in encoding else _integers(encoding)
        for feature, encoding in enumerate(encodings)
    }
    lost = tuple(feature for feature, values in known.items() if values is None)
    return Schema(
        values=ValueRules(n_features=n_features, dtype="float32", category_rounding="floor"),
        conversion=_CONVERSION,
        feature_names=learner.texts("feature_names") or None,
        feature_categories=tuple((feature, values) for feature, values in known.items() if values),
        lost_categories=lost,
        garbled_categories=tuple((feature, *_remains(encodings[feature])) for feature in lost),
        unseen_category="refuse",
    )


def _integers(encoding: Part) -> tuple[Category, ...]:
    dtype = _INTEGER_TYPES.get(encoding.count("type"))
    if dtype is None:
        raise encoding.fault("type", "is not a type of integer")
    return _distinct(encoding, encoding.integers("values").astype(dtype).tolist())


def _texts(encoding: Part, version: Version) -> tuple[Category, ...] | None:
    """None if they were garbled: older releases cut UTF-8 bytes by counts of characters."""
    offsets, content = (
        encoding.integers("offsets"),
        encoding.integers("values").astype("u1").tobytes(),
    )
    bounds = offsets if len(offsets) else np.zeros(1, np.int64)
    if bounds[0] != 0 or bounds[-1] != len(content) or np.any(bounds[1:] < bounds[:-1]):
        raise encoding.fault("offsets", "does not rise from 0 to the length of the values")
    pieces = [content[a:b] for a, b in pairwise(bounds.tolist())]
    if version < _KEEPS_ANY_TEXT_FROM and not content.isascii():
        if len(set(pieces)) < len(pieces):
            warnings.warn(
                "XGBoost before 3.4 garbled two non-ASCII categories of this model into the same "
                "name, and scores one as the other. fastforest scores each as the trees learned "
                "it, so its answers for them differ from XGBoost's.",
                stacklevel=2,
            )
        return None
    try:
        texts: list[Category] = [piece.decode() for piece in pieces]
    except UnicodeDecodeError:
        return None
    return _distinct(encoding, texts)


def _remains(encoding: Part) -> tuple[tuple[int, ...], bytes]:
    """Return the lengths and the bytes that are left of garbled categories."""
    lengths = np.diff(encoding.integers("offsets"))
    return tuple(lengths.tolist()), encoding.integers("values").astype("u1").tobytes()


def _distinct(encoding: Part, categories: list[Category]) -> tuple[Category, ...]:
    if len(set(categories)) != len(categories):
        raise encoding.fault("values", "holds a category twice, so XGBoost itself confuses them")
    return tuple(categories)
