"""A damaged, edited or foreign file is refused by name, or is a model that runs soundly."""

import contextlib
import random
import re
import tracemalloc
import zlib

import numpy as np
import pytest

import fastforest
from fastforest._model import Reading, Task
from fastforest._model.limits import LIMITS
from support import assert_same_bits, every_variant
from support.model_files import (
    GROUPS,
    KEPT,
    LINKS,
    ODD_JSON,
    file_of,
    join_file,
    kept_answers,
    mutate_json,
    put_together,
    split_file,
    take_apart,
    with_checksum,
)
from support.random_forests import predictor_of, random_forest

NAMES_THE_FILE = r"^cannot load .*model\.ff: "
N_MUTATIONS = 400


def make_file(dtype):
    inputs = {
        "dtype": dtype,
        "feature_names": ("a", "b", "c", "d"),
        "feature_categories": ((1, ("x", 2.5, None)),),
        "missing_value": 2.9,
    }
    rules = {"base": (0.5, np.inf), "best_iteration": 4, "link": "softmax"}
    source = random_forest(n_outputs=2, n_leaves=7, readings=tuple(Reading), inputs=inputs, **rules)
    plan = source.plan()
    task = Task(kind="classification", classes=(np.array(["no", "yes"]),))
    weights = np.arange(1.0, len(plan.forest.leaf_ids) + 1)
    tuned = {"machine": {"isa": "neon"}, "settings": {"threads": 2}}
    return file_of(predictor_of(plan, tuned=tuned, task=task, leaf_weights=weights)), source.rows(9)


FILE, _ = make_file("float32")


@pytest.fixture
def load(tmp_path):
    """Loads bytes, copied and mapped by turns."""
    count = 0

    def load_bytes(content):
        nonlocal count
        count += 1
        path = tmp_path / f"{count}model.ff"
        path.write_bytes(content)
        return fastforest.load(path, mmap=count % 2 == 0)

    return load_bytes


def with_rule(name, value):
    description, arrays = take_apart(FILE)
    group, _, rule = name.rpartition(".")
    (description[group] if group else description)[rule] = value
    return put_together(description, arrays)


def with_labels(dtype, items, **others):
    labels = {"dtype": dtype, "shape": [len(items)], "items": items}
    return with_rule("task.classes", [labels | others])


def with_array(name, array):
    description, arrays = take_apart(FILE)
    changed = arrays | {name: array}
    return put_together(description, {k: v for k, v in changed.items() if v is not None})


def with_entry(name, **changes):
    header, data = split_file(FILE)
    header[name] |= changes
    return join_file(header, data)


def with_version(version):
    return with_entry("__metadata__", version=version)


