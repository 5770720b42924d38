// Symmetric trees: each level's test is one bit of the leaf's number, so there is no path to
// follow.
//
// A test compares a plane with a threshold. A plane is a byte for each row: a window of one
// column's rank, or a derived column as it is. Many rows go through a tree with a row in each byte
// lane, and a few rows go one at a time, with a tree in each lane.
#include "shared/collect.hpp"
#include "shared/keys.hpp"
#include "shared/lookups.hpp"
#include "shared/prefetch.hpp"
#include "shared/ranks.hpp"

namespace fastforest {
namespace {

struct Window {
  int32_t column, first_rank, if_missing;
};

// Planes and thresholds are stored less kPlaneBias. The windows are the first planes, by column.
struct SymmetricTables {
  RankTables ranks;
  const Window* windows;
  // [group of kAcrossLanes trees][level, from the root][tree]
  const uint16_t* planes;
  const uint8_t* short_planes;  // the same, if there are at most kMostPlanes
  const int8_t* thresholds;
  ptrdiff_t n_ranked, n_windows, n_planes, depth;
};

constexpr int kRunRows = larger(kVectorBytes, 32);
constexpr int kRankedAtOnce = 32;
constexpr int kTreesAtOnce = 8;
constexpr int kTreesForOneRow = 4 * kAcrossLanes;

FF_INLINE bool can_shuffle(const SymmetricTables& tables) {
  return FF_HAS_BYTE_SHUFFLE && tables.n_planes <= kMostPlanes;
}

FF_INLINE bool goes_by_rows(const Block& block) {
  return block.n_rows <= (can_shuffle(tables_of<SymmetricTables>(block)) ? 4 : 2);
}

template <class Key>
struct SymmetricScratch {
  ptrdiff_t step;  // between planes
  LookupScratch lookups;
  uint8_t *planes, *low_ranks, *high_ranks;
  Key* keys;
  uint8_t *leaves, *high_leaves;
  uint32_t* long_leaves;

