#include "keys.hpp"

#include "totals.hpp"

namespace fastforest {
namespace {

template <class Key, class Cell, class Rounded>
FF_INLINE Key read_cell(const char* cell) {
  return bits_of<Key>(Rounded(read_as<Cell>(cell)));
}

template <class Key, class Cell, class Rounded>
void copy_view(const ColumnView view, const KeyTile<Key> tile, Key* __restrict out) {
  const char* cell = view.data + tile.first_row * view.stride;
  if (view.stride == sizeof(Cell) && tile.row_step == 1) {
    for (int row = 0; row < tile.n_rows; ++row)
      out[row] = read_cell<Key, Cell, Rounded>(cell + row * sizeof(Cell));
    return;
  }
  const auto copy = [&](ptrdiff_t row_step) {
    FF_UNROLL_BY(8)
    for (ptrdiff_t row = 0; row < tile.n_rows; ++row, cell += view.stride)
      write_scalar(out + row * row_step, read_cell<Key, Cell, Rounded>(cell));
  };
  tile.row_step == 1 ? copy(1) : copy(tile.row_step);
}

template <class Key>
FF_INLINE void make_keys(const KeyMaker<Key> maker, Key* keys, int64_t count) {
  for (int64_t i = 0; i < count; ++i) keys[i] = maker(keys[i]);
}

// Makes the keys of a matrix that lies row by row, and keeps that order.
template <class Key, class Cell, class Rounded>
void read_rows(const Table& table, const KeyTile<Key>& tile, const KeyMaker<Key> maker) {
  const int32_t* positions = table.positions + tile.first_column;
  const ptrdiff_t n_columns = tile.n_columns;
  int32_t gaps = n_columns == 0;
  for (int32_t column = 0; column < n_columns; ++column)
    gaps |= positions[column] - column - positions[0];
  const ColumnView first = table.first;
  for (int row = 0; row < tile.n_rows; ++row) {
    const char* cells = first.data + (tile.first_row + row) * first.stride;
    Key* __restrict out = tile.keys + row * tile.row_step;
    const auto cell_at = [=](ptrdiff_t position) {
      return read_cell<Key, Cell, Rounded>(cells + position * ptrdiff_t(sizeof(Cell)));
    };
    if (gaps) {
      FF_UNROLL_BY(4)
      for (ptrdiff_t i = 0; i < n_columns; ++i) write_scalar(out + i, cell_at(positions[i]));
    } else {
      for (ptrdiff_t i = 0, origin = positions[0]; i < n_columns; ++i)
        out[i] = maker(cell_at(origin + i));
    }
  }
  for (int row = 0; gaps && row < tile.n_rows; ++row)
    make_keys(maker, tile.keys + row * tile.row_step, n_columns);
}

#if defined(__GNUC__)
// Four adjacent cells of a row, and where each one's column starts.
struct Quad {
  ptrdiff_t position;
  uint32_t* out[4];
};

// Turns four rows of each quad into four columns at a time. The wait for the rows hides the making
// of their keys.
template <class Cell>
FF_NOINLINE void transpose_quads(const char* cells, ptrdiff_t stride, int n_rows, const Quad* quads,
                                 int n_quads, const KeyMaker<uint32_t> maker) {
  using Floats = Values<float, 4>::Type;
  ptrdiff_t row = 0;
  const Quad* quad;
  const auto write = [&](int k, auto floats) {
    using Bits = typename Values<int32_t, sizeof floats / 4>::Type;
    write_as(quad->out[k] + row, maker.of_signed(Bits(floats)));
  };
#if FF_TRANSPOSED_ROWS
  for (; row + FF_TRANSPOSED_ROWS <= n_rows;
       row += FF_TRANSPOSED_ROWS, cells += FF_TRANSPOSED_ROWS * stride)
    for (quad = quads; quad < quads + n_quads; ++quad)
      transpose_rows<Cell>(cells + quad->position * ptrdiff_t(sizeof(Cell)), stride, write);
#endif
  for (; row < n_rows; row += 4, cells += 4 * stride) {
    for (quad = quads; quad < quads + n_quads; ++quad) {
      const char* corner = cells + quad->position * ptrdiff_t(sizeof(Cell));
      Floats rows[4];
      FF_UNROLL
      for (int i = 0; i < 4; ++i) {
        typename Values<Cell, 4>::Type four;
        memcpy(&four, corner + i * stride, sizeof four);
        rows[i] = __builtin_convertvector(four, Floats);
      }
      const Floats a = FF_SHUFFLE_4(rows[0], rows[1], 0, 4, 1, 5),
                   b = FF_SHUFFLE_4(rows[0], rows[1], 2, 6, 3, 7);
      const Floats c = FF_SHUFFLE_4(rows[2], rows[3], 0, 4, 1, 5),
                   d = FF_SHUFFLE_4(rows[2], rows[3], 2, 6, 3, 7);
      write(3, FF_SHUFFLE_4(b, d, 2, 3, 6, 7));
      write(2, FF_SHUFFLE_4(b, d, 0, 1, 4, 5));
      write(1, FF_SHUFFLE_4(a, c, 2, 3, 6, 7));
      write(0, FF_SHUFFLE_4(a, c, 0, 1, 4, 5));
    }
  }
}

// Makes columns of keys from a matrix that lies row by row, for a multiple of four rows up to
// kSweepRows. It must be four cells wide.
template <class Cell>
void transpose_cells(const Table& table, const KeyTile<uint32_t>& tile,
                     const KeyMaker<uint32_t> maker) {
  constexpr int kMostQuads = 32;
  uint32_t unread[kSweepRows];
  const int32_t* positions = table.positions + tile.first_column;
  for (int column = 0; column < tile.n_columns;) {
    Quad quads[kMostQuads];
    int n_quads = 0;
    while (column < tile.n_columns && n_quads < kMostQuads) {
      const ptrdiff_t position = smaller<ptrdiff_t>(positions[column], table.width - 4);
      Quad& quad = quads[n_quads++] = {position, {unread, unread, unread, unread}};
      for (int k = 0; k < 4 && column < tile.n_columns; ++k)
        if (positions[column] == position + k)
          quad.out[k] = tile.keys + column++ * tile.column_step;
    }
    transpose_quads<Cell>(table.first.data + tile.first_row * table.first.stride,
                          table.first.stride, tile.n_rows, quads, n_quads, maker);
  }
}
#endif

// Leaves the bits of each value in the place of its key.
template <class Key, class Rounded>
void copy_cells(const Table& table, const KeyTile<Key>& tile) {
  // Few enough rows that their cache lines outlive the pass over the columns.
  constexpr int kRowsAtOnce = 64;
  for (int row = 0; row < tile.n_rows; row += kRowsAtOnce) {
    KeyTile<Key> part = tile;
    part.first_row += row;
    part.n_rows = smaller(kRowsAtOnce, tile.n_rows - row);
    for (int column = 0; column < tile.n_columns; ++column) {
      const ColumnView view = view_at(table, table.positions[tile.first_column + column]);
      Key* out = tile.keys + row * tile.row_step + column * tile.column_step;
      view.is_double ? copy_view<Key, double, Rounded>(view, part, out)
                     : copy_view<Key, float, Rounded>(view, part, out);
    }
  }
}

template <class Key, class Rounded>
void read_cells(const Table& table, const KeyTile<Key>& whole, const KeyMaker<Key> maker) {
  if (lies_by_rows(table) && whole.column_step == 1)
    return table.first.is_double ? read_rows<Key, double, Rounded>(table, whole, maker)
                                 : read_rows<Key, float, Rounded>(table, whole, maker);
  KeyTile<Key> tile = whole;
#if defined(__GNUC__)
  if constexpr (sizeof(Key) == 4) {
    if (lies_by_rows(table) && tile.row_step == 1 && table.width >= 4) {
      const int n_rows = tile.n_rows = smaller(tile.n_rows, kSweepRows) / 4 * 4;
      table.first.is_double ? transpose_cells<double>(table, tile, maker)
                            : transpose_cells<float>(table, tile, maker);
      tile.first_row += n_rows, tile.keys += n_rows, tile.n_rows = whole.n_rows - n_rows;
      if (!tile.n_rows) return;
    }
  }
#endif
  copy_cells<Key, Rounded>(table, tile);
  if (tile.column_step == 1) {
    for (int row = 0; row < tile.n_rows; ++row)
      make_keys(maker, tile.keys + row * tile.row_step, tile.n_columns);
  } else {
    for (int column = 0; column < tile.n_columns; ++column)
      make_keys(maker, tile.keys + column * tile.column_step, tile.n_rows);
  }
}

template <class Key>
FF_INLINE Key category_code(Key key, Rounding rounding, const double* known, int64_t n_known) {
  if (key == 0) return 0;
  if (n_known == 0) return 1;
  double value = value_of(key);
  if (rounding != kNoRounding) value = rounding == kTrunc ? trunc(value) : floor(value);
  int64_t at = 0;
  for (int64_t left = n_known; left > 1; left -= left / 2)
    at += known[at + left / 2] <= value ? left / 2 : 0;
  return known[at] == value ? Key(2 + at) : 1;
}

// The same for the categories first, first + 1, ..., in a form that vectorises.
template <class Key>
FF_INLINE Key code_in_run(Key key, Rounding rounding, int32_t first, int32_t n_known) {
  const double value = smaller(larger(first - 2.0, value_of(key)), first + (n_known + 1.0));
  const double if_above = rounding == kFloor, if_fraction = rounding == kNoRounding ? HUGE_VAL : 0;
  const double whole = int32_t(value);
  const double at =
      whole - first - (whole > value ? if_above : 0) + (whole != value ? if_fraction : 0);
  const double code = ((at >= 0) & (at < n_known)) ? at + 2 : 1;
  return Key(int32_t(code)) & -Key(key != 0);
}

template <class Key, class Change>
FF_INLINE void change_column(Key* keys, const KeyTile<Key>& tile, Change change) {
  if (tile.row_step == 1) {
    for (int row = 0; row < tile.n_rows; ++row) keys[row] = change(keys[row]);
  } else {
    for (int row = 0; row < tile.n_rows; ++row)
      write_scalar(keys + row * tile.row_step, change(keys[row * tile.row_step]));
  }
}

template <class Key>
void apply_readings(const Model& model, const KeyTile<Key> tile) {
  const int stop = tile.first_column + tile.n_columns;
  for (int column = larger(tile.first_column, model.first_zero_missing); column < stop; ++column) {
    Key* keys = tile.keys + (column - tile.first_column) * tile.column_step;
    if (column < model.first_categorical) {
      change_column(keys, tile, [](Key key) { return key == kZeroKey<Key> ? 0 : key; });
      continue;
    }
    const int64_t* bounds = model.category_starts + (column - model.first_categorical);
    const double* known = model.category_values + bounds[0];
    const int64_t n_known = bounds[1] - bounds[0];
    const Rounding rounding = model.category_rounding;
    if (model.category_runs[column - model.first_categorical]) {
      const int32_t first = int32_t(known[0]);
      change_column(keys, tile,
                    [=](Key key) { return code_in_run(key, rounding, first, int32_t(n_known)); });
    } else {
      change_column(keys, tile,
                    [=](Key key) { return category_code(key, rounding, known, n_known); });
    }
  }
}

}  // namespace

inline namespace FF_ISA {

template <class Key>
void load_keys(const Model& model, const Table& table, const KeyTile<Key>& tile) {
  const KeyMaker<Key> maker(model);
  if (model.float32_inputs)
    read_cells<Key, float>(table, tile, maker);
  else
    read_cells<Key, typename KeyFormat<Key>::Real>(table, tile, maker);
  apply_readings(model, tile);
}

template void load_keys(const Model&, const Table&, const KeyTile<uint32_t>&);
template void load_keys(const Model&, const Table&, const KeyTile<uint64_t>&);

}  // namespace FF_ISA
}  // namespace fastforest