ARRAYS = take_apart(FILE)[1]
TEXT_START = split_file(FILE)[0]["description"]["data_offsets"][0]
BAD_FILES = [
    (FILE[:100], "cut short: it ends inside its header"),
    (FILE[:-1], f"cut short: it has {len(FILE) - 1:,} of its {len(FILE):,} bytes"),
    (FILE + b"\n", "goes on past"),
    (FILE[:-1] + b"!", "checksum does not match"),
    (b"\xff" * 8 + FILE[8:], "header has an impossible length"),
    (FILE.replace(b"fastforest", b"pt", 1), "another program's safetensors file"),
    (with_version("3"), "format version 3, .* reads up to version 2; upgrade"),
    (b"\xff" * 8 + with_version("10")[8:62], "format version 10"),
    (with_version("0"), "lacks the version or the checksum"),
    (with_entry("nodes", shape=[2**40, 2]), "gives 'nodes' a wrong type, shape or place"),
    (with_entry("nodes", dtype="BF16"), "gives 'nodes' a wrong type"),
    (with_entry("nodes", shape=[0, 2], data_offsets=[0, 0]), "a gap or an overlap"),
    (
        with_entry("description", shape=[2**50], data_offsets=[TEXT_START, TEXT_START + 2**50]),
        "cut short: it has .* of its 1,125,",
    ),
    (put_together(b"[" * 100_000, ARRAYS), "description is not a JSON object"),
    (put_together(b"\xff", ARRAYS), "description is not a JSON object"),
    (with_array("nodes", None), "lacks the array nodes"),
    (with_array("nodes", ARRAYS["nodes"].view(np.int32)), "nodes has the wrong type or shape"),
    (with_array("nodes", np.zeros_like(ARRAYS["nodes"])), "in tree 0, a child is out of place"),
    (with_array("linear.starts", np.zeros(1, np.int64)), "lacks the array linear.constants"),
    (with_array("tree_scales", np.ones(5)), "uses 'tree_scales', .* upgrade"),
    (with_rule("scoring.clip", 1), "uses 'scoring.clip', .* upgrade"),
    (with_rule("calibration", {}), "uses 'calibration', .* upgrade"),
    (with_rule("task", None), "lacks task"),
    (with_rule("scoring", {}), "lacks scoring.n_outputs"),
    (with_rule("scoring.link", "probit2"), "no float64 link named 'probit2'"),
    (with_rule("scoring.aggregate", "median"), "aggregate is 'median'"),
    (with_rule("scoring.n_outputs", 2.0), "in scoring.n_outputs, 2.0 is not allowed"),
    (with_rule("scoring.n_outputs", 10**12), "outputs; the limit is"),
    (with_rule("scoring.link_scale", 10**400), "in scoring.link_scale"),
    (with_rule("scoring.base_of_rows", {"python": True}), "in scoring.base_of_rows"),
    (with_rule("inputs.n_features", 10**12), "features; the limit is"),
    (with_rule("inputs.allow_nan", "false"), "in inputs.allow_nan, 'false' is not allowed"),
    (with_rule("inputs.feature_names", ["a", "b", "c", 4]), "in inputs.feature_names, 4 is not"),
    (with_labels("<U99999999", ["a"]), "bytes in one class label; the limit is"),
    (with_labels("<U60000", ["a"] * 1000), "bytes of class labels; the limit is"),
    (with_labels("<U1", ["no", "yes"]), "in task.classes"),
    (with_labels("|u1", [1, 256]), "in task.classes"),
    (with_labels("<f2", [1.0, 1e9]), "in task.classes"),
    (with_labels("(999999999,)f8", [1, 2]), "in task.classes"),
    (with_labels("<M8[eon]", [1, 2]), "in task.classes"),
    (with_labels("|O", [[1], [2]]), "in task.classes"),
    (with_labels("<i8", [1, 2], shape=[-1]), "in task.classes"),
    (with_labels("<i8", [1, 2], order="F"), "in task.classes"),
    (with_labels("<i8", [1, 2], shape=[2, 1]), "classes do not match its 2 outputs"),
    (with_rule("scoring.link_scale", {"float": "inf", "sign": -1}), "in scoring.link_scale"),
    (with_rule("tuned", [1]), "tuned settings are not a JSON object"),
    (with_entry("nodes", compression="zstd"), "gives 'nodes' a wrong type"),
    (zlib.compress(FILE, 3), "compressed, as by joblib"),
    (b"binf" + bytes(200), "XGBoost's old binary format"),
    (bytes(len(FILE)), "not in a supported model format"),
    (FILE.replace(b"\n", b"\r\n"), "damaged"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_a_bad_file_names_the_cause_and_takes_little_memory(load, content, cause):
    load(FILE)  # The first load imports modules.
    tracemalloc.start()
    try:
        for _ in ("mapped", "copied"):
            with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}"):
                load(content)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "what",
    ["features", "outputs", "trees", "nodes", "categories in one feature", "bits of category sets"],
)
def test_each_limit_is_enforced_on_load(load, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 1)
    with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.* {what}; the limit is 1$"):
        load(FILE)


