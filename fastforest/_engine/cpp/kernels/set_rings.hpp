// Makes the masks of a column's sets just before the trees that read them, in a ring that stays in
// the cache. This is for columns in which nearly every split has a set of its own.
#pragma once

#include "category_sets.hpp"
#include "shared/keys.hpp"

namespace fastforest {
namespace {

// kSetsAtOnce sets of the column of one ring. Only trees first_tree:stop_tree read them.
struct SetBatch {
  int64_t first_tree, stop_tree, ring, first_mask, bit_start, stop_bit;
};

struct RingTables {
  const SetBatch* batches;  // by their first trees; the last is never due
  const int32_t* columns;   // per ring
  const uint8_t* bits;      // as in SetTables
  ptrdiff_t n_rings, n_masks;
};

template <int Size, class Key>
struct SetRings {
  const Block& block;
  const RingTables& tables;
  const SetBatch* next;
  Key* codes;

  SetRings(Arena& arena, const Block& block, const RingTables& tables)
      : block(block),
        tables(tables),
        next(tables.batches),
        codes(arena.take<Key>(tables.n_rings * 8 * Size)) {}

  void read_codes() const {
    for (int ring = 0; ring < tables.n_rings; ++ring)
      load_codes<Size>(block, tables.columns[ring], codes + ring * 8 * Size);
  }

  FF_INLINE void fill_for(int tree, Mask<Size>* masks) {
    for (; next->first_tree <= tree; ++next) {
      if (next->stop_tree > tree)
        transpose_sets(tables.bits + next->bit_start, tables.bits + next->stop_bit,
                       (next->stop_bit - next->bit_start) / kCodeBytes,
                       codes + next->ring * 8 * Size, masks + next->first_mask);
    }
  }
};

}  // namespace
}  // namespace fastforest
