"""What is saved or pickled comes back the same, to the last field."""

import dataclasses
import datetime
import itertools
import json
import os
import pickle
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression

import fastforest
from fastforest._engine.tuned import make_tuned
from fastforest._model import Forest, LinearLeaves, Plan, Reading
from fastforest._model.category_values import Category, Interval
from fastforest._model.head import Formula, Term
from fastforest._model.lookups import Lookups
from fastforest._runtime import prepare
from fastforest._storage import keys
from fastforest._storage.records import RecordReader, RecordWriter
from support import assert_every_variant_gives, assert_same_bits
from support.catboost_models import with_combinations
from support.model_files import GROUPS, file_of, put_together, take_apart
from support.random_forests import predictor_of, random_forest, schema_of
from support.sklearn_models import make_data

SOURCE = random_forest(n_outputs=2, readings=tuple(Reading))
PLAN, ROWS = SOURCE.plan(), SOURCE.rows(70)


@pytest.fixture(params=["copied", "mapped", "pickled"])
def round_trip(request, tmp_path):
    def through(predictor):
        if request.param == "pickled":
            return pickle.loads(pickle.dumps(predictor))
        predictor.save(tmp_path / "model.ff")
        return fastforest.load(tmp_path / "model.ff", mmap=request.param == "mapped")

    return through


def with_rules(group, **rules):
    return predictor_of(PLAN, **{group: dataclasses.replace(getattr(PLAN, group), **rules)})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_kernel_gives_the_same_bits(round_trip, dtype):
    source = random_forest(readings=tuple(Reading), inputs={"dtype": dtype}, dtype=dtype)
    assert_every_variant_gives(round_trip(source.predictor()), ROWS, source.predict(ROWS))


def test_a_saved_model_answers_and_explains_the_same(round_trip):
    X, y = make_data(n_classes=3, missing=0.1)
    model = RandomForestClassifier(3, random_state=0).fit(X, np.array(["é", "b", "c"])[y])
    before = fastforest.load(model)
    after = round_trip(before)
    assert_same_bits(after.predict(X), model.predict_proba(X))
    assert_same_bits(after.classify(X), model.predict(X))
    assert_same_bits(after.apply(X), model.apply(X).astype(np.int32))
    assert_same_bits(after.shap_values(X), before.shap_values(X))
    assert_same_bits(after.expected_value, before.expected_value)
    assert file_of(after) == file_of(before)


def test_every_array_of_a_forest_is_stored(round_trip):
    plain = random_forest(inputs={"dtype": "float64"}, readings=tuple(Reading)).plan()
    n = len(plain.forest.leaf_ids)
    linear = LinearLeaves(
        constants=np.arange(n) / 3,
        starts=np.arange(n + 1),
        columns=np.zeros(n, np.int32),
        coefficients=np.arange(n) / 7,
    )
    predictor = predictor_of(plain, linear=linear, leaf_weights=np.arange(n) / 9)
    forest, loaded = predictor._model.forest, round_trip(predictor)._model.forest
    looking_up = fastforest.load(with_combinations())
    lookups = [each._model.forest.lookups for each in (looking_up, round_trip(looking_up))]
    for before, after in ((forest, loaded), (linear, loaded.linear), lookups):
        for name in (field.name for field in dataclasses.fields(before)):
            value = lookups[0] if name == "lookups" else getattr(before, name)
            assert value is not None, f"give {name} a value in this test"
            if not dataclasses.is_dataclass(value):
                assert_same_bits(getattr(after, name), value, name)


