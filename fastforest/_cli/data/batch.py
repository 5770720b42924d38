"""`Batch`: rows that are ready for the model, and still know where they came from."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from fastforest._cli.data.source import Block

_T = TypeVar("_T")
# How the model's messages place the only row of a call.
_FIRST_ROW = re.compile(r"^Row 0 of |,?( in)? row 0\b")
_KEYWORD = re.compile(r'load the model with unseen_categories="missing"')


@dataclass(frozen=True)
class Batch:
    """A dict of columns, with the block that it was read from."""

    columns: dict[str | int, Any]
    block: Block
    file_name: str

    @property
    def kept(self) -> list[Any]:
        return self.block.kept

    def __len__(self) -> int:
        return len(self.block.row_numbers)

    def __getitem__(self, rows: slice) -> Self:
        kept, numbers = [column[rows] for column in self.kept], self.block.row_numbers[rows]
        columns = {key: column[rows] for key, column in self.columns.items()}
        return type(self)(columns, Block([], kept, numbers, self.block.part), self.file_name)

    def score(self, scorer: Callable[[Any], _T]) -> _T:
        """Return `scorer(columns)`. If the model refuses, name the first row that it refuses."""
        try:
            return scorer(self.columns)
        except (TypeError, ValueError) as error:
            if len(self) > 1:
                self[: len(self) // 2].score(scorer)
                self[len(self) // 2 :].score(scorer)
                raise
            cause = _KEYWORD.sub("pass --unseen-categories missing", _FIRST_ROW.sub("", str(error)))
            raise ValueError(f"{self.file_name}: {self.block.place(0)}: {cause}") from None
