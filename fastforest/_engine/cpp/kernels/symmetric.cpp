// Symmetric trees: each level's test is one bit of the leaf's number, so there is no path to
// follow.
//
// A test compares a plane with a threshold. A plane is a byte for each row: a window of one
// column's rank, or a derived column as it is. Many rows go through a tree with a row in each byte
// lane, and a few rows go one at a time, with a tree in each lane.
#include "even_values.hpp"
#include "shared/keys.hpp"
#include "shared/lookups.hpp"
#include "shared/prefetch.hpp"
#include "windows.hpp"

namespace fastforest {
namespace {

struct SymmetricTables {
  WindowTables windows;
  // [group of kAcrossLanes trees][level, from the root][tree]
  const uint16_t* planes;
  const uint8_t* short_planes;  // the same, if there are at most kMostPlanes
  const int8_t* thresholds;
  // The same as [tree][level]
  const uint32_t* tree_planes;  // times 64, which is the least step between planes
  const uint8_t* tree_thresholds;
  EvenTables even;
  ptrdiff_t n_planes, depth;
  ptrdiff_t most_single_rows;  // larger blocks have a row in each lane
};

constexpr int kTreesForOneRow = 4 * kAcrossLanes;

FF_INLINE bool can_shuffle(const SymmetricTables& tables) {
  return FF_HAS_BYTE_SHUFFLE && tables.n_planes <= kMostPlanes;
}

FF_INLINE bool goes_by_rows(const Block& block) {
  return block.n_rows <= tables_of<SymmetricTables>(block).most_single_rows;
}

template <class Key>
struct SymmetricScratch {
  ptrdiff_t step;  // between planes
  LookupScratch lookups;
  uint8_t* planes;
  WindowScratch ranks;
  Key* keys;
  uint8_t *leaves, *high_leaves;
  uint32_t* long_leaves;

