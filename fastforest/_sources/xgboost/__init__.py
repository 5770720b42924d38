"""XGBoost's boosters, scikit-learn wrappers and model files. Files need no XGBoost installed."""

from fastforest._sources.source import Format, Source

_JSON = rb'\s*\{\s*"(learner|version|Config|Model)"'
# Without a mark, it shows in the objective's name and its length, after 136 bytes of parameters.
_OLD_BINARY = rb"(?s)binf|bs64|CONFIG-offset:|.{136}[\x01-\x40]\0{7}[a-z]+:[a-z]"

SOURCE = Source(
    "xgboost",
    "models:from_model",
    "dialect:xgboost_dialect",
    formats=(
        Format("XGBoost JSON", _JSON, "convert:from_bytes", is_text=True),
        Format("XGBoost UBJSON", rb"\{[iUIlL#]", "convert:from_bytes"),
    ),
    mistakes={
        _OLD_BINARY: (
            "it is in XGBoost's old binary format; have XGBoost 3.0 or older save it as JSON"
        ),
        rb'booster\[0\]:|\s*\[\s*\{\s*"nodeid"': (
            "it is XGBoost's dump_model(), which lacks the objective and the base score; use "
            "save_model() instead"
        ),
    },
)
