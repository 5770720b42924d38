"""scikit-learn's tree models."""

from fastforest._sources.source import Source

SOURCE = Source("sklearn", "models:from_model", "dialect:sklearn_dialect", only_trees=False)