def examples_of(hint):
    """Values of the type `hint`. A type that is not known here fails the test that asks."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return list(arguments)
    if origin in (Union, UnionType):
        return [value for argument in arguments for value in examples_of(argument)]
    if origin is tuple and arguments[-1] is ...:
        return [(), tuple(examples_of(arguments[0]))]
    if origin is tuple:
        return [tuple(examples_of(argument)[-1] for argument in arguments)]
    if hint == NDArray[Any]:
        return [np.array([3, 1], np.int16)]
    floats = [0.0, -0.0, 0.1, 5e-324, 1.0, np.nan, np.inf, -np.inf]
    texts = ["", "nan", 'é"\n\0\ud800']
    plain = {bool: [False, True], int: [0, 2**63 - 1], float: floats, str: texts}
    day = datetime.date(2020, 1, 31)
    categories = [*floats, *texts, None, True, 2**70, b"a", day, (1, "a"), Interval(0, 0.5, "left")]
    return {**plain, type(None): [None], bytes: [b"", b"\xff"], Category: categories}[hint]


EVERY_KEY = [(name, key) for table in GROUPS.values() for name, key in table.items()]


@pytest.mark.parametrize(("name", "key"), EVERY_KEY, ids=[name for name, _ in EVERY_KEY])
def test_every_rule_keeps_every_kind_of_value(name, key):
    hint = None if name == "base_of_rows" else get_type_hints(key.record)[key.field]
    for value in examples_of(hint) if hint else [None]:
        # Left unchecked, since the value need not fit the record's other fields.
        record = object.__new__(key.record)
        vars(record)[key.field] = value
        text = json.dumps(RecordWriter(None).write("group", {name: key}, record), allow_nan=False)
        read = RecordReader({}, "").read("group", {name: key}, json.loads(text))
        assert repr(read[key.record][key.field]) == repr(value)


def test_every_field_has_a_key():
    stored = {(key.record, key.field) for _, key in EVERY_KEY}
    stored |= {(Forest, field) for field in keys.FOREST_ARRAYS.values()}
    stored |= {(LinearLeaves, field) for field in keys.LINEAR_ARRAYS.values()}
    stored |= {(Lookups, field) for field in keys.LOOKUP_ARRAYS.values()}
    records = {record for record, _ in stored}
    for record in records:
        for field, hint in get_type_hints(record).items():
            assert (record, field) in stored or records & {hint, *get_args(hint)}, field


def test_rules_that_other_rules_imply_can_differ_from_them(round_trip):
    choices = {
        "check_array": [False, True],
        "takes_frame_codes": [False, True],
        "sparse": ["zero", "missing"],
        "category_rounding": ["none", "floor"],
    }
    for chosen in itertools.product(*choices.values()):
        schema = schema_of(n_features=4, dtype="float32", **dict(zip(choices, chosen, strict=True)))
        assert repr(round_trip(predictor_of(PLAN, schema=schema))._model.schema) == repr(schema)


def test_a_file_has_room_for_hundreds_of_forests(round_trip):
    sources = [random_forest(seed, n_trees=1, n_leaves=3) for seed in range(200)]
    total = Formula(terms=tuple(Term(k, "raw") for k in range(200)), combine="sum")
    plan = Plan.of_members(tuple(source.plan() for source in sources), {"prediction": total})
    loaded = round_trip(fastforest.Predictor(prepare(plan)))
    assert_same_bits(loaded.predict(ROWS), sum(source.predict(ROWS) for source in sources))


LABELS = [
    np.array([False, True]),
    *(np.array([1, 100], code) for code in np.typecodes["AllInteger"]),
    np.array([0, 2**64 - 1], np.uint64),
    *(np.array([-0.0, 0.1], code) for code in "efd"),
    np.array([np.inf, np.nan]),
    np.array(["", "naïve 🌲"], "U20"),
    np.array([b"\xff", b"b\0c"]),
    np.array(["a", np.str_("b")], object),
    np.array([10**30, None], object),
    np.array(["2020-01-01", "NaT"], "M8[D]"),
    np.array([1, 2], "m8[10ms]"),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels.dtype.str)
def test_labels_keep_their_type(round_trip, labels):
    predictor = with_rules("task", kind="classification", classes=(labels,))
    assert_same_bits(round_trip(predictor).classify(ROWS), predictor.classify(ROWS))


def test_a_table_of_labels_keeps_its_shape(round_trip):
    labels = np.asfortranarray([[0.0, 1.0], [2.0, 3.0]])
    loaded = round_trip(with_rules("task", kind="classification", classes=(labels,)))
    assert_same_bits(loaded._model.task.classes[0], labels)


def test_categories_keep_their_type(round_trip):
    categories = ((1, 1.0, True, "1", b"1", None, -0.0, np.inf, 10**30),)
    loaded = round_trip(with_rules("schema", ordered_categories=categories))
    assert repr(loaded._model.schema.ordered_categories) == repr(categories)


def test_tuned_settings_travel_with_the_model(round_trip):
    tuned = make_tuned({"rows_per_block": 77}, SOURCE.predictor()._model.engine.settings.isa)
    loaded = round_trip(predictor_of(PLAN, tuned=tuned))
    assert (loaded._model.tuned, loaded._model.engine.settings.rows_per_block) == (tuned, 77)


def test_settings_tuned_on_another_machine_are_kept_and_not_used(round_trip):
    tuned = {"machine": {"isa": "sve"}, "settings": {"rows_per_block": 77}}
    loaded = round_trip(predictor_of(PLAN, tuned=tuned))
    assert (loaded._model.tuned, loaded._model.engine.settings) == (
        tuned,
        predictor_of(PLAN)._model.engine.settings,
    )


def test_a_custom_init_is_refused_by_save_but_pickles(tmp_path):
    X, y = make_data()
    model = GradientBoostingRegressor(n_estimators=3, init=LinearRegression()).fit(X, y)
    predictor = fastforest.load(model)
    with pytest.raises(ValueError, match="custom init estimator is Python code"):
        predictor.save(tmp_path / "model.ff")
    assert not os.listdir(tmp_path)
    assert_same_bits(pickle.loads(pickle.dumps(predictor)).predict(X), model.predict(X))
    # Taken out of its pickle, the file must not pass for a model that has no init.
    (tmp_path / "model.ff").write_bytes(predictor.__getstate__()["file"])
    with pytest.raises(ValueError, match="base_of_rows"):
        fastforest.load(tmp_path / "model.ff")


@pytest.mark.parametrize("category", [frozenset([1]), 1j])
def test_other_python_values_are_refused_by_save_but_pickle(tmp_path, category):
    predictor = with_rules("schema", feature_categories=((0, (category,)),))
    with pytest.raises(ValueError, match=r"cannot hold its feature_categories.*pickle"):
        predictor.save(tmp_path / "model.ff")
    loaded = pickle.loads(pickle.dumps(predictor))
    assert loaded._model.schema.feature_categories == ((0, (category,)),)


@pytest.mark.parametrize("protocol", [0, 2, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_keeps_n_jobs(protocol):
    loaded = pickle.loads(pickle.dumps(predictor_of(PLAN, n_jobs=3), protocol))
    assert loaded._model.engine.n_jobs == 3
    assert_same_bits(loaded.predict(ROWS), SOURCE.predict(ROWS))


def test_a_pickle_holds_the_file_and_checks_it():
    content, pickled = file_of(predictor_of(PLAN)), pickle.dumps(predictor_of(PLAN))
    assert content in pickled
    with pytest.raises(ValueError, match=r"cannot unpickle .* checksum"):
        pickle.loads(pickled.replace(content, content[:-1] + b"!"))


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
def test_through_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb"):
            predictor_of(PLAN).save(f"/dev/fd/{writing}")
        loaded = fastforest.load(f"/dev/fd/{reading}")
    assert_same_bits(loaded.predict(ROWS), SOURCE.predict(ROWS))


@pytest.mark.parametrize("padding", range(8))
def test_arrays_may_come_in_any_order_and_alignment(tmp_path, padding):
    description, arrays = take_apart(file_of(predictor_of(PLAN)))
    text = json.dumps(description).encode() + b" " * padding
    (tmp_path / "model.ff").write_bytes(put_together(text, dict(reversed(arrays.items()))))
    loaded = fastforest.load(tmp_path / "model.ff", mmap=True)
    assert_same_bits(loaded.predict(ROWS), SOURCE.predict(ROWS))


def test_the_safetensors_package_reads_the_file():
    safetensors = pytest.importorskip("safetensors.numpy")
    arrays = safetensors.load(file_of(predictor_of(PLAN)))
    assert_same_bits(arrays["nodes"], PLAN.forest.nodes)
    assert json.loads(arrays["description"].tobytes())["scoring"] == {"n_outputs": 2}
