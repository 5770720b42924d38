"""CatBoost's models, .cbm files and JSON exports. Files need no CatBoost installed."""

from fastforest._sources.source import Format, Source

_JSON = rb'\s*\{\s*"(ctr_data|features_info|model_info|oblivious_trees|scale_and_bias)"'

SOURCE = Source(
    "catboost",
    "models:from_model",
    "dialect:CatBoostDialect",
    formats=(
        Format("CatBoost .cbm", rb"CBM1", "convert:from_cbm"),
        Format("CatBoost JSON", _JSON, "convert:from_json", is_text=True),
    ),
    copies_share_trees=False,
)