  SymmetricScratch(Arena& arena, const Block& block) {
    const SymmetricTables& tables = tables_of<SymmetricTables>(block);
    const bool by_rows = goes_by_rows(block);
    // An odd number of cache lines, so that the planes do not all compete for the same sets.
    step = by_rows ? 1 : round_up(block.n_rows, 64) | 64;
    lookups = take_lookup_scratch(arena, block);
    planes =
        arena.take<uint8_t>((tables.n_windows + derived_count(*block.model)) * step + kMostPlanes);
    low_ranks = arena.take<uint8_t>(kRankedAtOnce * step);
    high_ranks = arena.take<uint8_t>(kRankedAtOnce * step);
    keys = arena.take<Key>(by_rows ? tables.n_ranked : 0);
    const size_t n_leaves = by_rows ? kTreesForOneRow : kTreesAtOnce * step;
    leaves = arena.take<uint8_t>(n_leaves);
    high_leaves = arena.take<uint8_t>(tables.depth > 8 ? n_leaves : 0);
    long_leaves = arena.take<uint32_t>(tables.depth > 8 ? n_leaves : 0);
  }
};

FF_INLINE uint8_t in_window(const Window window, int rank) {
  const int value = rank ? smaller(larger(rank - window.first_rank, 0), 255) : window.if_missing;
  return uint8_t(value ^ kPlaneBias);
}

template <class Key>
void derive_planes(const Block& block, const SymmetricScratch<Key>& scratch) {
  if (!block.model->lookups) return;
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  uint8_t* derived = scratch.planes + tables.n_windows * scratch.step;
  look_up(block, scratch.lookups, derived, scratch.step);
  const ptrdiff_t size = (tables.n_planes - tables.n_windows) * scratch.step;
  for (ptrdiff_t i = 0; i < size; ++i) derived[i] ^= kPlaneBias;
}

// Gives `found`, whose bytes are the leaves' last eight bits, to `collect`.
template <class Key>
void collect_leaves(const Block& block, const SymmetricScratch<Key>& scratch,
                    const Found<uint8_t>& found) {
  if (tables_of<SymmetricTables>(block).depth <= 8) return collect(block, found);
  const uint8_t* __restrict low = found.leaves;
  const uint8_t* __restrict high = scratch.high_leaves + (low - scratch.leaves);
  uint32_t* __restrict leaves = scratch.long_leaves;
  for (ptrdiff_t i = 0, size = found.n_trees * found.tree_step; i < size; ++i)
    leaves[i] = low[i] | high[i] << 8;
  collect<uint32_t>(block, {found.first_tree, found.n_trees, found.first_row, found.n_rows, leaves,
                            found.tree_step, found.row_step});
}

FF_INLINE ptrdiff_t first_test(const SymmetricTables& tables, ptrdiff_t tree) {
  return tree / kAcrossLanes * kAcrossLanes * tables.depth + tree % kAcrossLanes;
}

// A row in each lane

template <class Key>
void fill_windows(const Block& block, const SymmetricScratch<Key>& scratch) {
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  const ptrdiff_t step = scratch.step, n_rows = round_up(block.n_rows, kRunRows);
  ptrdiff_t index = 0;
  for (int first = 0; first < tables.n_ranked; first += kRankedAtOnce) {
    const int count = smaller<int>(kRankedAtOnce, tables.n_ranked - first);
    rank_rows(
        block, tables.ranks,
        {block.first_row, block.n_rows, first, count, scratch.low_ranks, scratch.high_ranks, step});
    for (; index < tables.n_windows && tables.windows[index].column < first + count; ++index) {
      const Window window = tables.windows[index];
      const uint8_t* __restrict low = scratch.low_ranks + (window.column - first) * step;
      const uint8_t* __restrict high = scratch.high_ranks + (window.column - first) * step;
      uint8_t* __restrict plane = scratch.planes + index * step;
      if (tables.ranks.levels[window.column] > 8 || window.first_rank) {
        const int has_high = -(tables.ranks.levels[window.column] > 8);
        for (ptrdiff_t row = 0; row < n_rows; ++row)
          plane[row] = in_window(window, low[row] | (high[row] & has_high) << 8);
      } else {
        const uint8_t if_missing = uint8_t(window.if_missing);
        for (ptrdiff_t row = 0; row < n_rows; ++row)
          plane[row] = (low[row] ? low[row] : if_missing) ^ kPlaneBias;
      }
    }
  }
}

template <int Levels>
FF_INLINE void number_rows(const SymmetricTables& tables, ptrdiff_t test, const uint8_t* planes,
                           ptrdiff_t step, ptrdiff_t n_rows, uint8_t* __restrict leaves) {
  const uint8_t* of_level[Levels];
  int8_t thresholds[Levels];
  FF_UNROLL
  for (int level = 0; level < Levels; ++level) {
    of_level[level] = planes + tables.planes[test + level * kAcrossLanes] * step;
    thresholds[level] = tables.thresholds[test + level * kAcrossLanes];
  }
#if FF_HAS_BYTE_SHUFFLE
  for (ptrdiff_t row = 0; row < n_rows; row += kVectorBytes) {
    Bytes leaf = {};
    FF_UNROLL
    for (int level = 0; level < Levels; ++level)
      leaf = twice_less(leaf, ones_where_greater(load_bytes(of_level[level] + row),
                                                 plus(Bytes{}, thresholds[level])));
    write_as(leaves + row, leaf);
  }
#else
  for (ptrdiff_t row = 0; row < n_rows; ++row) {
    uint8_t leaf = 0;
    FF_UNROLL
    for (int level = 0; level < Levels; ++level)
      leaf = leaf + leaf + (int8_t(of_level[level][row]) > thresholds[level]);
    leaves[row] = leaf;
  }
#endif
}

// Writes the bits of `n_levels` levels, from `first_level` on, for each of some trees.
template <int Levels = 8>
void number_trees(const SymmetricTables tables, const Found<uint8_t> trees, int first_level,
                  int n_levels, const uint8_t* planes, uint8_t* leaves) {
  if constexpr (Levels > 1)
    if (n_levels < Levels)
      return number_trees<Levels - 1>(tables, trees, first_level, n_levels, planes, leaves);
  const ptrdiff_t step = trees.tree_step, n_rows = round_up(trees.n_rows, kRunRows);
  for (size_t tree = trees.first_tree, stop = tree + trees.n_trees; tree < stop;
       ++tree, leaves += step)
    number_rows<Levels>(tables, first_test(tables, tree) + first_level * kAcrossLanes, planes, step,
                        n_rows, leaves);
}

template <class Key>
void run_by_trees(const Block& block, const SymmetricScratch<Key>& scratch) {
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  fill_windows(block, scratch);
  derive_planes(block, scratch);
  const int n_high = larger<int>(tables.depth - 8, 0);
  RowPrefetcher next_rows(block);
  for (int first = block.first_tree; first < block.stop_tree; first += kTreesAtOnce) {
    const int count = smaller(kTreesAtOnce, block.stop_tree - first);
    const Found<uint8_t> found = {first, count, 0, block.n_rows, scratch.leaves, scratch.step, 1};
    for (int tree = 0; tree < count; ++tree) next_rows.step();
    if (n_high) number_trees(tables, found, 0, n_high, scratch.planes, scratch.high_leaves);
    number_trees(tables, found, n_high, tables.depth - n_high, scratch.planes, scratch.leaves);
    collect_leaves(block, scratch, found);
  }
}

// A tree in each lane. Each of these writes the bits of the tests `first:stop` of one group.

void number_by_loads(const SymmetricTables& tables, ptrdiff_t first, ptrdiff_t stop,
                     const uint8_t* planes, uint8_t* __restrict leaves) {
  int8_t values[8][kAcrossLanes];
  const uint16_t* indices = tables.planes + first;
  FF_UNROLL_BY(8)
  for (ptrdiff_t i = 0; i < stop - first; ++i)
    write_scalar(reinterpret_cast<uint8_t*>(values) + i, planes[opaque(size_t(indices[i]))]);
  memset(leaves, 0, kAcrossLanes);
  for (ptrdiff_t test = first, level = 0; test < stop; test += kAcrossLanes, ++level) {
    const int8_t* thresholds = tables.thresholds + test;
    FF_UNROLL_BY(1)
    for (int lane = 0; lane < kAcrossLanes; ++lane)
      leaves[lane] = leaves[lane] + leaves[lane] + (values[level][lane] > thresholds[lane]);
  }
}

#if FF_HAS_BYTE_SHUFFLE
template <int Chunks>
void number_by_shuffles(const SymmetricTables& tables, ptrdiff_t first, ptrdiff_t stop,
                        const uint8_t* planes, uint8_t* __restrict leaves) {
  PlaneTable<Chunks> table;
  table.load(planes);
  Bytes leaf[kAcrossLanes / kVectorBytes] = {};
  const uint8_t* thresholds = reinterpret_cast<const uint8_t*>(tables.thresholds);
  for (ptrdiff_t test = first; test < stop;) {
    FF_UNROLL
    for (Bytes& part : leaf) {
      const Bytes values = table.lookup(load_bytes(tables.short_planes + test));
      part = twice_less(part, ones_where_greater(values, load_bytes(thresholds + test)));
      test += kVectorBytes;
    }
  }
  FF_UNROLL
  for (const Bytes& part : leaf) write_as(leaves, part), leaves += kVectorBytes;
}
#endif

FF_INLINE auto choose_numbering([[maybe_unused]] const SymmetricTables& tables) {
#if FF_HAS_BYTE_SHUFFLE
  if (can_shuffle(tables))
    return tables.n_planes <= 32   ? &number_by_shuffles<2>
           : tables.n_planes <= 64 ? &number_by_shuffles<4>
                                   : &number_by_shuffles<8>;
#endif
  return &number_by_loads;
}

template <class Key>
void run_row(const Block& block, int row, const SymmetricScratch<Key>& scratch) {
  const SymmetricTables tables = tables_of<SymmetricTables>(block);
  Block single = block;
  single.first_row += row, single.n_rows = 1;
  load_keys<Key>(*block.model, *block.table,
                 {single.first_row, 1, 0, int(tables.n_ranked), scratch.keys, 0, 1});
  for (ptrdiff_t i = 0; i < tables.n_windows; ++i) {
    const Window window = tables.windows[i];
    const int rank = SearchTree<Key>(tables.ranks, window.column).rank(scratch.keys[window.column]);
    write_scalar(scratch.planes + i, in_window(window, rank));
  }
  derive_planes(single, scratch);

  const auto number = choose_numbering(tables);
  const ptrdiff_t n_high = larger<int>(tables.depth - 8, 0) * kAcrossLanes;
  for (int first = block.first_tree; first < block.stop_tree;) {
    const int origin = first / kAcrossLanes * kAcrossLanes;
    const int stop = smaller(block.stop_tree, origin + kTreesForOneRow);
    for (int lane = 0; origin + lane < stop; lane += kAcrossLanes) {
      const ptrdiff_t test = (origin + lane) * tables.depth;
      if (n_high) number(tables, test, test + n_high, scratch.planes, scratch.high_leaves + lane);
      number(tables, test + n_high, test + tables.depth * kAcrossLanes, scratch.planes,
             scratch.leaves + lane);
    }
    collect_leaves(block, scratch,
                   {first, stop - first, row, 1, scratch.leaves + first - origin, 1, 0});
    first = stop;
  }
}

template <class Key>
struct Symmetric {
  static void scratch(Arena& arena, const Block& block) { SymmetricScratch<Key>(arena, block); }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    const SymmetricScratch<Key> scratch(arena, block);
    if (!goes_by_rows(block)) return run_by_trees(block, scratch);
    for (int row = 0; row < block.n_rows; ++row) run_row(block, row, scratch);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(symmetric, SymmetricTables, Symmetric)
