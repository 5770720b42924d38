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
constexpr int kMostStepsPerRound = 10;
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
  const size_t capacity = block.model->n_columns + kGroupEntries + kPieceEntries + 1;
  Entries<Key> entries;
  uint32_t* stamps;  // for each column, how many entries had been listed with its last one
  uint32_t n_listed = 0;

  EntryReader(Arena& arena, const Block& block)
      : block(block),
        entries{arena.take<uint32_t>(capacity), arena.take<Key>(capacity)},
        stamps(arena.take<uint32_t>(block.model->n_columns)) {
    if (stamps) memset(stamps, 0, block.model->n_columns * sizeof(uint32_t));
  }

  // Lists a row from place `first` on, with its values' bits for keys. Returns where it stops.
  template <class Cell, class Rounded>
  FF_NOINLINE size_t list(int64_t row, size_t first) {
    const Table& table = *block.table;
    const SparseTables& tables = tables_of<SparseTables>(block);
    const uint32_t *column_of = tables.columns, unused = block.model->n_columns;
    const uint32_t last = uint32_t(tables.last_feature);
    const int32_t* features = table.features + table.bounds[row];
    const Cell* values = reinterpret_cast<const Cell*>(table.first.data) + table.bounds[row];
    const size_t length = table.bounds[row + 1] - table.bounds[row];
    const Entries<Key> out = entries;
    uint32_t may_repeat = length > kPieceEntries;
    for (size_t i = 1; i < smaller<size_t>(length, kPieceEntries); ++i)
      may_repeat |= features[i - 1] >= features[i];
    size_t stop = first;
    for (size_t at = 0; at < length; at += kPieceEntries) {
      const size_t piece = stop, end = smaller(length, at + kPieceEntries);
      // The look-ups come first and overlap, and only the used entries are then copied.
      for (size_t word = at; word < end; word += 64) {
        uint32_t columns[64];
        uint64_t used = 0;
        FF_UNROLL_BY(4)
        for (size_t i = smaller<size_t>(64, end - word); i--;) {
          const uint32_t column = column_of[smaller(uint32_t(features[word + i]), last)];
          columns[i] = column, used = used + used + opaque(uint64_t(column != unused));
        }
        for (; used; used &= used - 1, ++stop) {
          const size_t i = lowest_bit(used);
          out.columns[stop] = columns[i], out.keys[stop] = bits_of<Key>(Rounded(values[word + i]));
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

template <bool KeepsEarliest, class Key>
FF_NOINLINE void take_turns(const SparseTables tables, const Entries<Key> entries, size_t first,
                            size_t stop, uint64_t* __restrict states) {
  memcpy(states, tables.first_states, tables.n_trees * sizeof(uint64_t));
  const Turn<Key>* turns = static_cast<const Turn<Key>*>(tables.turns);
  // Turns are read four at a time, ahead of their stores.
  const auto take = [=](size_t count, auto index_at, auto key_at) {
    for (size_t at = 0; at < count; at += 4) {
      uint64_t left[4], *kept[4];
      FF_UNROLL
      for (size_t k = 0; k < 4; ++k) {
        // Taking the last turn again changes nothing.
        const size_t i = smaller(at + k, count - 1);
        const Turn<Key>& turn = turns[index_at(i)];
        left[k] = opaque(turn.state | (uint64_t(Key(key_at(i) - turn.low) < turn.span) - 1));
        kept[k] = opaque(states + turn.tree);
      }
      FF_UNROLL
      for (size_t k = 0; k < 4; ++k)
        *kept[k] = KeepsEarliest ? smaller(*kept[k], left[k]) : *kept[k] & left[k];
    }
  };
  // Short lists are joined into one, since the end of each would be a mispredicted branch.
  for (size_t at = first; at < stop; at += kPieceEntries) {
    using Indexes = Values<uint32_t, kShortList>::Type;
    using Keys = typename Values<Key, kShortList>::Type;
    static_assert(kShortList == 8);
    uint32_t indexes[kPieceEntries * kShortList], long_ones[kPieceEntries];
    Key keys[kPieceEntries * kShortList];
    size_t n_joined = 0, n_long = 0;
    const size_t end = smaller(stop, at + kPieceEntries);
    uint64_t lists[kPieceEntries];
    FF_UNROLL_BY(4)
    for (size_t i = at; i < end; ++i)
      write_scalar(lists + (i - at), read_as<uint64_t>(tables.turn_starts + entries.columns[i]));
    for (size_t i = at; i < end; ++i) {
      uint32_t bounds[2];
      memcpy(bounds, lists + (i - at), sizeof bounds);
      const uint32_t start = bounds[0], length = bounds[1] - start;
      const uint32_t is_long = opaque(uint32_t(length > kShortList));
      const Key key = entries.keys[i];
      const Indexes run = Indexes{start, start, start, start, start, start, start, start} +
                          Indexes{0, 1, 2, 3, 4, 5, 6, 7};
      const Keys same = {key, key, key, key, key, key, key, key};
      memcpy(indexes + n_joined, &run, sizeof run), memcpy(keys + n_joined, &same, sizeof same);
      long_ones[n_long] = uint32_t(i);
      n_joined += length & (is_long - 1), n_long += is_long;
    }
    take(n_joined, [&](size_t i) { return indexes[i]; }, [&](size_t i) { return keys[i]; });
    for (size_t i = 0; i < n_long; ++i) {
      const uint32_t* bounds = tables.turn_starts + entries.columns[long_ones[i]];
      const Key key = entries.keys[long_ones[i]];
      const size_t start = bounds[0];
      take(bounds[1] - start, [=](size_t k) { return start + k; }, [=](size_t) { return key; });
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
        const size_t stop = reader.read(maker, block.first_row + row + r, 0);
        take_turns<false>(tables, reader.entries, 0, stop, states);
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
  FF_INLINE void set_keys(const size_t* starts, int n_rows, size_t slot, KeyOf key_of) {
    const Entries<Key> entries = reader.entries;
    for (int r = 0; r < n_rows; ++r) {
      Key* keys = walk.keys + r * row_step + slot;
      const size_t stop = starts[r + 1];
      FF_UNROLL_BY(4)
      for (size_t i = starts[r]; i < stop; ++i)
        keys[entries.columns[i]] = key_of(entries.columns[i], entries.keys[i]);
    }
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
      const auto advance =
          walker.n_categorical ? advance_lanes<true, Key> : advance_lanes<false, Key>;
      int n_lanes = n_trees * n_rows;
      for (int i = 0; i < n_lanes; ++i) walk.lanes.numbers[i] = i;
      // The longer a lane has gone on, the more steps it is likely to have left.
      n_lanes = drop_lanes(walker, walk.lanes, n_lanes);
      for (int n_steps = 2; n_lanes; n_steps = smaller(n_steps + 2, kMostStepsPerRound))
        n_lanes = advance(walker, walk.lanes, n_lanes, n_steps);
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
    size_t starts[kMostGroupRows + 1] = {};
    for (int row = 0, r; row < block.n_rows; row += r) {
      const int most_rows = smaller(group_rows, block.n_rows - row);
      for (r = 0; r < most_rows && starts[r] <= kGroupEntries; ++r) {
        starts[r + 1] = reader.read(maker, block.first_row + row + r, starts[r]);
        uint64_t* own_states = states + r * tables.n_trees;
        take_turns<true>(tables, reader.entries, starts[r], starts[r + 1], own_states);
      }
      Key has_missing = blank_has_missing;
      for (size_t i = 0; i < starts[r]; ++i) has_missing |= reader.entries.keys[i] == 0;
      set_keys(starts, r, 0, [](size_t, Key key) { return key; });
      if (has_missing) set_keys(starts, r, second, [](size_t, Key key) { return key - !key; });
      Walker<Key> walker = walker_of(block, r, walk.keys, has_missing);
      walker.row_step = row_step;
      walk_group(walker, row, r);
      for (size_t slot = 0; slot <= second * has_missing; slot += second)
        set_keys(starts, r, slot, [=](size_t column, Key) { return blank[slot + column]; });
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
