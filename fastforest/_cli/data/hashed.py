"""Settles what a CSV's text stands for, in a column that the model knows only by its hashes."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from fastforest._inputs.hashing import hash_values
from fastforest._model import Forest

_BOOLEANS = {"true": "1", "false": "0"}
_INTEGER = re.compile(r"([-+]?[0-9]{1,19})(\.0*)?")


class HashedSpellings:
    """Reads "True", "007" or "7.0" as an integer where training knew that, and not the text."""

    def __init__(self, forest: Forest, feature: int) -> None:
        known = {} if forest.lookups is None else forest.lookups.known_hashes
        self._known = set(known.get(feature, np.empty(0)).tolist())

    def respell(self, cells: Any) -> Any:
        """Return a column of text with each such cell as the integer's own text."""
        encoded = cells.dictionary_encode()
        labels = encoded.dictionary.to_pylist()
        places = [place for place, label in enumerate(labels) if _as_integer(label) != label]
        texts = [labels[place] for place in places]
        integers = list(map(_as_integer, texts))
        for place, integer, own, other in zip(
            places, integers, hash_values(texts), hash_values(integers), strict=True
        ):
            if own not in self._known and other in self._known:
                labels[place] = integer
        return pa.array(labels, pa.string()).take(encoded.indices) if places else cells


def _as_integer(text: str) -> str:
    """Return the plain text of the integer that `text` spells, or else `text`."""
    match = _INTEGER.fullmatch(text.strip())
    return str(int(match[1])) if match else _BOOLEANS.get(text.strip().lower(), text)
