#include "lookups.hpp"

namespace fastforest {
namespace {

// The loops below take a number of rows, or this, with which they become straight code.
struct OneRow {
  constexpr operator ptrdiff_t() const { return 1; }
};

// Finds the place of each of the scratch's keys in a list. The last key stops every search.
template <class Count>
FF_INLINE void find_keys(const LookupTables& tables, const KeyList list,
                         const LookupScratch& scratch, Count n_rows) {
  const uint32_t* buckets = tables.buckets + list.first_bucket;
  const uint64_t *keys = tables.keys + list.first_key, *wanted = scratch.keys;
  uint32_t* __restrict places = scratch.places;
  for (ptrdiff_t row = 0; row < n_rows; ++row) {
    const uint64_t key = wanted[row];
    size_t at = buckets[key >> list.shift];
    // One step without a branch is nearly always enough.
    at += opaque(size_t(keys[at] < key));
    while (keys[at] < key) ++at;
    places[row] = uint32_t(list.last + ((at - list.last) & opaque(0 - size_t(keys[at] == key))));
  }
}

template <class Count>
FF_NOINLINE void read_inputs(const Block& block, const LookupTables tables,
                             const LookupScratch scratch, Count n_rows) {
  const int32_t* positions = block.table->positions + block.model->n_columns;
  double* __restrict values = scratch.values;
  for (ptrdiff_t input = 0; input < tables.n_inputs; ++input) {
    if (input == 0 || positions[input] != positions[input - 1]) {
      const ColumnView view = view_at(*block.table, positions[input]);
      for (ptrdiff_t row = 0; row < n_rows; ++row)
        values[row] = value_at(view, block.first_row + row);
    }
    uint16_t* __restrict codes = scratch.codes + input * n_rows;
    const TermKind kind = tables.input_kinds[input];
    const double operand = tables.input_operands[input];
    if (kind == kHash) {
      int32_t* hashes = scratch.hashes + input * n_rows;
      for (ptrdiff_t row = 0; row < n_rows; ++row) {
        hashes[row] = fabs(values[row] + 0.5) < 0x1p31 ? int32_t(values[row]) : 0;
        scratch.keys[row] = uint64_t(hashes[row]) * uint64_t(tables.spread);
      }
      find_keys(tables, tables.key_lists[input], scratch, n_rows);
      for (ptrdiff_t row = 0; row < n_rows; ++row) codes[row] = uint16_t(scratch.places[row]);
    } else if (kind == kEqual) {
      for (ptrdiff_t row = 0; row < n_rows; ++row) codes[row] = values[row] == operand;
    } else {
      // A float32 is above the operand just if it is above the largest float32 that is not.
      const float nearest = float(operand);
      const float border = nearest > operand ? nextafterf(nearest, -INFINITY) : nearest;
      const bool takes_missing = kind == kAboveOrMissing;
      for (ptrdiff_t row = 0; row < n_rows; ++row) {
        const float value = float(values[row]);
        codes[row] = (value > border) | (takes_missing & (value != value));
      }
    }
  }
}

template <class Count>
FF_NOINLINE void run_searches(const LookupTables tables, const LookupScratch scratch, Count n_rows,
                              uint8_t* bytes, ptrdiff_t step) {
  for (ptrdiff_t index = 0; index < tables.n_searches; ++index) {
    const Search search = tables.searches[index];
    uint64_t* keys = scratch.keys;
    memset(keys, 0, n_rows * sizeof *keys);
    for (int64_t term = search.first_term; term < search.first_term + search.n_terms; ++term) {
      const int64_t input = tables.term_inputs[term];
      const auto add = [=, weight = tables.term_weights[term]](const auto* inputs) {
        for (ptrdiff_t row = 0; row < n_rows; ++row)
          keys[row] += opaque(uint64_t(inputs[input * n_rows + row])) * weight;
      };
      input < tables.n_hashes ? add(scratch.hashes) : add(scratch.codes);
    }
    find_keys(tables, tables.key_lists[tables.n_hashes + index], scratch, n_rows);
    const size_t width = round_up(search.n_columns, 4);
    for (int64_t column = 0; column < search.n_columns; ++column) {
      const uint8_t* lines = tables.lines + search.first_byte + column;
      uint8_t* __restrict out = bytes + (search.first_column + column) * step;
      for (ptrdiff_t row = 0; row < n_rows; ++row)
        write_scalar(out + row, lines[scratch.places[row] * width]);
    }
  }
}

#if FF_HAS_BYTE_SHUFFLE
// The same for a grid whose places fit a byte. Returns how many rows are done.
FF_INLINE ptrdiff_t shuffle_cells(const uint8_t* cells, int n_places, const uint8_t* places,
                                  ptrdiff_t n_rows, uint8_t* __restrict out) {
  ptrdiff_t row = 0;
  for (; row + kVectorBytes <= n_rows; row += kVectorBytes) {
    const Bytes index = load_bytes(places + row);
    Bytes found = {};
    for (int chunk = 0; 16 * chunk < n_places; ++chunk)
      found |= shuffle(repeat_16_bytes(cells + 16 * chunk), index_in_chunk(index, chunk));
    write_as(out + row, found);
  }
  return row;
}
#endif

FF_NOINLINE void run_grids(const LookupTables tables, const LookupScratch scratch, ptrdiff_t n_rows,
                           uint8_t* bytes, ptrdiff_t step) {
  const Axis* axis = tables.axes;
  const uint8_t* cells = tables.cells;
  uint16_t* __restrict places = scratch.short_places;
  for (const Grid* grid = tables.grids; grid < tables.grids + tables.n_grids; ++grid) {
    for (uint32_t i = 0; i < grid->n_axes; ++i, ++axis) {
      const uint16_t* __restrict codes = scratch.codes + axis->input * n_rows;
      const uint16_t stride = uint16_t(axis->stride), kept = i ? 0xffff : 0;
      for (ptrdiff_t row = 0; row < n_rows; ++row)
        places[row] = uint16_t((places[row] & kept) + uint32_t(codes[row]) * stride);
    }
    [[maybe_unused]] const bool is_small = FF_HAS_BYTE_SHUFFLE && grid->n_places <= 128;
    uint8_t* __restrict byte_places = reinterpret_cast<uint8_t*>(scratch.keys);
    if (is_small)
      for (ptrdiff_t row = 0; row < n_rows; ++row) byte_places[row] = uint8_t(places[row]);
    for (uint32_t column = 0; column < grid->n_columns; ++column, cells += grid->n_places) {
      uint8_t* out = bytes + (grid->first_column + column) * step;
      ptrdiff_t done = 0;
#if FF_HAS_BYTE_SHUFFLE
      if (is_small) done = shuffle_cells(cells, grid->n_places, byte_places, n_rows, out);
#endif
      pick_bytes(cells, places + done, n_rows - done, out + done);
    }
  }
}

FF_NOINLINE void run_grids(const LookupTables tables, const LookupScratch scratch, OneRow,
                           uint8_t* __restrict bytes, ptrdiff_t step) {
  const Axis* axis = tables.axes;
  const uint8_t* cells = tables.cells;
  for (const Grid* grid = tables.grids; grid < tables.grids + tables.n_grids; ++grid) {
    size_t place = 0;
    for (const Axis* stop = axis + grid->n_axes; axis < stop; ++axis)
      place = opaque(place + scratch.codes[axis->input] * axis->stride);
    for (uint32_t column = 0; column < grid->n_columns; ++column, cells += grid->n_places)
      write_scalar(bytes + (grid->first_column + column) * step, cells[place]);
  }
}

// For the kernels that read only numbers: a table with the derived columns after the caller's.
template <class>
struct Derive {
  Table* table;
  ColumnView* views;
  LookupScratch lookups;
  uint8_t* bytes;
  float* numbers;

