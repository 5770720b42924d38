// Sparse rows, at a cost that follows their stored entries.
//
// In each tree, a row that stores nothing takes one path. An index lists, for each column, the
// splits at which some keys turn away from the side that an absent entry takes. A row's entries run
// through those lists and leave a word of state for each tree.
//
// - Small trees have all their splits listed, and a bit for each leaf, those on the absent side
//   first. A turn clears the bits of that side, and the lowest bit left is the leaf.
// - Larger trees have only the splits on the empty row's path listed. The earliest turn is kept,
//   and the walk goes on from there, over a row of keys that is blank but for the stored entries.
#include "walk.hpp"

namespace fastforest {
namespace {

constexpr int kPieceEntries = 256;
constexpr int kShortList = 8;
constexpr int kGroupEntries = 4096;
constexpr int kMostGroupRows = 32;
constexpr size_t kMostKeyBytes = 1 << 19;

struct SparseTables {
  const uint32_t* columns;  // of each feature up to `last_feature`; n_columns if it has none
  ptrdiff_t last_feature;
  const uint32_t* turn_starts;  // of each column
  const void* turns;
  const uint64_t* first_states;
  ptrdiff_t n_trees;
  const uint8_t* bit_leaves;  // kStateBits for each tree; null if the trees are walked
  const void* blank_keys;
};

// A key turns if `key - low < span`, which wraps so as to take in the key of a missing value.
template <class Key>
struct Turn {
  uint64_t state;
  Key low, span, tree, padding;
};

template <class Key>
struct Entry {
  uint32_t column;
  Key key;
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

// Reads rows into lists with one entry for each used column that they store.
template <class Key>
struct EntryReader {
  using Real = typename KeyFormat<Key>::Real;
  const Block& block;
  Entry<Key>* entries;
  uint32_t* stamps;  // for each column, how many entries had been listed with its last one
  uint32_t n_listed = 0;

  EntryReader(Arena& arena, const Block& block)
      : block(block),
        entries(arena.take<Entry<Key>>(block.model->n_columns + kGroupEntries)),
        stamps(arena.take<uint32_t>(block.model->n_columns)) {
    if (stamps) memset(stamps, 0, block.model->n_columns * sizeof(uint32_t));
  }

  // Leaves the bits of each value in the place of its key.
  template <class Cell, class Rounded>
  FF_INLINE size_t list(int64_t row, Entry<Key>* listed) {
    const Table& table = *block.table;
    const SparseTables& tables = tables_of<SparseTables>(block);
    const uint32_t unused = block.model->n_columns, last = uint32_t(tables.last_feature);
    const uint32_t before = n_listed;
    uint32_t count = 0;
    for (int64_t at = table.bounds[row]; at < table.bounds[row + 1]; at += kPieceEntries) {
      const size_t length = smaller<int64_t>(kPieceEntries, table.bounds[row + 1] - at);
      const int32_t* features = table.features + at;
      uint32_t columns[kPieceEntries], places[kPieceEntries];
      size_t kept = 0;
      FF_UNROLL_BY(2)
      for (size_t i = 0; i < length; ++i) {
        const uint32_t column = tables.columns[smaller(uint32_t(features[i]), last)];
        columns[kept] = column, places[kept] = uint32_t(i);
        kept = add_both_less(kept, 0, column, unused);
      }
      const Cell* values = reinterpret_cast<const Cell*>(table.first.data) + at;
      for (size_t i = 0; i < kept; ++i) {
        Rounded value = Rounded(values[places[i]]);
        uint32_t& stamp = stamps[columns[i]];
        if (stamp <= before) {
          listed[count] = {columns[i], bits_of<Key>(value)};
          stamp = before + ++count;
          continue;
        }
        Key& earlier = listed[stamp - before - 1].key;
        if (table.adds_duplicates) value += Rounded(read_as<Real>(&earlier));
        earlier = bits_of<Key>(value);
      }
    }
    n_listed += count;
    return count;
  }

  // Returns how many entries the row has.
  size_t read(const KeyMaker<Key> maker, int64_t row, Entry<Key>* listed) {
    const Model& model = *block.model;
    const size_t count = !block.table->first.is_double ? list<float, float>(row, listed)
                         : model.float32_inputs        ? list<double, float>(row, listed)
                                                       : list<double, Real>(row, listed);
    const uint32_t first_special = model.first_zero_missing;
    for (Entry<Key>* entry = listed; entry < listed + count; ++entry)
      entry->key = entry->column < first_special ? maker(entry->key) : special_key(maker, *entry);
    return count;
  }

