// Reads sparse rows: a column and a key for each stored entry that some split tests.
#pragma once

#include "shared/keys.hpp"

namespace fastforest {
namespace {

constexpr int kPieceEntries = 256, kWordEntries = 8 * sizeof(size_t);
constexpr int kEntriesAhead = 512;

struct EntryTables {
  const uint32_t* columns;  // of each feature up to `last_feature`; n_columns if it has none
  ptrdiff_t last_feature;
};

// The entries of some rows: one for each used column that a row stores.
template <class Key>
struct Entries {
  uint32_t* columns;
  Key* keys;
};

FF_INLINE int lowest_bit(uint64_t word) {
#if defined(__GNUC__)
  return __builtin_ctzll(word);
#else
  int bit = 0;
  while (!(word >> bit & 1)) ++bit;
  return bit;
#endif
}

template <class Key>
struct EntryReader {
  using Real = typename KeyFormat<Key>::Real;
  const Block& block;
  const EntryTables tables;
  const size_t capacity;
  Entries<Key> entries;
  uint32_t* stamps;  // for each column, how many entries had been listed with its last one
  uint32_t n_listed = 0;

  // A row may be listed after `most_kept` entries of earlier rows.
  EntryReader(Arena& arena, const Block& block, const EntryTables& tables, size_t most_kept)
      : block(block),
        tables(tables),
        capacity(block.model->n_columns + most_kept + kPieceEntries + 1),
        entries{arena.take<uint32_t>(capacity), arena.take<Key>(capacity)},
        stamps(arena.take<uint32_t>(block.model->n_columns)) {
    if (stamps) memset(stamps, 0, block.model->n_columns * sizeof(uint32_t));
  }

  // Lists a row from place `first` on, with its values' bits for keys. Returns where it stops.
  template <class Cell, class Rounded>
  FF_NOINLINE size_t list(int64_t row, size_t first) {
    const Table& table = *block.table;
    const uint32_t *column_of = tables.columns, unused = block.model->n_columns;
    const uint32_t last = uint32_t(tables.last_feature);
    const int32_t* features = table.features + table.bounds[row];
    const Cell* values = reinterpret_cast<const Cell*>(table.first.data) + table.bounds[row];
    const size_t length = table.bounds[row + 1] - table.bounds[row];
    const int64_t last_entry = table.bounds[block.first_row + block.n_rows];
    const Entries<Key> out = entries;
    for (size_t ahead = 0; ahead < smaller<size_t>(length, kPieceEntries); ahead += 16) {
      const size_t entry = smaller<size_t>(ahead + kEntriesAhead, last_entry - table.bounds[row]);
      FF_PREFETCH(features + entry), FF_PREFETCH(values + entry);
      if (sizeof(Cell) == 8) FF_PREFETCH(values + entry + 8);
    }
    uint32_t may_repeat = length > kPieceEntries;
    for (size_t i = 1; i < smaller<size_t>(length, kPieceEntries); ++i)
      may_repeat |= features[i - 1] >= features[i];
    size_t stop = first;
    for (size_t at = 0; at < length; at += kPieceEntries) {
      const size_t piece = stop, end = smaller(length, at + kPieceEntries);
      // Used entries are marked first: a store whose address waits for a look-up holds up loads.
      for (size_t low = at; low < end; low += kWordEntries) {
        uint32_t columns[kWordEntries];
        size_t used = 0;
        FF_UNROLL_BY(4)
        for (ptrdiff_t i = smaller<size_t>(end - low, kWordEntries) - 1; i >= 0; --i) {
          const uint32_t feature = opaque(smaller(opaque(uint32_t(features[low + i])), last));
          const uint32_t column = columns[i] = opaque(column_of[feature]);
          used = double_and_add_less(used, column, unused);
        }
        for (; used; used &= used - 1, ++stop) {
          const size_t i = lowest_bit(used);
          out.columns[stop] = columns[i], out.keys[stop] = bits_of<Key>(Rounded(values[low + i]));
        }
      }
      if (may_repeat) stop = join_repeats<Rounded>(first, piece, stop);
    }
    n_listed += uint32_t(stop - first);
    return stop;
  }

  // Leaves one entry for each column in a row's last piece, and returns where the row then stops.
  template <class Rounded>
  size_t join_repeats(size_t first, size_t piece, size_t stop) {
    const Entries<Key> out = entries;
    const uint32_t before = n_listed;
    uint32_t* const marks = stamps;
    size_t kept = piece;
    for (size_t i = piece; i < stop; ++i) {
      const uint32_t column = out.columns[i];
      const Key bits = out.keys[i];
      if (marks[column] <= before) {
        out.columns[kept] = column, out.keys[kept] = bits;
        marks[column] = before + uint32_t(++kept - first);
        continue;
      }
      Key& earlier = out.keys[first + (marks[column] - before - 1)];
      const Rounded sum = Rounded(read_as<Real>(&earlier)) + Rounded(read_as<Real>(&bits));
      earlier = block.table->adds_duplicates ? bits_of<Key>(sum) : bits;
    }
    return kept;
  }

  // Lists a row with its keys.
  size_t read(const KeyMaker<Key> maker, int64_t row, size_t first) {
    const Model& model = *block.model;
    const size_t stop = !block.table->first.is_double ? list<float, float>(row, first)
                        : model.float32_inputs        ? list<double, float>(row, first)
                                                      : list<double, Real>(row, first);
    Key* keys = entries.keys;
    if (model.first_zero_missing == model.n_columns)
      for (size_t i = first; i < stop; ++i) keys[i] = maker(keys[i]);
    else
      for (size_t i = first; i < stop; ++i) keys[i] = key_in(entries.columns[i], maker, keys[i]);
    return stop;
  }

  Key key_in(int column, const KeyMaker<Key> maker, const Key bits) const {
    Key key = maker(bits);
    if (column < block.model->first_categorical)
      return (key == kZeroKey<Key>)&(column >= block.model->first_zero_missing) ? 0 : key;
    // With no stride, every position of this table is the one value.
    Table cell = *block.table;
    cell.first = {reinterpret_cast<const char*>(&bits), 0, sizeof(Key) == 8};
    load_keys<Key>(*block.model, cell, {0, 1, column, 1, &key, 1, 1});
    return key;
  }
};

}  // namespace
}  // namespace fastforest
