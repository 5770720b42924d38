"""Turns a block of cells into the columns that a model takes, or names the cell at fault."""

import argparse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastforest._cli.data.categories import CategoryReader
from fastforest._cli.data.category_columns import ListPlacer, Lists
from fastforest._cli.data.columns import find
from fastforest._cli.data.hashed import HashedSpellings
from fastforest._cli.data.numbers import NumberReader, where
from fastforest._cli.data.source import Block, Source
from fastforest._cli.messages import BadCell, Notes, counted, listed, quoted
from fastforest._inputs.rows import to_floats
from fastforest._runtime import InputFeatures, Model

_MARKS = {"point": ".", "comma": ",", None: None}
_NOT_A_CODE = r"[^-\d.\s]|^\s*0\d"


class FeatureReader:
    """Reads the blocks of one file, in order."""

    def __init__(
        self,
        model: Model,
        inputs: InputFeatures,
        source: Source,
        options: argparse.Namespace,
        notes: Notes,
    ) -> None:
        self._schema, self._forest = model.reader.schema, model.reader.forest
        self._inputs, self._notes = inputs, notes
        self._names = dict(zip(inputs.needed, source.feature_names, strict=True))
        self._numbers = NumberReader(_MARKS[options.decimal], options.na, source.expects_point)
        self._named_missing = NumberReader(
            _MARKS[options.decimal], options.na, source.expects_point, usual_missing=()
        )
        # A pipeline tells an unseen "NA" from a missing value, so a file with nulls has to as well.
        is_exact = source.has_nulls and any(leaf.steps for leaf in model.plan.leaves)
        self._labels = self._named_missing if is_exact else self._numbers
        self._categories: dict[int, CategoryReader] = {}
        # These hold text that the model matches without listing it.
        self._texts: set[int] = set()
        for index in inputs.needed:
            feature = inputs.features[index]
            if feature.categories is not None:
                self._categories[index] = CategoryReader(feature.categories, self._labels)
            elif (
                feature.kind == "category"
                and not inputs.open_lists
                and index not in self._schema.lost_categories
            ):
                self._texts.add(index)
        self._spellings = {
            index: HashedSpellings(self._forest, index)
            for index in self._schema.hashed_features
            if self._forest is not None and not source.has_nulls
        }
        self._placer = None
        # What is known of these gives way to LightGBM's lists, once those are placed.
        self._open_to_lists = [f for f, own in enumerate(model.reader.features) if own.categories]
        if self._schema.ordered_categories and self._forest is not None:
            self._placer = ListPlacer(self._schema, self._forest, source.feature_names)
        if options.categorical:
            self._adopt(
                self._named_lists(find(source.feature_names, options.categorical, "--categorical"))
            )
        elif self._placer and (lists := self._placer.place_at(source.marked_categorical)):
            self._adopt(lists)

    def read(self, block: Block) -> dict[str | int, Any]:
        """Return a dict of columns, with categories by value."""
        cells = {index: _plain(own) for index, own in zip(self._names, block.features, strict=True)}
        for index, own in cells.items():
            is_time = pa.types.is_temporal(own.type) and index in self._categories
            if not is_time and not _is_number_or_text(own.type):
                raise ValueError(
                    f"column {quoted(self._names[index])} has the type {own.type}, but must hold "
                    "numbers or text"
                )
        if self._placer is not None:
            self._adopt(self._placer.place(cells, self._numbers))
        garbled = [index for index in self._schema.lost_categories if self._are_words(cells[index])]
        others = {*self._categories, *self._texts, *garbled}
        # Numbers come first, since they show the decimal mark.
        numeric = {index: own for index, own in cells.items() if index not in others}
        columns: dict[int, Any] = self._number_columns(numeric, block)
        for index in sorted(others):
            read = self._category_column if index in self._categories else self._text_column
            columns[index] = read(cells[index], index, block)
        return {self._inputs.features[index].name: columns[index] for index in cells}

    def _are_words(self, cells: Any) -> bool:
        """Return whether categories that XGBoost garbled are given as text, and not as codes."""
        if not pa.types.is_string(cells.type):
            return False
        return bool(pc.match_substring_regex(self._numbers.tidy(cells), _NOT_A_CODE).true_count)

    def _named_lists(self, features: list[int]) -> Lists:
        n_lists = len(self._schema.ordered_categories or ())
        if self._placer is None or len(features) != n_lists:
            raise ValueError(
                f"--categorical names {counted(len(features), 'column')}, but the model has "
                f"{counted(n_lists, 'list')} of categories without a column"
            )
        lists = self._placer.place_at(sorted(features))
        if lists is None:
            raise ValueError(
                "--categorical does not fit the model, whose splits show that one of those "
                "columns held plain numbers, or more categories than its list has"
            )
        return lists

    def _adopt(self, lists: Lists) -> None:
        self._placer = None
        for index in self._open_to_lists:
            self._categories.pop(index, None)
        self._categories |= {f: CategoryReader(known, self._labels) for f, known in lists.items()}

    def _category_column(self, cells: Any, index: int, block: Block) -> Any:
        reader, rule = self._categories[index], self._schema.unseen_category
        found = reader.read(cells)
        if index not in self._inputs.used:
            for place in np.flatnonzero(found.is_bad | found.is_unseen):
                found.values[place] = None
            return found.column()
        refused = found.is_bad | found.is_unseen if rule == "refuse" else found.is_bad
        if len(rows := found.rows_with(refused)):
            fault = f"{quoted(cells[rows[0]])} is none of the categories of training, "
            advice = "" if found.is_bad.any() else " (see --unseen-categories)"
            raise self._error(block, rows[0], index, fault + listed(reader.known) + advice)
        meaning = ", which count as missing values" if rule == "missing" else ""
        what = f"categories unseen in training{meaning}"
        self._note(what, found.rows_with(found.is_unseen), cells, index, block)
        return found.column()

    def _text_column(self, cells: Any, index: int, block: Block) -> Any:
        """Return the cells as they are. Where none may be missing, even "NA" is a category."""
        if not pa.types.is_string(cells.type):
            return cells
        reader = self._labels if self._inputs.features[index].nullable else self._named_missing
        # pyarrow 17 garbles a slice here, so it is copied first.
        cells = pc.if_else(reader.tidy(cells).is_null(), None, pa.concat_arrays([cells]))
        if index in self._spellings:
            cells = self._spellings[index].respell(cells)
        trimmed = pc.utf8_trim_whitespace(cells)
        odd = where(pc.or_(pc.equal(trimmed, ""), pc.not_equal(trimmed, cells)))
        self._note("empty or padded text, which is matched as it is", odd, cells, index, block)
        return cells

    def _number_columns(self, cells: dict[int, Any], block: Block) -> dict[int, NDArray[Any]]:
        texts = [index for index, own in cells.items() if pa.types.is_string(own.type)]
        columns, n_rows = {}, len(block.row_numbers)
        if texts:
            # Together, since a cell in one column can show the decimal mark of another.
            try:
                values = self._numbers.read(pa.concat_arrays([cells[index] for index in texts]))
            except BadCell as fault:
                place, row = divmod(fault.index, n_rows)
                cause = self._cause(fault, texts[place], cells[texts[place]][row])
                raise self._error(block, row, texts[place], cause) from None
            columns = dict(zip(texts, values.reshape(len(texts), n_rows).copy(), strict=True))
        for index, own in cells.items():
            if index not in columns:
                # A pipeline computes in float32 on such a column.
                kind = own.type if own.type == pa.float32() else pa.float64()
                columns[index] = own.cast(kind, safe=False).to_numpy(False, writable=True)
            self._numbers.blank_missing(columns[index])
            self._refuse_what_the_model_would(columns[index], index, block)
        return columns

    def _cause(self, fault: BadCell, index: int, cell: Any) -> str:
        forest = self._forest
        if forest is None or index not in forest.column_features[forest.first_categorical :]:
            return str(fault)
        return (
            f"{quoted(cell)} is not a code; the model does not record the categories of this "
            "column, so give the numbers that stood for them in training"
        )

    def _refuse_what_the_model_would(self, values: NDArray[Any], index: int, block: Block) -> None:
        rules, faults = self._schema.values, {}
        if not rules.allow_nan:
            faults["the value is missing"] = np.isnan(values)
        if not rules.allow_infinity:
            is_infinite = np.isinf(to_floats(values, rules.dtype))
            faults[f"the value is infinite as a {rules.dtype}"] = is_infinite
        for fault, is_bad in faults.items():
            if is_bad.any():
                fault += ", which this model does not accept"
                raise self._error(block, is_bad.argmax(), index, fault)

    def _note(self, what: str, rows: NDArray[Any], cells: Any, index: int, block: Block) -> None:
        if len(rows):
            first = f"{quoted(cells[rows[0]])} in {block.place(rows[0])}"
            self._notes.add(f"column {quoted(self._names[index])} has {what}", len(rows), first)

    def _error(self, block: Block, row: Any, index: int, fault: str) -> ValueError:
        return ValueError(f"{block.place(row)}, column {quoted(self._names[index])}: {fault}")


def _plain(cells: Any) -> Any:
    """Return the cells in one of the few types that the rest handles, if there is such a one."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    own, types = cells.type, pa.types
    if types.is_null(own):
        return cells.cast(pa.float64())
    if types.is_float16(own):
        return cells.cast(pa.float32())
    if types.is_decimal(own):
        # Arrow's direct cast does not always give the nearest float.
        return cells.cast(pa.string()).cast(pa.float64())
    if types.is_large_string(own) or types.is_string_view(own):
        return cells.cast(pa.string())
    return cells


def _is_number_or_text(kind: Any) -> bool:
    types = pa.types
    return any(
        test(kind)
        for test in (types.is_string, types.is_floating, types.is_integer, types.is_boolean)
    )
