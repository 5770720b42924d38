"""Converts the Arrow types that the native reader has no loop for: dates, decimals and the like."""

import datetime
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.column_types import DTYPES

_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}


class ArrowCells:
    """The cells of an array of one Arrow format. A slice is an array of NumPy."""

    content: NDArray[np.uint8]

    def __init__(self, format: str) -> None:
        self._format, dtype = format, "other"
        self.width = 0
        """The bytes of a cell, or 0 for a format that cannot be read."""
        if format == "e":
            dtype, self.width = "float16", 2
        elif format.startswith("d:"):
            dtype, self.width = "decimal", int([*format.split(","), "128"][2]) // 8
        elif format in ("_pli128", "_plu128"):
            dtype, self.width = "float64", 16
        elif format[:2] in ("td", "ts", "tD", "tt"):
            dtype, self.width = "time", 4 if format in ("tdD", "tts", "ttm") else 8
        self.code = DTYPES.index(dtype)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        if not self.width:
            raise ValueError(
                f"X has a column of the Arrow format {self._format!r}, which holds several values "
                "to a row, or values that are neither numbers, text nor dates."
            )
        cells = self.content[rows.start * self.width : rows.stop * self.width]
        if self._format == "e":
            return cells.view(np.float16)
        if self._format.startswith("t"):
            return self._times(cells.view(f"i{self.width}").astype(np.int64))
        integers = [
            int.from_bytes(cell.tobytes(), sys.byteorder, signed=self._format != "_plu128")
            for cell in cells.reshape(-1, self.width)
        ]
        if not self._format.startswith("d:"):
            return np.array(integers, object)
        from decimal import Decimal

        scale = int(self._format.split(",")[1])
        return np.array([Decimal(f"{integer}e{-scale}") for integer in integers], object)

    def _times(self, counts: NDArray[np.int64]) -> NDArray[Any]:
        kind, unit = self._format[1], _UNITS.get(self._format[2], "D")
        if kind == "D":
            return counts.view(f"m8[{unit}]")
        moments = counts.view(f"M8[{unit}]")
        if kind == "d":
            return moments.astype("M8[D]").astype(object)
        if kind == "s" and self._format.endswith(":"):
            return moments
        # Under a null there may be any number, which is then no date.
        dates = moments.astype("M8[us]").tolist()
        dates = [date if isinstance(date, datetime.datetime) else None for date in dates]
        if kind == "t":
            return np.array([date and date.time() for date in dates], object)
        return np.array([date and date.replace(tzinfo=datetime.UTC) for date in dates], object)
