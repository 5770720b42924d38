"""JSON Lines as the data and as the output."""

import decimal
import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastforest._cli.writers import encode
from support import assert_same_bits

FIRST = '{"id": 1, "age": 30, "annual income": 9e5, "score": 0.5}\n'


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read_back(table):
    text = b"".join(encode([table], table.schema, "jsonl", None)).decode()
    return [json.loads(line, parse_constant=pytest.fail) for line in text.split("\n")[:-1]]


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").rstrip().encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
)
@pytest.mark.usefixtures("small_blocks")
def test_records_give_the_frames_answers(predict, named, people, save):
    X = people[:12].astype(float)
    records = [
        {"id": n, **record, "more": [{}]} for n, record in enumerate(people[:12].to_dict("records"))
    ]
    records[1] = dict(reversed(records[1].items()))
    for row, (value, number) in enumerate([(None, np.nan), ("41", 41), (True, 1), (2.5, 2.5)]):
        records[row]["age"], X.loc[row, "age"] = value, number
    assert predict(named, save(lines(records)), "--keep", "id", "-o", "out.jsonl") == (0, "", "")
    expected = [{"id": n, "prediction": value} for n, value in enumerate(named.predict(X))]
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == expected


def test_a_model_without_names_takes_the_first_records_order(predict, unnamed):
    done = predict(
        unnamed, '{"a":30,"id":"x","b":9e5,"c":1}\n{"c":1,"b":9e5,"a":30,"id":null}', "--keep", "id"
    )
    assert list(done.table["prediction"]) == list(unnamed.predict([[30, 9e5, 1]] * 2))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FIRST + "\n" + FIRST.replace('"age": 30, ', ""), "row 3 lacks the key 'age'"),
        (FIRST + FIRST[:-9], "row 2 is not valid JSON"),
        ("// Made today\n" + FIRST, "row 1 is not valid JSON"),
        (FIRST + "[1, 2, 3]", "row 2 is not an object"),
        (f"[{FIRST.strip()}]", "JSON Lines has one whole object on each line"),
        (FIRST.replace(", ", ",\n"), "JSON Lines has one whole object on each line"),
        (FIRST + FIRST.replace("30", '"old"'), "row 2, column 'age': 'old' is not a number"),
        (FIRST + FIRST.replace("30", "[30]"), "row 2, column 'age': '[30]' is not a number"),
        (FIRST + FIRST.replace("30", r'"\ud800"'), "row 2, column 'age': the text is not UTF-8"),
        (FIRST + '{"id":' + "[" * 100_000, "row 2 is nested deeper than Python's limit"),
        (FIRST * 9 + FIRST.replace("1", "1.5"), "cannot keep 'id'"),
    ],
    ids=lambda text: text[-24:],
)
@pytest.mark.usefixtures("small_blocks")
def test_a_fault_is_named(predict, named, data, cause):
    assert cause in predict(named, data, "--keep", "id").error


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_are_written_to_the_last_bit(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(16_000), dtype)
    values = np.append(values[~np.isnan(values)], dtype([-0.0, 3, 1e20, np.inf, -np.inf]))
    found = [record["x"] for record in read_back(pa.table({"x": values}))]
    assert set(map(type, found)) == {float}
    assert_same_bits(np.array(found), values.astype(np.float64))


def test_kept_values_stay_what_they_are():
    columns = {
        'a "name"': ["=1+1", 'é\u2028"\\\n\0', None],
        "plain": ["007", None, "é"],
        "integer": [2**63 - 1, None, -1],
        "flag": [True, False, None],
        "nested": [[{"a": 1}], None, []],
    }
    table = pa.table(columns)
    assert read_back(table) == table.to_pylist()
    others = {"x": [np.nan], "price": [decimal.Decimal("1.50")], "day": [pd.Timestamp(0).date()]}
    assert read_back(pa.table(others)) == [{"x": None, "price": 1.5, "day": "1970-01-01"}]


def test_standard_output_takes_any_format(predict, named):
    record = json.loads(predict(named, FIRST, "--format", "jsonl").out)
    assert record == {"prediction": predict(named, FIRST).table["prediction"][0]}
