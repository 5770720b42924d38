"""The quantile regression forests of the quantile-forest package."""

from fastforest._sources.source import Source

SOURCE = Source("quantile_forest", "convert:from_model", "dialect:QuantileDialect")
