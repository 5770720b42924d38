"""The old paths of the dialects, which pickles made by version 0.1 name."""

import sys


class _Facts:
    """Receives what a dialect had noted of its model."""


BoosterDialect = LightGBMDialect = ScikitLearnDialect = WrapperDialect = _Facts

for _module in ("lightgbm", "sklearn", "xgboost"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]
