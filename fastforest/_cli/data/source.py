"""What the reader of each format gives: the chosen columns, a block of rows at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

BLOCK_BYTES = 2**22
"""The text in one block. The first block is where the decimal mark has to show."""
LONGEST_ROW = 2**25


class Block(NamedTuple):
    """Some rows of the data, in columns."""

    features: list[Any]
    """An Arrow array for each feature that is needed, in the model's order."""
    kept: list[Any]
    row_numbers: NDArray[np.int64]
    part: str = ""
    """The file of a folder that the rows are in."""

    def place(self, index: int) -> str:
        """Return where the row at `index` is, for a message."""
        return f"row {self.row_numbers[index]}{f' of {self.part}' if self.part else ''}"


class Source(Protocol):
    """An open file or folder of rows."""

    feature_names: list[str]
    """As the file spells them."""
    kept_fields: list[Any]
    marked_categorical: list[int]
    """The features that the file itself calls categorical."""
    expects_point: bool
    """Whether 1.234 in a text cell has decimals, unless other cells show otherwise."""
    has_nulls: bool
    """Whether the format marks missing values itself, so that "NA" may be just text."""
    n_rows: int | None

    def blocks(self) -> Iterator[Block]:
        """Yield the rows, in blocks that are never empty."""
