// A key's rank is the number of its column's distinct thresholds that lie strictly below it.
#pragma once

#include "common.hpp"

namespace fastforest {
namespace {

constexpr int kSearchesInFlight = 8;

// `Count` searches at once, to hide the latency of each step.
template <int Count, class Key>
FF_INLINE void search(const Key* tree, int levels, const Key* keys, size_t (&ranks)[Count]) {
  FF_UNROLL
  for (int i = 0; i < Count; ++i) ranks[i] = 1;
  for (int level = 0; level < levels; ++level) {
    FF_UNROLL
    for (int i = 0; i < Count; ++i) ranks[i] = ranks[i] + ranks[i] + (tree[ranks[i]] < keys[i]);
  }
  FF_UNROLL
  for (int i = 0; i < Count; ++i) ranks[i] -= size_t(1) << levels;
}

template <class Key>
FF_INLINE const Key* search_tree(const Model& model, int column) {
  return static_cast<const Key*>(model.ranks.keys) + model.ranks.starts[column];
}

// Replaces keys by ranks. `count` is a multiple of kSearchesInFlight.
template <class Key>
FF_NOINLINE void rank_column(const Model& model, int column, Key* keys, int count) {
  const Key* tree = search_tree<Key>(model, column);
  const int levels = model.ranks.levels[column];
  for (int row = 0; row < count; row += kSearchesInFlight) {
    size_t ranks[kSearchesInFlight];
    search(tree, levels, keys + row, ranks);
    FF_UNROLL
    for (int i = 0; i < kSearchesInFlight; ++i) keys[row + i] = Key(ranks[i]);
  }
}

// Replaces the keys of one row's numeric columns by ranks.
template <class Key>
FF_NOINLINE void rank_row(const Model& model, Key* keys) {
  for (int column = 0; column < model.first_categorical; ++column) {
    size_t rank[1];
    search(search_tree<Key>(model, column), model.ranks.levels[column], keys + column, rank);
    keys[column] = Key(rank[0]);
  }
}

}  // namespace
}  // namespace fastforest