  FF_NOINLINE Key special_key(const KeyMaker<Key> maker, Entry<Key> entry) const {
    Key key = maker(entry.key);
    if (entry.column < uint32_t(block.model->first_categorical))
      return key == kZeroKey<Key> ? 0 : key;
    // With no stride, every position of this table is the one value.
    Table cell = *block.table;
    cell.first = {reinterpret_cast<const char*>(&entry.key), 0, sizeof(Key) == 8};
    load_keys<Key>(*block.model, cell, {0, 1, int(entry.column), 1, &key, 1, 1});
    return key;
  }
};

template <bool KeepsEarliest, class Key>
FF_NOINLINE void take_turns(const SparseTables tables, const Entry<Key>* entries, size_t count,
                            uint64_t* __restrict states) {
  memcpy(states, tables.first_states, tables.n_trees * sizeof(uint64_t));
  const auto take = [=](uint32_t index, Key key) {
    const Turn<Key>& turn = static_cast<const Turn<Key>*>(tables.turns)[index];
    const uint64_t state = turn.state | (uint64_t(Key(key - turn.low) < turn.span) - 1);
    uint64_t& kept = states[turn.tree];
    kept = KeepsEarliest ? smaller(kept, state) : kept & state;
  };
  // Short lists are joined into one, since the end of each would be a mispredicted branch.
  for (size_t at = 0; at < count; at += kPieceEntries) {
    uint32_t indexes[kPieceEntries * kShortList], long_ones[kPieceEntries];
    Key keys[kPieceEntries * kShortList];
    size_t n_joined = 0, n_long = 0;
    for (size_t i = at; i < smaller(count, at + kPieceEntries); ++i) {
      const Entry<Key> entry = entries[i];
      const uint32_t first = tables.turn_starts[entry.column];
      const uint32_t length = tables.turn_starts[entry.column + 1] - first;
      const uint32_t is_long = opaque(uint32_t(length > kShortList));
      for (uint32_t k = 0; k < kShortList; ++k)
        indexes[n_joined + k] = first + k, keys[n_joined + k] = entry.key;
      long_ones[n_long] = uint32_t(i);
      n_joined += length & (is_long - 1), n_long += is_long;
    }
    for (size_t i = 0; i < n_joined; ++i) take(indexes[i], keys[i]);
    for (size_t i = 0; i < n_long; ++i) {
      const Entry<Key> entry = entries[long_ones[i]];
      const uint32_t stop = tables.turn_starts[entry.column + 1];
      for (uint32_t index = tables.turn_starts[entry.column]; index < stop; ++index)
        take(index, entry.key);
    }
  }
}

template <class Key>
struct SmallTrees {
  const Block& block;
  const SparseTables& tables = tables_of<SparseTables>(block);
  EntryReader<Key> reader;
  uint64_t* states;
  uint8_t* leaves;

  SmallTrees(Arena& arena, const Block& block)
      : block(block),
        reader(arena, block),
        states(arena.take<uint64_t>(tables.n_trees)),
        leaves(arena.take<uint8_t>(tables.n_trees * kMostGroupRows + 64)) {}

  void run() {
    const KeyMaker<Key> maker(*block.model);
    const ptrdiff_t first = block.first_tree, n_trees = block.stop_tree - first;
    for (int row = 0; row < block.n_rows; row += kMostGroupRows) {
      const int n_rows = smaller(kMostGroupRows, block.n_rows - row);
      for (int r = 0; r < n_rows; ++r) {
        const size_t count = reader.read(maker, block.first_row + row + r, reader.entries);
        take_turns<false>(tables, reader.entries, count, states);
        const uint8_t* bit_leaves = tables.bit_leaves + first * kStateBits;
        const uint64_t* state = states + first;
        uint8_t* leaf = leaves + r;
        FF_UNROLL_BY(4)
        for (ptrdiff_t t = 0; t < n_trees; ++t)
          leaf[t * kMostGroupRows] = bit_leaves[t * kStateBits + lowest_bit(state[t])];
      }
      collect<uint8_t>(block, {int(first), int(n_trees), row, n_rows, leaves, kMostGroupRows, 1});
    }
  }
};

template <class Key>
struct LargeTrees {
  const Block& block;
  const SparseTables& tables = tables_of<SparseTables>(block);
  const size_t row_step = WalkScratch<Key>::widest_row(*block.model);
  const int group_rows = rows_in_group();
  EntryReader<Key> reader;
  WalkScratch<Key> walk;
  uint64_t* states;

