"""Shared by the tests of the model file: takes one apart and joins it, as its manual describes."""

import copy
import dataclasses
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

import fastforest
from fastforest._storage import Stored, encode, keys
from fastforest._storage.values import write_value

GROUPS = {"inputs": keys.INPUTS, "scoring": keys.SCORING, "task": keys.TASK}
KEPT = Path(__file__).parents[1] / "storage"
KEPT_FILES = sorted(KEPT.glob("version_*/*.ff"))
DTYPES = {"U8": "|u1", "I32": "<i4", "U32": "<u4", "F32": "<f4"}
DTYPES |= {"I64": "<i8", "U64": "<u8", "F64": "<f8"}
_LINKS_OF_BOTH = """identity sigmoid exp softmax onnx_none onnx_logistic onnx_probit onnx_softmax
    onnx_softmax_zero onnx_complement_pair onnx_opposite_pair onnx_logistic_pair"""
_LINKS_OF = {
    "float32": "step argmax cumulative_softplus sort",
    "float64": """softplus signed_square isolation_score numpy_exp numpy_softmax
        table_exp table_softmax
        numpy_softmax_by_column onnx_double_none onnx_double_softmax_zero
        onnx_double_logistic onnx_double_probit onnx_double_softmax""",
}
LINKS = [
    (dtype, link) for dtype, own in _LINKS_OF.items() for link in f"{_LINKS_OF_BOTH} {own}".split()
]


def file_of(predictor):
    return b"".join(encode(Stored(predictor._model.plan, predictor._model.tuned)))


def split_file(content):
    """The header and the data."""
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def join_file(header, data):
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return with_checksum(len(text).to_bytes(8, "little") + text + data)


def with_checksum(content):
    before, key, rest = bytes(content).partition(b'"crc32":"')
    return before + key + b"%08x" % zlib.crc32(before + key + rest[8:]) + rest[8:]


def take_apart(content):
    """The description and copies of the other arrays."""
    header, data = split_file(content)
    del header["__metadata__"]
    arrays = {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .copy()
        for name, entry in header.items()
    }
    return json.loads(arrays.pop("description").tobytes()), arrays


def put_together(description, arrays, version=1):
    """A file with a valid checksum. The description comes first, so the rest may be unaligned."""
    text = description if isinstance(description, bytes) else json.dumps(description).encode()
    header = {
        "__metadata__": {"format": "fastforest", "version": str(version), "crc32": "00000000"}
    }
    data = b""
    for name, array in {"description": np.frombuffer(text, np.uint8), **arrays}.items():
        dtype = next(key for key, code in DTYPES.items() if code == array.dtype)
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return join_file(header, data)


ODD_JSON = [
    *(None, True, False, 0, 1, -1, 3, 2**31, 2**63, 10**400, 0.5, -1e308, float("nan")),
    *("", "float32", "float64", "max", "mean", "outlier", "refuse", "<i8", "U8", "raw_from_zero"),
    *([], [[]], [0, 0], {}, {"float": "inf"}, {"float": []}, {"bytes": "0"}),
]


def mutate_json(data, rng):
    """Replace, drop or repeat one value at any depth."""
    data, places = copy.deepcopy(data), []
    pending = [data]
    for parent in pending:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        places += [(parent, key) for key in keys]
        pending += [parent[key] for key in keys if isinstance(parent[key], dict | list)]
    (parent, key), choice = rng.choice(places), rng.random()
    if choice < 0.2:
        del parent[key]
    elif choice < 0.3 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = rng.choice(ODD_JSON)
    return data


def kept_answers(path):
    """The rows that go with a kept file, and its source's answers by the name of the method."""
    with np.load(path.with_suffix(".npz")) as stored:
        answers = dict(stored)
    rows = answers.pop("rows")
    return pd.DataFrame(rows).astype({"kind": "category"}) if rows.dtype.names else rows, answers


def current_rules():
    """The default and the choices of each rule, as JSON data."""
    rules = {"inputs.own_readers": {"default": False}}
    for group, table in GROUPS.items():
        for name, key in table.items():
            facts = rules[f"{group}.{name}"] = {}
            if key.default is not dataclasses.MISSING:
                facts["default"] = write_value(key.default)
            if get_origin(hint := get_type_hints(key.record)[key.field]) is Literal:
                facts["choices"] = sorted(get_args(hint))
    return rules


def run_python(script, folder):
    """Run `script` in a new process, which imports the same fastforest."""
    environment = {**os.environ, "PYTHONPATH": str(Path(fastforest.__file__).parents[1])}
    command = [sys.executable, "-B", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