def test_a_file_cut_anywhere_is_refused(load):
    signature = FILE.index(b'"version"')
    for length in (*range(100), *range(100, len(FILE), 13)):
        cause = "cut short" if length >= signature else ""
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}"):
            load(FILE[:length])


def test_a_changed_bit_anywhere_is_refused(load):
    rng = random.Random(0)
    for place in (*range(100), *range(100, len(FILE), 5)):
        damaged = bytearray(FILE)
        damaged[place] ^= 1 << rng.randrange(8)
        with pytest.raises(ValueError, match=NAMES_THE_FILE):
            load(damaged)


def mutate_bytes(content, rng):
    place, length = rng.randrange(len(content)), rng.choice([1, 1, 4, 8])
    other = rng.randrange(len(content) - length)
    new = rng.choice([rng.randbytes(length), content[other : other + length], b"\xff" * length])
    return with_checksum(content[:place] + new + content[place + length :])


def mutate_header(content, rng):
    header, data = split_file(content)
    return join_file(mutate_json(header, rng), data)


def mutate_description(content, rng):
    description, arrays = take_apart(content)
    choice = rng.random()
    if choice < 0.15:
        description["scoring"]["link"] = rng.choice(LINKS)[1]
        return put_together(description, arrays)
    if choice < 0.55:
        # A rule at its default is absent, and so would never be changed.
        group, table = rng.choice(list(GROUPS.items()))
        description[group][rng.choice(list(table))] = rng.choice(ODD_JSON)
        return put_together(description, arrays)
    return put_together(mutate_json(description, rng), arrays)


def mutate_array(content, rng):
    description, arrays = take_apart(content)
    name = rng.choice([name for name in arrays if arrays[name].size] + 3 * ["nodes"])
    array, choice = arrays[name], rng.random()
    items = array.reshape(-1).view(f"u{array.itemsize}")
    place = rng.randrange(len(items))
    if choice < 0.4:
        items[place] ^= items.dtype.type(1 << rng.randrange(8 * array.itemsize))
    elif choice < 0.8:
        items[place] = rng.choice([0, 1, rng.choice(items), np.iinfo(items.dtype).max])
    else:
        arrays[name] = rng.choice([array[:0], array[1:], array.T, array.repeat(2)])
    return put_together(description, arrays)


def joined(answer):
    return np.hstack(answer) if isinstance(answer, list) else answer


def assert_runs_soundly(predictor, X):
    """Every kernel agrees. The edited rules may refuse these rows, labels or SHAP."""
    try:
        expected = predictor.predict(X)
    except (ValueError, TypeError):
        return
    for name, variant in every_variant(predictor):
        if name.endswith("one thread"):
            assert_same_bits(joined(variant.predict(X)), joined(expected), name)
    assert len(predictor.apply(X)) == len(X)
    for method in (predictor.classify, predictor.shap_values):
        with contextlib.suppress(ValueError, TypeError):
            assert len(method(X)) == len(X)


@pytest.mark.parametrize("mutate", [mutate_bytes, mutate_header, mutate_description, mutate_array])
def test_mutations_with_a_valid_checksum(load, mutate):
    originals = 4 * [make_file("float32"), make_file("float64")]
    originals += [
        (path.read_bytes(), kept_answers(path)[0]) for path in sorted(KEPT.glob("version_1/*.ff"))
    ]
    rng, refusals = random.Random(0), []
    for _ in range(N_MUTATIONS):
        content, X = rng.choice(originals)
        try:
            predictor = load(mutate(content, rng))
        except ValueError as error:
            refusals.append(str(error))
        else:
            with np.errstate(all="ignore"):
                assert_runs_soundly(predictor, X)
    assert all(re.match(NAMES_THE_FILE, refusal) for refusal in refusals)
    assert sum("checksum does not match" in refusal for refusal in refusals) < N_MUTATIONS / 50
    assert N_MUTATIONS / 4 < len(refusals) < N_MUTATIONS + (mutate is mutate_header)