  LargeTrees(Arena& arena, const Block& block)
      : block(block),
        reader(arena, block),
        walk(arena, *block.model, group_rows),
        states(arena.take<uint64_t>(tables.n_trees * group_rows)) {}

  // Enough to fill the lanes, if their keys fit the cache.
  int rows_in_group() const {
    const int for_lanes = int(kWalkLanes / larger<ptrdiff_t>(tables.n_trees, 1));
    const int for_cache = int(kMostKeyBytes / (row_step * sizeof(Key)));
    return larger(1, smaller(smaller(for_lanes, for_cache), smaller(kMostGroupRows, block.n_rows)));
  }

  // Writes a key for each entry of the group, in the run that starts at `slot`.
  template <class KeyOf>
  FF_INLINE void set_keys(Entry<Key>* const* starts, int n_rows, size_t slot, KeyOf key_of) {
    Key* keys = walk.keys + slot;
    for (int r = 0; r < n_rows; ++r, keys += row_step)
      for (const Entry<Key>* entry = starts[r]; entry < starts[r + 1]; ++entry)
        keys[entry->column] = key_of(*entry);
  }

  void walk_group(const Walker<Key>& walker, int row, int n_rows) {
    const int trees_at_once = kWalkLanes / n_rows;
    for (int tree = block.first_tree; tree < block.stop_tree; tree += trees_at_once) {
      const int n_trees = smaller(trees_at_once, block.stop_tree - tree);
      for (int r = 0; r < n_rows; ++r) {
        for (int t = 0; t < n_trees; ++t) {
          walk.lanes.nodes[r * n_trees + t] = uint32_t(states[r * tables.n_trees + tree + t]);
          walk.lanes.first_keys[r * n_trees + t] = uint32_t(r * walker.row_step);
        }
      }
      walk_lanes(walker, walk.lanes, n_trees * n_rows, 0);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, walk.lanes.leaves, 1, n_trees});
    }
  }

  void run() {
    const Model& model = *block.model;
    const KeyMaker<Key> maker(model);
    const size_t second = size_t(1) << model.column_bits;
    const Key* blank = static_cast<const Key*>(tables.blank_keys);
    for (int r = 0; r < group_rows; ++r)
      memcpy(walk.keys + r * row_step, blank, row_step * sizeof(Key));
    const bool blank_has_missing = !blank[0] || model.first_zero_missing < model.first_categorical;
    Entry<Key>* starts[kMostGroupRows + 1] = {reader.entries};
    for (int row = 0, r; row < block.n_rows; row += r) {
      const int most_rows = smaller(group_rows, block.n_rows - row);
      for (r = 0; r < most_rows && starts[r] <= starts[0] + kGroupEntries; ++r) {
        const size_t count = reader.read(maker, block.first_row + row + r, starts[r]);
        starts[r + 1] = starts[r] + count;
        take_turns<true>(tables, starts[r], count, states + r * tables.n_trees);
      }
      bool has_missing = blank_has_missing;
      set_keys(starts, r, 0,
               [&](Entry<Key> entry) { return has_missing |= !entry.key, entry.key; });
      if (has_missing)
        set_keys(starts, r, second, [](Entry<Key> entry) { return entry.key - !entry.key; });
      Walker<Key> walker = walker_of(block, r, walk.keys, has_missing);
      walker.row_step = row_step;
      walk_group(walker, row, r);
      for (size_t slot = 0; slot <= second * has_missing; slot += second)
        set_keys(starts, r, slot, [=](Entry<Key> entry) { return blank[slot + entry.column]; });
    }
  }
};

template <class Key>
struct Sparse {
  static void scratch(Arena& arena, const Block& block) {
    if (tables_of<SparseTables>(block).bit_leaves)
      SmallTrees<Key>{arena, block};
    else
      LargeTrees<Key>{arena, block};
  }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    if (tables_of<SparseTables>(block).bit_leaves) return SmallTrees<Key>(arena, block).run();
    LargeTrees<Key>(arena, block).run();
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sparse, SparseTables, Sparse)