  Derive(Arena& arena, const Block& block)
      : table(arena.take<Table>(1)),
        views(arena.take<ColumnView>(lookups_of(*block.model).n_features +
                                     derived_count(*block.model))),
        lookups(take_lookup_scratch(arena, block)),
        bytes(arena.take<uint8_t>(derived_count(*block.model) * block.n_rows)),
        numbers(arena.take<float>(derived_count(*block.model) * block.n_rows)) {}

  static void scratch(Arena& arena, const Block& block) { Derive(arena, block); }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    const Derive own(arena, block);
    const ptrdiff_t n_rows = block.n_rows, n_derived = lookups_of(*block.model).n_columns;
    look_up(block, own.lookups, own.bytes, n_rows);
    for (ptrdiff_t i = 0; i < n_derived * n_rows; ++i) own.numbers[i] = own.bytes[i];

    Table& table = *own.table = *block.table;
    for (int64_t i = 0; i < table.width; ++i) own.views[i] = view_at(*block.table, i);
    for (ptrdiff_t i = 0; i < n_derived; ++i) {
      // A view starts at the table's first row, not at the block's.
      const uintptr_t start = uintptr_t(own.numbers + i * n_rows) - block.first_row * sizeof(float);
      own.views[table.width++] = {reinterpret_cast<const char*>(start), sizeof(float), false};
    }
    table.views = own.views;
  }
};

}  // namespace

inline namespace FF_ISA {

void look_up(const Block& block, const LookupScratch& scratch, uint8_t* bytes, ptrdiff_t step) {
  const LookupTables& tables = lookups_of(*block.model);
  const auto run = [&](auto n_rows) {
    read_inputs(block, tables, scratch, n_rows);
    run_searches(tables, scratch, n_rows, bytes, step);
    run_grids(tables, scratch, n_rows, bytes, step);
  };
  block.n_rows == 1 ? run(OneRow{}) : run(ptrdiff_t(block.n_rows));
}

}  // namespace FF_ISA
}  // namespace fastforest

FF_ENTER(derive, 0, scratch_of<Derive>, run_of<Derive>)
