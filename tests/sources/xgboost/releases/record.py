"""Run under any release of XGBoost, it writes a few tiny models here, with that release's answers.

Between them they show what releases store or compute differently.
"""

import json
from pathlib import Path

import numpy as np
import xgboost

VERSION = tuple(map(int, xgboost.__version__.split(".")[:2]))

random = np.random.RandomState(0)
X = np.column_stack([random.randint(-20, 20, 200) / 8, random.randint(0, 6, 200)])
Y = X[:, 0] + X[:, 1] % 3 + random.normal(size=len(X))
X[random.rand(*X.shape) < 0.1] = np.nan
ROWS = X[:8]
TWO_OR_NAN = np.isnan(X[:, 1]) | (X[:, 1] == 2)

# The first release that can train each, its labels and its parameters.
MODELS = {
    "dart": ((1, 4), Y > 1, {"objective": "binary:logistic", "booster": "dart", "one_drop": 1}),
    "tiny base": ((1, 4), Y > 1, {"objective": "binary:logistic", "base_score": 1e-9}),
    "multiclass": ((1, 4), np.digitize(Y, [0, 2]), {"objective": "multi:softprob", "num_class": 3}),
    "categories": ((1, 6), Y, {"tree_method": "hist", "max_cat_to_onehot": 1}),
    "missing categories": ((1, 6), TWO_OR_NAN, {"tree_method": "hist", "max_cat_to_onehot": 9}),
    "no trees": ((1, 4), Y > 1, {"objective": "binary:logistic"}),
    "vectors": ((2, 0), np.column_stack([Y, Y * Y]), {"multi_strategy": "multi_output_tree"}),
    "quantiles": ((2, 0), Y, {"objective": "reg:quantileerror", "quantile_alpha": [0.5, 0.501]}),
    "expectiles": ((3, 3), Y, {"objective": "reg:expectileerror", "expectile_alpha": [0.1, 0.9]}),
}

# Codes that no split has seen, which releases send different ways.
ODD_ROWS = np.array([[0, code] for code in (-1, -0.5, 31, 32, 64, 2**24)])

lines = []
for name, (first, label, parameters) in MODELS.items():
    if first > VERSION:
        continue
    types = (
        {"feature_types": ["q", "c"], "enable_categorical": True} if "categories" in name else {}
    )
    parameters = {"max_depth": 1, "nthread": 1, "min_child_weight": 0} | parameters
    booster = xgboost.train(
        parameters, xgboost.DMatrix(X, label, **types), 0 if name == "no trees" else 2
    )
    path = Path(__file__).with_name("model.json")
    booster.save_model(str(path))
    rows = np.r_[ROWS, ODD_ROWS] if types else ROWS
    answers = booster.predict(xgboost.DMatrix(rows, **types))
    record = {"name": name, "rows": rows.tolist(), "answers": answers.tolist()}
    lines += [json.dumps(record, separators=(",", ":")), path.read_text()]
    path.unlink()
Path(__file__).with_name(f"{xgboost.__version__}.jsonl").write_text("\n".join(lines) + "\n")
