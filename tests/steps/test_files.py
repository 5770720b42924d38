"""A pipeline's file needs only NumPy. A damaged one is refused, or answers for each row."""

import contextlib
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest

import fastforest
from support.model_files import KEPT, kept_answers, mutate_json, put_together, take_apart

PATH = KEPT / "version_2" / "pipeline_steps.ff"


def test_a_record_is_scored_with_numpy_alone():
    rows, answers = kept_answers(PATH)
    record = rows.dropna().to_dict("records")[0]
    expected = float(answers["raw"][rows.dropna().index[0]])
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "xgboost", "pyarrow"]))
import fastforest
assert fastforest.load({str(PATH)!r}).predict({record!a}) == [{expected!r}]
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


def load(description, arrays, folder):
    (folder / "model.ff").write_bytes(put_together(description, arrays, 2))
    return fastforest.load(folder / "model.ff")


@pytest.mark.parametrize(
    ("array", "value", "problem"),
    [
        ("pandas.operations", 200, "unknown operation"),
        ("pandas.operands", 10**6, "not earlier nodes"),
        ("pandas.arguments", 10**6, "is outside"),
        ("pandas.types", -1, "type is outside"),
        ("pandas.outputs", 10**6, "output of its steps"),
        ("pandas.table_starts", 1, "does not rise"),
        ("players", 99, "column is outside"),
    ],
)
def test_an_index_out_of_range_is_refused(array, value, problem, tmp_path):
    description, arrays = take_apart(PATH.read_bytes())
    arrays[f"steps.{array}"].flat[0] = value
    with pytest.raises(ValueError, match=problem):
        load(description, arrays, tmp_path)


def test_a_file_cannot_ask_for_python_code(tmp_path):
    description, arrays = take_apart(PATH.read_bytes())
    description["steps"]["uncompiled"] = {"python": True}
    with pytest.raises(ValueError, match="Python code"):
        load(description, arrays, tmp_path)


def test_mutations(tmp_path):
    rng, (rows, _), n_loaded = random.Random(0), kept_answers(PATH), 0
    for _ in range(300):
        description, arrays = take_apart(PATH.read_bytes())
        if rng.random() < 0.3:
            description["steps"] = mutate_json(description["steps"], rng)
        else:
            array = arrays[rng.choice([name for name in arrays if name.startswith("steps.pandas")])]
            odd = [np.nan, np.inf, -1e300] if array.dtype.kind == "f" else [rng.randrange(80)]
            array.flat[rng.randrange(array.size)] = rng.choice([*odd, 0, rng.choice(array.ravel())])
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            predictor = load(description, arrays, tmp_path)
            n_loaded += 1
            for X in (rows, rows[:1]):
                assert len(predictor.predict(X)) == len(X)
    assert 30 < n_loaded < 270
