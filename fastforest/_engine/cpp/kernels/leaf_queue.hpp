// Holds a block's leaves, a byte per row, until those of several trees can be added together. That
// spares loads and stores of the sums.
#pragma once

#include "shared/collect.hpp"
#include "shared/prefetch.hpp"

namespace fastforest {
namespace {

struct LeafQueue {
  const Block& block;
  int capacity, first_waiting;
  ptrdiff_t tree_step;
  uint8_t* bytes;

  LeafQueue(Arena& arena, const Block& block, int padded_rows)
      : block(block),
        capacity(smaller(kTreesPerAdd * block.model->n_outputs / block.model->leaf_width, 256)),
        first_waiting(block.first_tree),
        tree_step(padded_rows),
        bytes(arena.take<uint8_t>(larger(capacity, 2) * tree_step)) {}

  // Where the leaves of `tree`, the next one, are to be written.
  FF_INLINE uint8_t* place_for(int tree) const {
    return bytes + (tree - first_waiting) * tree_step;
  }

  // Collects the waiting trees before `stop`, and goes on from `next`.
  FF_INLINE void flush(int stop, int next) {
    if (first_waiting < stop)
      collect<uint8_t>(block,
                       {first_waiting, stop - first_waiting, 0, block.n_rows, bytes, tree_step, 1});
    first_waiting = next;
  }

  FF_INLINE void push(int tree) {
    prefetch_leaves(block, tree, tree + 1);
    if (tree + 1 - first_waiting == capacity || tree + 1 == block.stop_tree)
      flush(tree + 1, tree + 1);
  }
};

}  // namespace
}  // namespace fastforest
