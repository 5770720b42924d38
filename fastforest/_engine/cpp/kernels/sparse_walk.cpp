// The walk for sparse rows, at a cost that follows their stored entries.
//
// In each tree, a row that stores nothing takes one path. An index lists, for each column, the
// splits on that path, at which some keys turn away from it. A row's entries run through those
// lists, and each tree keeps its earliest turn.
//
// From there a row goes down chains: the paths that absent entries take, each laid out in a line.
// It skips along a chain to the next split whose column it stores, and tests only that one.
#include "shared/collect.hpp"
#include "sparse_entries.hpp"

namespace fastforest {
namespace {

constexpr int kShortList = 8;
constexpr int kGroupEntries = 4096;
constexpr int kMostGroupRows = 32;
constexpr size_t kMostKeyBytes = 3 << 17;
constexpr int kLanes = 1024;
constexpr uint32_t kLeafFlag = uint32_t(1) << 31;

struct SparseWalkTables {
  EntryTables entries;
  const uint32_t* turn_starts;  // of each column
  const void* turns;
  const uint64_t* first_states;
  ptrdiff_t n_trees;
  // For each place in the chains. The end of a chain has the column n_columns, and always turns.
  const uint32_t* chain_columns;
  const void* links;
};

// A key turns if `key - low < span`, which wraps so as to take in the key of a missing value.
template <class Key>
struct Turn {
  uint64_t state;
  Key low, span, tree, padding;
};

// For a category, `low` is the place of the set, and `span` whether an absent entry is in it.
template <class Key>
struct Link {
  Key low, span;
  uint32_t column, target;  // a place in the chains, or kLeafFlag and a leaf
};

template <class Key>
FF_NOINLINE void take_turns(const SparseWalkTables tables, const Entries<Key> entries, size_t stop,
                            uint64_t* __restrict states) {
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
      for (size_t k = 0; k < 4; ++k) *kept[k] = smaller(*kept[k], left[k]);
    }
  };
  // Short lists are joined into one, since the end of each would be a mispredicted branch.
  for (size_t at = 0; at < stop; at += kPieceEntries) {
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

// A lane is one row in one tree. It is one word, since a load cannot take its parts from several
// recent stores.
struct Lane {
  uint64_t word;

  static FF_INLINE Lane of(uint32_t place, uint64_t number, uint64_t row) {
    return {place | row << 32 | number << 48};
  }
  FF_INLINE uint32_t place() const { return uint32_t(word); }
  FF_INLINE size_t row() const { return uint8_t(word >> 32); }
  FF_INLINE size_t number() const { return word >> 48; }
};

// What a group of rows stores.
template <class Key>
struct Stored {
  uint8_t* flags;  // [plane][column]: a bit for each of eight rows
  Key* keys;       // [column][row], where the flag is set
  size_t plane_step, n_rows;
};

struct LaneCounts {
  size_t skipping, testing;
};

// Moves each lane up to eight splits on. Those that meet a stored column go to `testing`.
template <class Key>
FF_NOINLINE LaneCounts skip_absent(const SparseWalkTables& tables, const Stored<Key> stored,
                                   Lane* skipping, size_t n_lanes, Lane* testing) {
  const uint32_t* chain_columns = tables.chain_columns;
  size_t n_testing = 0;
  for (size_t i = 0; i < n_lanes; ++i) {
    const Lane lane = skipping[i];
    const uint8_t* flags = opaque(stored.flags + lane.row() / 8 * stored.plane_step);
    const uint32_t* columns = chain_columns + lane.place();
    const auto at = [=](int k) { return flags[columns[FF_LITTLE_ENDIAN ? k : 7 - k]]; };
    const Values<uint8_t, 16>::Type bytes{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
    const uint64_t met = read_as<uint64_t>(&bytes) >> lane.row() % 8 & 0x0101010101010101;
    const uint64_t word = lane.word + (lowest_bit(met | uint64_t(1) << 63) + 1u) / 8;
    write_scalar(&skipping[i - n_testing].word, word), write_scalar(&testing[n_testing].word, word);
    n_testing = add_both_less(n_testing, 0, uint64_t(0), met);
  }
  return {n_lanes - n_testing, n_testing};
}

// Takes each lane through its split. Those that reach no leaf are added to `skipping`.
template <bool HasCategories, class Key>
FF_NOINLINE size_t test_stored(const Block& block, const Stored<Key> stored, const Lane* testing,
                               LaneCounts counts, Lane* skipping, uint32_t* leaves) {
  const SparseWalkTables& tables = tables_of<SparseWalkTables>(block);
  const Link<Key>* links = static_cast<const Link<Key>*>(tables.links);
  const uint32_t* chain_columns = tables.chain_columns;
  const uint32_t first_categorical = block.model->first_categorical;
  const uint32_t n_categorical = block.model->n_columns - first_categorical;
  const uint8_t* category_sets = block.model->category_sets;
  FF_UNROLL_BY(4)
  for (size_t i = 0; i < counts.testing; ++i) FF_PREFETCH_NEAR(links + testing[i].place());
  for (size_t i = 0; i < counts.testing; ++i) {
    const Lane lane = testing[i];
    const Link<Key> link = links[lane.place()];
    const Key key = stored.keys[link.column * stored.n_rows + lane.row()];
    bool turns = Key(key - link.low) < link.span;
    if constexpr (HasCategories) {
      const bool is_category = link.column - first_categorical < n_categorical;
      const Key bit = (link.low + key) & (Key(0) - is_category);
      turns = is_category ? (category_sets[bit / 8] >> bit % 8 & 1) != link.span : turns;
    }
    const uint32_t next = opaque(lane.place() + 1), target = opaque(link.target);
    const uint32_t place = opaque(turns ? target : next);
    FF_PREFETCH_NEAR(chain_columns + (place & ~kLeafFlag));
    leaves[lane.number()] = place & ~kLeafFlag;
    skipping[counts.skipping].word = lane.word - lane.place() + place;
    counts.skipping += place < kLeafFlag;
  }
  return counts.skipping;
}

template <class Key>
struct RowGroups {
  const Block& block;
  const SparseWalkTables& tables = tables_of<SparseWalkTables>(block);
  const size_t n_columns = block.model->n_columns, group_rows = rows_in_group();
  const size_t n_planes = (group_rows + 7) / 8;
  EntryReader<Key> reader;
  Entries<Key> listed;  // those of a row that the index has turns for
  Stored<Key> stored;
  uint64_t* states;
  Lane *skipping, *testing;
  uint32_t* leaves;

  RowGroups(Arena& arena, const Block& block)
      : block(block),
        reader(arena, block, tables.entries, kGroupEntries),
        listed{arena.take<uint32_t>(n_columns + 1), arena.take<Key>(n_columns + 1)},
        stored{arena.take<uint8_t>(n_planes * (n_columns + 1)),
               arena.take<Key>(group_rows * (n_columns + 1)), n_columns + 1, group_rows},
        states(arena.take<uint64_t>(tables.n_trees * group_rows)),
        skipping(arena.take<Lane>(kLanes)),
        testing(arena.take<Lane>(kLanes)),
        leaves(arena.take<uint32_t>(kLanes + 16)) {}

  // Enough to fill the lanes, if their keys fit the cache.
  size_t rows_in_group() const {
    const size_t for_lanes = larger<size_t>(kLanes / larger<ptrdiff_t>(tables.n_trees, 1) & ~7, 8);
    const size_t for_cache = larger<size_t>(kMostKeyBytes / (n_columns * sizeof(Key)) & ~7, 8);
    return smaller(smaller(for_lanes, for_cache), smaller<size_t>(kMostGroupRows, block.n_rows));
  }

  // Notes the entries of the group's row `r`, and finds where it leaves the empty row's paths.
  FF_NOINLINE void start_row(size_t r, size_t first, size_t stop) {
    const Entries<Key> entries = reader.entries, out = listed;
    const uint32_t* turn_starts = tables.turn_starts;
    uint8_t* flags = stored.flags + r / 8 * stored.plane_step;
    Key* keys = stored.keys + r;
    const size_t key_step = stored.n_rows;
    const uint8_t flag = uint8_t(1 << r % 8);
    size_t n_listed = 0;
    FF_UNROLL_BY(2)
    for (size_t i = first; i < stop; ++i) {
      const size_t column = opaque(size_t(entries.columns[i]));
      const Key key = entries.keys[i];
      FF_PREFETCH_NEAR(keys + column * key_step);
      out.columns[n_listed] = uint32_t(column), out.keys[n_listed] = key;
      n_listed = add_both_less(n_listed, 0, turn_starts[column], turn_starts[column + 1]);
    }
    take_turns(tables, out, n_listed, states + r * tables.n_trees);
    FF_UNROLL_BY(2)
    for (size_t i = first; i < stop; ++i) {
      const size_t column = opaque(size_t(entries.columns[i]));
      flags[column] |= flag, keys[column * key_step] = entries.keys[i];
    }
  }

  FF_NOINLINE void walk_group(int row, int n_rows) {
    const auto test =
        has_categories(*block.model) ? test_stored<true, Key> : test_stored<false, Key>;
    const int trees_at_once = kLanes / n_rows;
    for (int tree = block.first_tree; tree < block.stop_tree; tree += trees_at_once) {
      const int n_trees = smaller(trees_at_once, block.stop_tree - tree);
      Lane* const lanes = skipping;
      uint32_t* const found = leaves;
      size_t n_lanes = 0;
      for (int r = 0, number = 0; r < n_rows; ++r) {
        const uint64_t* state = states + r * tables.n_trees + tree;
        for (int t = 0; t < n_trees; ++t, ++number) {
          const uint32_t place = uint32_t(state[t]);
          found[number] = place & ~kLeafFlag;
          lanes[n_lanes] = Lane::of(place, number, r);
          n_lanes += place < kLeafFlag;
        }
      }
      while (n_lanes)
        n_lanes = test(block, stored, testing, skip_absent(tables, stored, lanes, n_lanes, testing),
                       lanes, found);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, found, 1, n_trees});
    }
  }

  void run() {
    const KeyMaker<Key> maker(*block.model);
    memset(stored.flags, 0, n_planes * stored.plane_step);
    // Every row stores the column that ends the chains.
    for (size_t plane = 0; plane < n_planes; ++plane)
      stored.flags[plane * stored.plane_step + n_columns] = 0xff;
    memset(stored.keys + n_columns * group_rows, 0, group_rows * sizeof(Key));
    size_t starts[kMostGroupRows + 1] = {};
    for (int row = 0, r; row < block.n_rows; row += r) {
      const int most_rows = smaller(int(group_rows), block.n_rows - row);
      for (r = 0; r < most_rows && starts[r] <= kGroupEntries; ++r) {
        starts[r + 1] = reader.read(maker, block.first_row + row + r, starts[r]);
        start_row(r, starts[r], starts[r + 1]);
      }
      walk_group(row, r);
      const uint32_t* columns = reader.entries.columns;
      for (int low = 0; low < r; low += 8) {
        uint8_t* flags = stored.flags + low / 8 * stored.plane_step;
        FF_UNROLL_BY(4)
        for (size_t i = starts[low], stop = starts[smaller(low + 8, r)]; i < stop; ++i)
          flags[columns[i]] = 0;
      }
    }
  }
};

template <class Key>
struct SparseWalk {
  static void scratch(Arena& arena, const Block& block) { RowGroups<Key>{arena, block}; }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    RowGroups<Key>(arena, block).run();
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sparse_walk, SparseWalkTables, SparseWalk)
