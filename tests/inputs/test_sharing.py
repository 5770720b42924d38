"""The native readers leak nothing, and survive other threads."""

import contextlib
import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest

import fastforest
from support import assert_same_bits, towns
from support.towns import make_frame, to_records

FRAME = make_frame(1, 20)


@pytest.fixture
def predict():
    return fastforest.load(towns.fitted("histogram"), n_jobs=1).predict


def containers():
    records = to_records(FRAME)
    objects, table = FRAME.astype(object), pa.table(FRAME)
    return [records, FRAME, objects, table, table.to_pydict(), pl.DataFrame(records)]


def test_nothing_leaks(predict):
    town, age = "".join(["Ber", "gen"]), float("41.5")
    record = to_records(FRAME)[0] | {"home town": town, "age": age}
    faulty = [record | {"visits": town}, {"age": age}, [record, town], pa.table({"age": [age]})]

    def score(n_times):
        for _ in range(n_times):
            for X in (record, *faulty, *made):
                with contextlib.suppress(TypeError, ValueError):
                    predict(X)
            predict(pa.table(made[4]))
        gc.collect()
        counts = [sys.getrefcount(held) for held in (town, age, record, *made)]
        return counts, pa.total_allocated_bytes(), sys.getallocatedblocks()

    made = containers()
    before, between, after = score(50), score(200), score(200)
    assert after[:2] == between[:2] == before[:2]
    # The libraries' caches fill in the first rounds. One leaked object a round would be more.
    assert after[2] - between[2] < 200


def test_threads_share_a_fresh_model(predict):
    expected = towns.fitted("histogram").predict(FRAME)
    with ThreadPoolExecutor(4) as pool:
        for answer in pool.map(predict, containers() * 20):
            assert_same_bits(answer, expected)


def test_a_record_may_change_while_it_is_read(predict):
    original = to_records(FRAME)[0]
    record, done = dict(original), threading.Event()
    records, expected = [record] * 50, predict(original)[0]

    def churn():
        while not done.is_set():
            record.clear()
            del records[25:]
            # Fresh objects, so that the record holds the only reference to each.
            record.update(
                {
                    (k + " ")[:-1]: (v + " ")[:-1] if isinstance(v, str) else v and v * 1.0
                    for k, v in original.items()
                }
            )
            records.extend([record] * 25)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=churn)
    sys.setswitchinterval(1e-6)
    thread.start()
    try:
        for X in [record, records] * 500:
            with contextlib.suppress(ValueError):
                assert set(predict(X)) == {expected}
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)


def test_a_value_may_empty_its_own_record(predict):
    class Age:
        def __float__(self):
            records.clear()
            record.clear()
            return 41.0

    record = to_records(FRAME)[0] | {"age": Age()}
    records = [record, record]
    with pytest.raises(ValueError, match=r"lacks the keys|Expected 2D"):
        predict(records)
