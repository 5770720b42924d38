#include "lookups.hpp"

namespace fastforest {
namespace {

FF_INLINE int32_t input_of(TermKind kind, double value, double operand) {
  if (kind == kHash) return fabs(value + 0.5) < 0x1p31 ? int32_t(value) : 0;
  if (kind == kEqual) return value == operand;
  return (float(value) > operand) | ((kind == kAboveOrMissing) & (value != value));
}

void read_inputs(const Block& block, const LookupTables& tables, int32_t* __restrict inputs) {
  const int32_t* positions = block.table->positions + block.model->n_columns;
  const int64_t first_row = block.first_row, n_rows = block.n_rows;
  for (ptrdiff_t input = 0; input < tables.n_inputs; ++input, inputs += n_rows) {
    const ColumnView view = view_at(*block.table, positions[input]);
    const TermKind kind = tables.input_kinds[input];
    const double operand = tables.input_operands[input];
    for (int64_t row = 0; row < n_rows; ++row)
      inputs[row] = input_of(kind, value_at(view, first_row + row), operand);
  }
}

// The number of the line of `key`, whose search starts at `at`. The last key stops every search.
FF_INLINE size_t find_line(const uint64_t* keys, size_t last, size_t at, uint64_t key) {
  at += keys[at] < key;
  while (keys[at] < key) ++at;
  return last + ((at - last) & -size_t(keys[at] == key));
}

void look_up_row(const LookupTables tables, const int32_t* inputs, uint8_t* __restrict bytes) {
  for (const Lookup* one = tables.entries; one < tables.entries + tables.n_lookups; ++one) {
    uint64_t key = 0;
    for (int64_t term = one->first_term; term < one->first_term + one->n_terms; ++term)
      key += opaque(uint64_t(inputs[tables.term_inputs[term]]) * tables.term_weights[term]);
    const size_t at = find_line(tables.keys + one->first_key, one->n_keys - 1,
                                tables.buckets[one->first_bucket + (key >> one->shift)], key);
    const uint8_t* line = tables.lines + one->first_byte + at * round_up(one->n_columns, 4);
    for (int64_t column = 0; column < one->n_columns; column += 4)
      write_as(bytes + one->first_column + column, opaque(read_as<uint32_t>(line + column)));
  }
}

// Each loop is short and has no branch, so that many rows wait for memory at once.
void look_up_rows(const LookupTables tables, const Lookup one, const LookupScratch scratch,
                  ptrdiff_t n_rows, uint8_t* bytes, ptrdiff_t step) {
  uint64_t* __restrict wanted = scratch.keys;
  uint32_t* __restrict places = scratch.places;
  memset(wanted, 0, n_rows * sizeof *wanted);
  for (int64_t term = one.first_term; term < one.first_term + one.n_terms; ++term) {
    const int32_t* inputs = scratch.inputs + tables.term_inputs[term] * n_rows;
    const uint64_t weight = tables.term_weights[term];
    for (ptrdiff_t row = 0; row < n_rows; ++row) wanted[row] += uint64_t(inputs[row]) * weight;
  }
  const uint32_t* buckets = tables.buckets + one.first_bucket;
  const uint64_t* keys = tables.keys + one.first_key;
  for (ptrdiff_t row = 0; row < n_rows; ++row)
    write_scalar(places + row, buckets[wanted[row] >> one.shift]);
  const int64_t width = round_up(one.n_columns, 4);
  for (ptrdiff_t row = 0; row < n_rows; ++row)
    places[row] = uint32_t(find_line(keys, one.n_keys - 1, places[row], wanted[row]) * width);

  uint8_t* __restrict words = reinterpret_cast<uint8_t*>(scratch.keys);
  for (int64_t column = 0; column < width; column += 4) {
    const uint8_t* lines = tables.lines + one.first_byte + column;
    for (ptrdiff_t row = 0; row < n_rows; ++row)
      write_as(words + 4 * row, opaque(read_as<uint32_t>(lines + places[row])));
    uint8_t* __restrict out = bytes + (one.first_column + column) * step;
    for (ptrdiff_t row = 0; row < n_rows; ++row) {
      FF_UNROLL
      for (int k = 0; k < 4; ++k) out[k * step + row] = words[4 * row + k];
    }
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
                                     derived_room(*block.model))),
        lookups(take_lookup_scratch(arena, block)),
        bytes(arena.take<uint8_t>(derived_room(*block.model) * block.n_rows)),
        numbers(arena.take<float>(derived_room(*block.model) * block.n_rows)) {}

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
  read_inputs(block, tables, scratch.inputs);
  if (step == 1) return look_up_row(tables, scratch.inputs, bytes);
  for (ptrdiff_t i = 0; i < tables.n_lookups; ++i)
    look_up_rows(tables, tables.entries[i], scratch, block.n_rows, bytes, step);
}

}  // namespace FF_ISA
}  // namespace fastforest

FF_ENTER(derive, 0, scratch_of<Derive>, run_of<Derive>)
