"""A damaged head is refused, or gives an answer for each row. It never crashes."""

import contextlib
import random

import numpy as np
import pytest

import fastforest
from support.model_files import KEPT, kept_answers, mutate_json, put_together, take_apart

HEADS = sorted(KEPT.glob("version_2/head_*.ff"))


@pytest.mark.parametrize("path", HEADS, ids=lambda path: path.stem)
def test_mutations_of_a_head(path, tmp_path):
    (description, arrays), (rows, _) = take_apart(path.read_bytes()), kept_answers(path)
    rng, n_refused = random.Random(0), 0
    for _ in range(60):
        head, constants = description["head"], arrays["head"].copy()
        if len(constants) and rng.random() < 0.5:
            constants[rng.randrange(len(constants))] = rng.choice([np.nan, np.inf, -2, 0, 1e9, 7.5])
        else:
            head = mutate_json(head, rng)
        content = put_together(description | {"head": head}, arrays | {"head": constants}, 2)
        (tmp_path / "model.ff").write_bytes(content)
        try:
            predictor = fastforest.load(tmp_path / "model.ff")
        except ValueError:
            n_refused += 1
            continue
        for method in (predictor.predict, predictor.classify):
            with contextlib.suppress(ValueError, TypeError), np.errstate(all="ignore"):
                assert len(method(rows)) == len(rows)
    assert n_refused > 10


def test_members_cannot_nest_without_end(tmp_path):
    description, arrays = take_apart(HEADS[0].read_bytes())
    del description["written_by"]
    for _ in range(40):
        description = {"task": {}, "head": {}, "members": [description]}
    (tmp_path / "model.ff").write_bytes(put_together(description, arrays, 2))
    with pytest.raises(ValueError, match="levels of nested models; the limit is 32"):
        fastforest.load(tmp_path / "model.ff")
