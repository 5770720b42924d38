"""scikit-learn's pipelines and transformers, which become the column steps of a plan.

Each step is traced: a function follows the step's `transform` on a `Table` of symbolic columns,
and records the same arithmetic, dtypes and checks with a `Builder`. A pipeline is traced once for
each kind of container, since steps treat arrays, frames and sparse matrices differently.
"""
