"""The manual's recipes, beyond what they assert themselves."""

import re
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

PAGE = (Path(__file__).parents[2] / "docs" / "integrations.md").read_text(encoding="utf-8")


def test_the_recipes_take_missing_values_and_name_faults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"^```python\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE):
        if "mlflow" not in example:
            exec(example, names)
    X = names["X"][:5].assign(bmi=np.nan)
    expected = names["model"].predict(X).tolist()

    client, record = TestClient(names["app"]), X.iloc[0].to_dict() | {"bmi": None}
    assert client.post("/predict", json=record).json() == {"prediction": expected[:1]}
    refused = client.post("/predict", json=record | {"age": "old"})
    assert refused.status_code == 422
    assert "'age'" in refused.text

    X.to_parquet("patients.parquet")
    lazy = names["pl"].scan_parquet("patients.parquet")
    assert lazy.select(names["score"]).collect().to_series().to_list() == expected
    assert names["database"].sql(names["query"]).fetchnumpy()["score"].tolist() == expected
