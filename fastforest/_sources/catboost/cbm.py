"""Reads a .cbm file: "CBM1", the model's FlatBuffer, then one for each table of statistics.

Each FlatBuffer follows its length. The slots are those of CatBoost's model.fbs and ctr_data.fbs.
"""

import reprlib

import numpy as np

from fastforest._model.checks import require
from fastforest._model.ragged import starts_of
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
)
from fastforest._sources.catboost.flatbuffers import Buffer, Table

_VERSION = "FlabuffersModel_v1"
_CTR_PART = "static_provider_v1"
_NAN_AS_TRUE = 2
_BUCKET = np.dtype([("key", "<u8"), ("row", "<u4")])
_FLOAT_TEST, _ONE_HOT_TEST = np.dtype("<i4,<f4"), np.dtype("<i4,<i4")
_EMPTY_BUCKET = np.uint64(2**64 - 1)

_TableName = tuple[Combination, CtrType, int]


class _Stream:
    """The parts of the file, in their order."""

    def __init__(self, content: bytes) -> None:
        self._rest = memoryview(content)

    def take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise ValueError("the file is cut short or damaged")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def count(self) -> int:
        count = int.from_bytes(self.take(4), "little")
        return int.from_bytes(self.take(8), "little") if count == 2**32 - 1 else count

    def root(self) -> Table:
        return Buffer(self.take(self.count())).root()


def read_cbm(content: bytes) -> Document:
    stream = _Stream(content)
    stream.take(len("CBM1"))
    core = stream.root()
    if (version := core.text(0)) != _VERSION:
        raise ValueError(f"its format is {reprlib.repr(version)}, which fastforest does not know")
    model, parts = core.table(1), core.texts(3)
    for kind, slot in (("text", 12), ("embedding", 18), ("estimated", 13)):
        if model.length(slot):
            raise refuse_features(kind)
    if unknown := set(parts) - {_CTR_PART}:
        raise ValueError(f"it has the part {reprlib.repr(min(unknown))}, which is not supported")
    tables = dict(_ctr_table(stream.root()) for _ in range(stream.count() if parts else 0))

    floats = {each.number(1, "i", -1): _float_feature(each) for each in model.tables(5)}
    cats = {
        each.number(0, "i", -1): CatFeature(each.number(1, "i", -1), each.text(2))
        for each in model.tables(4)
    }
    require(
        (len(floats), len(cats)) == (model.length(5), model.length(4)),
        "two features have the same index",
    )
    # Files from before version 0.24 hold one bias for all outputs.
    biases = tuple(model.array(16, "<f8").tolist()) or (model.number(15, "d", 0.0),)
    return Document(
        floats=floats,
        cats=cats,
        one_hots=[
            OneHot(each.number(0, "i", -1), each.array(1, "<i4")) for each in model.tables(6)
        ],
        ctrs=_ctrs(model, tables),
        trees=_trees(model),
        scale=model.number(14, "d", 1.0),
        biases=biases,
        metadata={entry.text(0): entry.text(1) for entry in core.tables(2)},
    )


def _float_feature(feature: Table) -> FloatFeature:
    nan_is_highest = bool(feature.number(0, "B")) and feature.number(5, "B") == _NAN_AS_TRUE
    return FloatFeature(
        feature.number(2, "i", -1), feature.text(4), feature.array(3, "<f4"), nan_is_highest
    )


def _trees(model: Table) -> Trees:
    sizes = model.array(2, "<i4").astype(np.int64)
    require(
        np.array_equal(model.array(3, "<i4"), starts_of(sizes)[:-1]),
        "its trees do not follow one another",
    )
    return Trees(
        n_outputs=model.number(0, "i"),
        sizes=sizes,
        splits=model.array(1, "<i4").astype(np.int64),
        leaf_values=model.array(8, "<f8"),
        leaf_weights=model.array(9, "<f8"),
        steps=model.array(10, "<2u2").astype(np.int64),
        value_offsets=model.array(11, "<u4").astype(np.int64),
    )


def _ctrs(model: Table, tables: dict[_TableName, CtrTable]) -> list[Ctr]:
    ctrs, names = [], {}
    for feature in model.tables(7):
        spec = feature.table(0)
        base = spec.table(0)
        if base.start not in names:
            names[base.start] = _table_name(base)
        name = names[base.start]
        require(name in tables, "it lacks the table of a target statistic")
        ctrs.append(
            Ctr(
                combination=name[0],
                type=name[1],
                table=tables[name],
                target_border=spec.number(1, "i"),
                prior_numerator=spec.number(2, "f", 0.0),
                prior_denominator=spec.number(3, "f", 1.0),
                shift=spec.number(4, "f", 0.0),
                scale=spec.number(5, "f", 1.0),
                borders=feature.array(1, "<f4"),
            )
        )
    return ctrs


def _table_name(base: Table) -> _TableName:
    parts, kind = base.table(0), base.number(1, "B")
    require(kind < len(CtrType), f"it has a target statistic of the unknown type {kind}")
    combination = Combination(
        tuple(parts.array(0, "<i4").tolist()),
        tuple(parts.array(1, _FLOAT_TEST).tolist()),
        tuple(parts.array(2, _ONE_HOT_TEST).tolist()),
    )
    return combination, CtrType(kind), base.number(2, "i")


def _ctr_table(table: Table) -> tuple[_TableName, CtrTable]:
    name, index, blob = _table_name(table.table(0)), table.array(1, "u1"), table.array(2, "u1")
    kind = name[1]
    width = 2 if kind.is_mean else 1 if kind.is_frequency else table.number(4, "i")
    require(
        0 < width <= 2**16 and len(blob) % (4 * width) == len(index) % _BUCKET.itemsize == 0,
        "a table of target statistics has the wrong size",
    )
    buckets, counts = index.view(_BUCKET), blob.view("<i4").reshape(-1, width)
    keys = buckets["key"].astype(np.uint64)
    used = np.flatnonzero(keys != _EMPTY_BUCKET)
    used = used[keys[used].argsort()]
    places = buckets["row"][used]
    require(
        len(places) <= len(counts) and (places < len(counts)).all(),
        "a table of target statistics lacks some of its rows",
    )
    counts = counts.take(places, axis=0)
    rows = counts.astype(np.float64)
    if kind.is_mean:
        rows[:, 0] = counts.view("<f4")[:, 0]
    return name, CtrTable(keys[used], rows, table.number(3, "i"))
