# Gathers the columns of a frame of pandas, polars or Arrow, and reads short frames in one call.

cdef Py_ssize_t SHORT = 16
SHORT_ROWS = SHORT
"""Up to this many rows, getting at the columns of a frame costs more than reading them."""


@cython.auto_pickle(False)
cdef class Gatherer:
    """Gathers what exports Arrow data. `may_block` is as for `ArrowData`."""

    cdef bint may_block

    def __init__(self, bint may_block=False):
        self.may_block = may_block

    cpdef Columns gather(self, X):
        """Return the columns of `X`, or None if it is no table."""
        return self.from_arrow(X)

    cdef Columns from_arrow(self, X):
        cdef ArrowData data = X if type(X) is ArrowData else export(X, self.may_block)
        if strcmp(data.schema.format, "+s") != 0:
            return None
        cdef Columns columns = Columns.__new__(Columns)
        columns.add_arrow_table(data)
        columns.get_names, columns.names_key = data.names, data.packed_names()
        return columns


@cython.auto_pickle(False)
cdef class TableGatherer(Gatherer):
    """A pyarrow table makes a Python object of each column to export itself. A batch does not."""

    cpdef Columns gather(self, X):
        batches = X.to_batches() if len(X) <= SHORT else ()
        return self.from_arrow(batches[0] if len(batches) == 1 else X)


@cython.auto_pickle(False)
cdef class PolarsGatherer(Gatherer):
    """Takes the cells of a short frame as objects, which is much faster than exporting them."""

    cpdef Columns gather(self, X):
        cdef Columns columns = polars_cells(X)
        return self.from_arrow(X) if columns is None else columns


@cython.auto_pickle(False)
cdef class PandasGatherer(Gatherer):
    """Gives a `names_key` only if the model `has_names`."""

    cdef bint has_names

    def __init__(self, bint has_names):
        self.has_names = has_names

    cpdef Columns gather(self, X):
        cdef Columns columns = pandas_columns(X)
        labels = X.columns
        columns.get_names = labels.tolist
        columns.names_key = labels_key(labels) if self.has_names else None
        return columns


@cython.final
@cython.auto_pickle(False)
cdef class ShortFrames:
    """Reads a short frame as an earlier one of the same type, names and dtypes was read."""

    # Not typed as `dict`, whose `get` borrows a value that another thread may replace.
    cdef object gatherers, layouts

    def __cinit__(self):
        self.gatherers, self.layouts = {}, {}

    def remember(self, kind, Gatherer gatherer not None, names_key, types, layout):
        """`layout` is the arguments `columns` and `coders` of `Columns.read`, and what follows."""
        if len(self.layouts) >= 32:
            self.gatherers.clear()
            self.layouts.clear()
        self.gatherers[kind], self.layouts[kind, names_key, types] = gatherer, layout

    def try_read(self, X):
        """Return the features of `X`, or None for any other or faulty `X`."""
        cdef Gatherer gatherer = self.gatherers.get(type(X))
        cdef Columns columns
        if gatherer is None or not 0 < len(X) <= SHORT:
            return None
        try:
            columns = gatherer.gather(X)
            if columns is None or columns.has_slices:
                return None
            layout = self.layouts.get((type(X), columns.names_key, columns.packed_types()))
            if layout is None:
                return None
            places, coders, steps = <tuple>layout
            matrix = columns.read(places, coders, 0, columns.n_rows)
            return matrix if steps is None else steps(matrix)
        except (TypeError, ValueError):
            return None
