"""CatBoost's files and hashed categories on the command line."""

import numpy as np
import pytest

from support.catboost_models import assert_within_4_ulp, new_frame, with_combinations

pytest.importorskip("pyarrow")


@pytest.mark.parametrize("data", ["rows.csv", "rows.parquet", "rows.jsonl"])
def test_text_integers_and_booleans_are_hashed_as_in_training(run, tmp_path, data):
    model, rows = with_combinations(), new_frame(30)
    model.save_model(str(tmp_path / "model.cbm"))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.to_json(tmp_path / "rows.jsonl", orient="records", lines=True, double_precision=15)
    done = run("predict", "model.cbm", data, "--proba")
    assert done.status == 0, done.err
    lines = [line.split(",")[-2:] for line in done.out.splitlines()[1:]]
    assert_within_4_ulp(np.array(lines, float), model.predict_proba(rows))
