"""Turns a block of cells into the rows that a model takes, or names the cell that is at fault."""

import argparse
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.data.categories import UNSEEN, Categories, labels_of
from fastforest._cli.data.category_columns import highest_codes, place_lists
from fastforest._cli.data.columns import find, numbered
from fastforest._cli.data.numbers import NumberReader
from fastforest._cli.data.source import Block, Source
from fastforest._cli.messages import BadCell, Notes, counted, listed, quoted
from fastforest._inputs.rows import to_floats
from fastforest._model import Plan, Schema

_MARKS = {"point": ".", "comma": ",", None: None}


class FeatureReader:
    """Reads the blocks of one file, in order."""

    def __init__(
        self, plan: Plan, source: Source, options: argparse.Namespace, notes: Notes
    ) -> None:
        self._forest, self._names, self._notes = plan.forest, source.feature_names, notes
        self._numbers = NumberReader(_MARKS[options.decimal], options.na, source.expects_point)
        rules = self._schema = plan.schema
        self._categories = {f: Categories(values) for f, values in rules.feature_categories}
        self._unplaced = [Categories(values) for values in rules.ordered_categories or ()]
        features = source.marked_categorical
        if options.categorical:
            features = sorted(find(self._names, options.categorical, "--categorical"))
            if len(features) != len(self._unplaced):
                raise ValueError(
                    f"--categorical names {counted(len(features), 'column')}, but the model has "
                    f"{counted(len(self._unplaced), 'list')} of categories without a column"
                )
        if len(features) == len(self._unplaced):
            self._categories.update(zip(features, self._unplaced, strict=True))
            self._unplaced = []

    def read(self, block: Block) -> Any:
        """A row for each of the block's, with codes in place of categories."""
        columns = list(map(_text_or_numbers, block.features, self._names))
        if self._unplaced:
            labels = [labels_of(cells, self._numbers) for cells in columns]
            self._categories |= place_lists(self._unplaced, labels, self._names, self._forest)
            self._unplaced = []
        matrix = np.empty((len(block.row_numbers), len(columns)), order="F")
        texts = []
        for feature, cells in enumerate(columns):
            if feature in self._categories:
                matrix[:, feature] = self._codes(cells, feature, block)
            elif pa.types.is_string(cells.type):
                texts.append(feature)
            else:
                matrix[:, feature] = cells.to_numpy(zero_copy_only=False)
        if texts:
            # Together, since a cell in one column can show the decimal mark of another.
            try:
                values = self._numbers.read(pa.concat_arrays([columns[f] for f in texts]))
            except BadCell as fault:
                place, index = divmod(fault.index, len(matrix))
                cause = self._cause(fault, texts[place], columns[texts[place]][index])
                raise self._error(block, index, texts[place], cause) from None
            matrix[:, texts] = values.reshape(len(texts), -1).T
        for feature in range(len(columns)):
            if feature not in self._categories:
                self._numbers.blank_missing(matrix[:, feature])
        self._refuse_what_the_model_would(matrix, block)
        return model_input(matrix, self._schema)

    def _cause(self, fault: BadCell, feature: int, cell: Any) -> str:
        if feature not in (*highest_codes(self._forest), *self._schema.lost_categories):
            return str(fault)
        return (
            f"{quoted(cell)} is not a code; the model does not record the categories of this "
            "column, so give the numbers that stood for them in training"
        )

    def _codes(self, cells: Any, feature: int, block: Block) -> NDArray[np.float64]:
        known, labels = self._categories[feature], labels_of(cells, self._numbers)
        codes: NDArray[np.float64] = known.codes(labels)[labels.indices]
        is_unseen = codes == UNSEEN
        if is_unseen.any() and feature in self._forest.used_features:
            is_bad = is_unseen
            if self._schema.unseen_category != "refuse":
                is_bad = is_unseen & self._is_of_another_kind(known, labels.is_word)[labels.indices]
            index = int((is_bad if is_bad.any() else is_unseen).argmax())
            cell = quoted(cells[index].as_py())
            if is_bad.any():
                fault = f"{cell} is none of the categories of training, {listed(known.values)}"
                raise self._error(block, index, feature, fault)
            self._notes.add(
                f"column {quoted(self._names[feature])} has categories unseen in training, which "
                "count as missing values",
                int(is_unseen.sum()),
                f"{cell} in {block.place(index)}",
            )
        codes[is_unseen] = np.nan
        return codes

    def _is_of_another_kind(
        self, known: Categories, is_word: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """A word among numbers is a bad cell, and a number among words is likely a code."""
        if not known.has_text:
            return is_word
        own = labels_of(pa.array(list(map(str, known.values))), self._numbers)
        return ~is_word & np.isnan(own.numbers).all()

    def _refuse_what_the_model_would(self, matrix: NDArray[np.float64], block: Block) -> None:
        rules = self._schema
        faults = {}
        if not rules.values.allow_nan:
            faults["the value is missing, which this model does not accept"] = np.isnan(matrix)
        if not rules.values.allow_infinity:
            fault = f"the value is infinite as a {rules.dtype}, which this model does not accept"
            faults[fault] = np.isinf(to_floats(matrix, rules.dtype))
        for fault, is_bad in faults.items():
            if is_bad.any():
                index, feature = divmod(int(is_bad.argmax()), matrix.shape[1])
                raise self._error(block, index, feature, fault)

    def _error(self, block: Block, index: int, feature: int, fault: str) -> ValueError:
        column = quoted(self._names[feature])
        return ValueError(f"{block.place(index)}, column {column}: {fault}")


def model_input(matrix: NDArray[np.float64], rules: Schema) -> Any:
    """`matrix` itself, or a frame with categories in place of codes if the model needs one."""
    if not rules.codes_arrays:
        return matrix
    columns = [pa.array(column) for column in matrix.T]
    for feature, values in rules.feature_categories:
        codes = pa.array(matrix[:, feature], from_pandas=True).cast(pa.int32())
        columns[feature] = pa.DictionaryArray.from_arrays(codes, pa.array(values))
    return pa.record_batch(columns, names=list(rules.feature_names or numbered(len(columns))))


def _text_or_numbers(cells: Any, name: str) -> Any:
    """One of the few types that the rest of the code handles, for any that Parquet may hold."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    own, types = cells.type, pa.types
    if types.is_string(own) or types.is_integer(own):
        return cells
    if types.is_floating(own) or types.is_boolean(own) or types.is_null(own):
        return cells.cast(pa.float64())
    if types.is_decimal(own):
        # Arrow's direct cast does not always give the nearest float.
        return cells.cast(pa.string()).cast(pa.float64())
    if types.is_large_string(own) or types.is_string_view(own):
        return cells.cast(pa.string())
    raise ValueError(f"column {quoted(name)} has the type {own}, but must hold numbers or text")
