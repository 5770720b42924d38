"""The largest models accepted. They keep indices in range and allocations bounded."""

LIMITS = {
    "features": 2**24,
    "outputs": 2**16,
    "trees": 2**24,
    "nodes": 2**31 - 1,
    "operations in its steps": 2**24,
    "categories in one feature": 2**24,
    "pairs of a feature and a list of categories": 2**27,
    "bits of category sets": 2**32 - 1,
    "levels of nested models": 32,
    "derived columns": 2**18,
    "bytes of lookup tables": 2**31 - 1,
    "dropped features": 2**20,
    "leaf values of unseen classes": 2**27,
    "bytes in one class label": 2**18,
    "bytes of class labels": 2**27,
}


def check_limit(what: str, count: int) -> None:
    """Refuse a model that has more of `what` than `LIMITS` allows."""
    if count > LIMITS[what]:
        raise ValueError(f"the model has {count:,} {what}; the limit is {LIMITS[what]:,}")
