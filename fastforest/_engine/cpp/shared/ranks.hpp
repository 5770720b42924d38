// A key's rank is the number of its column's distinct thresholds that lie strictly below it.
#pragma once

#include "isa.hpp"

namespace fastforest {
inline namespace FF_ISA {

// Each column's distinct thresholds, as a full binary search tree in breadth-first order: position
// p has its children at 2p and 2p + 1, and the root is 1. The lowest entry is key 0, so that rank 0
// means missing.
struct RankTables {
  const void* keys;
  const int64_t* starts;
  const int32_t* levels;
  const int32_t* counts;
  // The top kByteLevels of each tree as float32 keys, and those cut as [position / 16][byte][16].
  // Small tops share those chunks.
  const uint32_t* words;
  const uint8_t* bytes;
  const uint32_t* top_starts;
};

// Some rows of some numeric columns, and where the bytes of their ranks go. A column has room for
// a multiple of 64 rows. One of up to 8 levels gets no high bytes.
struct RankTile {
  int64_t first_row;
  int n_rows, first_column, n_columns;
  uint8_t *low, *high;
  ptrdiff_t column_step;
};

void rank_rows(const Block& block, const RankTables& tables, const RankTile& tile);

}  // namespace FF_ISA

namespace {

template <class Key>
struct SearchTree {
  const Key* keys;
  int levels;

  FF_INLINE SearchTree(const RankTables& tables, int column)
      : keys(static_cast<const Key*>(tables.keys) + tables.starts[column]),
        levels(tables.levels[column]) {}

  // `Count` searches at once, to hide the latency of each step.
  template <int Count>
  FF_INLINE void descend(int level, const Key* wanted, size_t (&at)[Count]) const {
    FF_UNROLL_BY(2)
    for (; level < levels; ++level) {
      FF_UNROLL
      for (int i = 0; i < Count; ++i) at[i] = double_and_add_less(at[i], keys[at[i]], wanted[i]);
    }
  }

  FF_INLINE uint32_t rank(Key key) const {
    size_t at[1] = {1};
    descend(0, &key, at);
    return uint32_t(at[0] ^ size_t(1) << levels);
  }
};

}  // namespace
}  // namespace fastforest