  SymmetricScratch(Arena& arena, const Block& block) {
    const SymmetricTables& tables = tables_of<SymmetricTables>(block);
    const bool by_rows = goes_by_rows(block);
    if (!by_rows) ranks = WindowScratch(arena, block.n_rows);
    step = by_rows ? 1 : ranks.step;
    lookups = take_lookup_scratch(arena, block);
    planes = arena.take<uint8_t>((tables.windows.n_windows + derived_count(*block.model)) * step +
                                 kMostPlanes);
    keys = arena.take<Key>(by_rows ? tables.windows.n_ranked : 0);
    const size_t n_leaves = by_rows ? kTreesForOneRow : kTreesAtOnce * kLeafStep;
    leaves = arena.take<uint8_t>(n_leaves);
    high_leaves = arena.take<uint8_t>(tables.depth > 8 ? n_leaves : 0);
    long_leaves = arena.take<uint32_t>(tables.even.tree_size > 256 ? n_leaves : 0);
  }
};

template <class Key>
void derive_planes(const Block& block, const SymmetricScratch<Key>& scratch) {
  if (!block.model->lookups) return;
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  uint8_t* derived = scratch.planes + tables.windows.n_windows * scratch.step;
  look_up(block, scratch.lookups, derived, scratch.step);
  const ptrdiff_t size = (tables.n_planes - tables.windows.n_windows) * scratch.step;
  for (ptrdiff_t i = 0; i < size; ++i) derived[i] ^= kReversed;
}

// Joins the bytes of `found`, which are the leaves' last eight bits, with any bits before those.
template <class Index, class Key>
Found<Index> lengthen(const Block& block, const SymmetricScratch<Key>& scratch,
                      const Found<uint8_t>& found) {
  const bool is_deep = tables_of<SymmetricTables>(block).depth > 8, is_one_run = !found.row_step;
  const uint8_t* __restrict low = found.leaves;
  const uint8_t* __restrict high = is_deep ? scratch.high_leaves + (low - scratch.leaves) : low;
  Index* __restrict leaves = reinterpret_cast<Index*>(scratch.long_leaves);
  const Index weight = is_deep ? 256 : 0;
  const ptrdiff_t count = is_one_run ? found.n_trees : round_up(found.n_rows, kRunRows);
  for (ptrdiff_t run = 0; run < (is_one_run ? 1 : found.n_trees); ++run) {
    const ptrdiff_t first = run * found.tree_step;
    for (ptrdiff_t i = first; i < first + count; ++i) leaves[i] = Index(low[i] + high[i] * weight);
  }
  return {found.first_tree, found.n_trees,   found.first_row, found.n_rows,
          leaves,           found.tree_step, found.row_step};
}

template <bool IsOneRow, class Key>
FF_INLINE void collect_leaves(const Block& block, const SymmetricScratch<Key>& scratch,
                              const Found<uint8_t>& found) {
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  const bool is_deep = tables.depth > 8;
  if (!tables.even.serves(block))
    is_deep ? collect(block, lengthen<uint32_t>(block, scratch, found)) : collect(block, found);
  else if (IsOneRow ? is_deep : tables.even.tree_size > 256)
    tables.even.add<IsOneRow>(block, lengthen<uint16_t>(block, scratch, found));
  else
    tables.even.add<IsOneRow>(block, found);
}

// A row in each lane

template <int Levels, bool IsOneRun>
FF_INLINE void number_rows(const uint32_t* indices, const uint8_t* thresholds,
                           const uint8_t* planes, ptrdiff_t step, ptrdiff_t n_rows,
                           uint8_t* __restrict leaves) {
  const uint8_t* of_level[Levels];
  FF_UNROLL
  for (int level = 0; level < Levels; ++level)
    of_level[level] = planes + indices[level] * (size_t(step) / 64);
#if FF_HAS_BYTE_SHUFFLE
  using Vector = decltype(vector_for < IsOneRun ? kRunRows : kSweepRows > ());
  Vector limits[Levels];
  FF_UNROLL
  for (int level = 0; level < Levels; ++level)
    limits[level] = shuffle(repeat_16_bytes(thresholds, Vector{}), plus(Vector{}, level));
  FF_UNROLL_BY(2)
  for (ptrdiff_t row = 0; row < n_rows; row += sizeof(Vector)) {
    decltype(greater(Vector{}, Vector{})) passed[Levels];
    FF_UNROLL
    for (int level = 0; level < Levels; ++level)
      passed[level] = greater(limits[level], read_as<Vector>(of_level[level] + row));
    write_as(leaves + row, join_bits(passed));
  }
#else
  for (ptrdiff_t row = 0; row < n_rows; ++row) {
    uint8_t leaf = 0;
    FF_UNROLL
    for (int level = 0; level < Levels; ++level)
      leaf = leaf + leaf + (int8_t(of_level[level][row]) < int8_t(thresholds[level]));
    leaves[row] = leaf;
  }
#endif
}

// Writes the bits of `Levels` levels, from `first_level` on, for each of some trees.
template <int Levels, bool IsOneRun>
FF_NOINLINE void number_trees(const SymmetricTables& tables, ptrdiff_t first, ptrdiff_t count,
                              int first_level, const uint8_t* planes, ptrdiff_t step,
                              ptrdiff_t n_rows, uint8_t* leaves, ptrdiff_t leaf_step) {
  const ptrdiff_t depth = tables.depth, first_test = first * depth + first_level;
  const uint32_t* indices = tables.tree_planes + first_test;
  const uint8_t* thresholds = tables.tree_thresholds + first_test;
  if (IsOneRun) step = 64, n_rows = kRunRows;
  for (ptrdiff_t tree = 0; tree < count; ++tree, indices += depth, thresholds += depth)
    number_rows<Levels, IsOneRun>(indices, thresholds, planes, step, n_rows,
                                  leaves + tree * leaf_step);
}

// Returns the function for a number of levels, from 1 to 8.
template <int Levels = 8>
FF_INLINE auto numbering_for(int n_levels, ptrdiff_t n_rows) {
  if constexpr (Levels > 1)
    if (n_levels < Levels) return numbering_for<Levels - 1>(n_levels, n_rows);
  return n_rows <= kRunRows ? &number_trees<Levels, true> : &number_trees<Levels, false>;
}

template <class Key>
void run_by_trees(const Block& block, const SymmetricScratch<Key>& scratch) {
  const SymmetricTables& tables = tables_of<SymmetricTables>(block);
  fill_windows(block, tables.windows, scratch.ranks, block.first_row, block.n_rows, scratch.planes,
               scratch.step);
  derive_planes(block, scratch);
  const int n_high = larger<int>(tables.depth - 8, 0);
  const ptrdiff_t step = scratch.step, n_rows = round_up(block.n_rows, kRunRows);
  const auto number_high = numbering_for(n_high, n_rows);
  const auto number_low = numbering_for(tables.depth - n_high, n_rows);
  RowPrefetcher next_rows(block);
  // A short block leaves room for more trees.
  const int leaf_step = tables.even.serves(block) ? kLeafStep : round_up(n_rows, 64) | 64;
  const int trees_at_once = kTreesAtOnce * (kLeafStep / leaf_step);
  for (int first = block.first_tree; first < block.stop_tree; first += trees_at_once) {
    const int count = smaller(trees_at_once, block.stop_tree - first);
    for (int tree = 0; next_rows.stop && tree < count; ++tree) next_rows.step();
    if (n_high)
      number_high(tables, first, count, 0, scratch.planes, step, n_rows, scratch.high_leaves,
                  leaf_step);
    number_low(tables, first, count, n_high, scratch.planes, step, n_rows, scratch.leaves,
               leaf_step);
    collect_leaves<false>(block, scratch,
                          {first, count, 0, block.n_rows, scratch.leaves, leaf_step, 1});
  }
}

// A tree in each lane. Each of these writes the bits of the tests `first:stop` of one group.

void number_by_loads(const SymmetricTables& tables, ptrdiff_t first, ptrdiff_t stop,
                     const uint8_t* planes, uint8_t* __restrict leaves) {
  int8_t values[8][kAcrossLanes];
  const uint16_t* indices = tables.planes + first;
  pick_bytes(planes, indices, stop - first, reinterpret_cast<uint8_t*>(values));
  memset(leaves, 0, kAcrossLanes);
  for (ptrdiff_t test = first, level = 0; test < stop; test += kAcrossLanes, ++level) {
    const int8_t* thresholds = tables.thresholds + test;
    FF_UNROLL_BY(1)
    for (int lane = 0; lane < kAcrossLanes; ++lane)
      leaves[lane] = leaves[lane] + leaves[lane] + (values[level][lane] < thresholds[lane]);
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
      part = twice_less(part, ones_where_greater(load_bytes(thresholds + test), values));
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
                 {single.first_row, 1, 0, int(tables.windows.n_ranked), scratch.keys, 0, 1});
  for (ptrdiff_t i = 0; i < tables.windows.n_windows; ++i) {
    const Window window = tables.windows.windows[i];
    const int rank =
        SearchTree<Key>(tables.windows.ranks, window.column).rank(scratch.keys[window.column]);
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
    const uint8_t* leaves = scratch.leaves + first - origin;
    collect_leaves<true>(block, scratch, {first, stop - first, row, 1, leaves, 1, 0});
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
