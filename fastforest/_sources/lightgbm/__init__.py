"""LightGBM's boosters, scikit-learn wrappers and text files. Files need no LightGBM installed."""

from fastforest._sources.source import Format, Source

SOURCE = Source(
    "lightgbm",
    "models:from_model",
    "dialect:LightGBMDialect",
    formats=(Format("LightGBM text", rb"\s*tree[ \t]*\n", "convert:from_bytes", is_text=True),),
    mistakes={
        rb'\s*\{\s*"name":\s*"tree"': "it is LightGBM's lossy dump_model(); use save_model()"
    },
)
