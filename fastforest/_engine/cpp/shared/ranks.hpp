// A key's rank is the number of its column's distinct thresholds that lie strictly below it.
//
// Needs from the instruction set: FF_HAS_VECTOR_SEARCH and, if that is 1, search_with_vectors.
#pragma once

#include "isa.hpp"

namespace fastforest {
namespace {

// Each column's distinct thresholds, as a full binary search tree in breadth-first order.
// Its lowest entry is key 0, so that rank 0 means missing.
struct RankTables {
  const void* keys;
  const int64_t* starts;
  const int32_t* levels;
  const int32_t* counts;
};

// A position p in a search tree has its children at 2p and 2p + 1. The root is 1.
template <class Key>
struct SearchTree {
  const Key* keys;
  int levels;

  FF_INLINE SearchTree(const RankTables& tables, int column)
      : keys(static_cast<const Key*>(tables.keys) + tables.starts[column]),
        levels(tables.levels[column]) {}

  FF_INLINE SearchTree top(int n_levels) const {
    SearchTree tree = *this;
    tree.levels = n_levels;
    return tree;
  }

  // `Count` searches at once, to hide the latency of each step.
  template <int Count>
  FF_INLINE void descend(int level, const Key* wanted, size_t (&at)[Count]) const {
    FF_UNROLL_BY(2)
    for (; level < levels; ++level) {
      FF_UNROLL
      for (int i = 0; i < Count; ++i) at[i] = double_and_add_less(at[i], keys[at[i]], wanted[i]);
    }
  }
};

constexpr int kSearchesInFlight = 8;

// Takes each search from the position in `ranks`, which is on `level`, or else from the root.
template <bool FromRoot, class Key>
FF_NOINLINE void finish_searches(const SearchTree<Key> tree, int level, const Key* keys, int count,
                                 uint32_t* ranks) {
  for (int row = 0; row < count; row += kSearchesInFlight) {
    size_t at[kSearchesInFlight];
    FF_UNROLL
    for (int i = 0; i < kSearchesInFlight; ++i) at[i] = FromRoot ? 1 : ranks[row + i];
    tree.descend(level, keys + row, at);
    FF_UNROLL
    for (int i = 0; i < kSearchesInFlight; ++i) write_scalar(ranks + row + i, uint32_t(at[i]));
  }
}

// Gives 2^levels plus each key's rank. Both arrays have room for a multiple of kRowPadding.
template <class Key>
void rank_column(const SearchTree<Key> tree, Key* keys, int count, uint32_t* ranks) {
  for (; count % kRowPadding; ++count) keys[count] = 0;
#if FF_HAS_VECTOR_SEARCH
  const int done = smaller(tree.levels, kVectorSearchLevels);
  for (uint32_t redo = search_with_vectors(tree.keys, done, keys, count, ranks), row = 0; redo;
       redo >>= 1, row += kRowPadding) {
    if (redo & 1) finish_searches<true>(tree.top(done), 0, keys + row, kRowPadding, ranks + row);
  }
  if (done < tree.levels) finish_searches<false>(tree, done, keys, count, ranks);
#else
  finish_searches<true>(tree, 0, keys, count, ranks);
#endif
}

// Ranks the numeric columns of one row.
template <class Key>
FF_NOINLINE void rank_row(const RankTables& tables, int n_columns, const Key* keys,
                          uint32_t* __restrict ranks) {
  for (int column = 0; column < n_columns; ++column) {
    const SearchTree<Key> tree(tables, column);
    const Key key = keys[column];
    size_t at[1] = {1};
    tree.descend(0, &key, at);
    ranks[column] = uint32_t(at[0] ^ size_t(1) << tree.levels);
  }
}

}  // namespace
}  // namespace fastforest
