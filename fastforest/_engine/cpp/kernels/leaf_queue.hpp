// Holds a block's leaves, a byte per row, until those of several trees can be added together. That
// spares loads and stores of the sums.
#pragma once

#include "shared/collect.hpp"

namespace fastforest {
namespace {

struct LeafQueue {
  const Block& block;
  int capacity, first_waiting;
  ptrdiff_t tree_step;
  uint8_t* bytes;

  LeafQueue(Arena& arena, const Block& block, int padded_rows, ptrdiff_t most_leaves)
      : block(block),
        capacity(capacity_for(*block.model, most_leaves)),
        first_waiting(block.first_tree),
        // Not a power of two, so that the trees do not compete for the same cache sets.
        tree_step(padded_rows | 64),
        bytes(arena.take<uint8_t>(larger(capacity, 2) * tree_step)) {}

  // The values of the trees that are added together must stay in the level-1 cache.
  static int capacity_for(const Model& model, ptrdiff_t most_leaves) {
    constexpr ptrdiff_t kCachedBytes = 16384, kLeastTrees = 16;
    const ptrdiff_t tree_bytes = most_leaves * model.leaf_width * (model.float32_sums ? 4 : 8);
    const ptrdiff_t per_output =
        smaller<ptrdiff_t>(larger(kCachedBytes / tree_bytes, kLeastTrees), kTreesPerAdd);
    return int(smaller<ptrdiff_t>(per_output * model.n_outputs / model.leaf_width, 256));
  }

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
    if (tree + 1 - first_waiting == capacity || tree + 1 == block.stop_tree)
      flush(tree + 1, tree + 1);
  }
};

}  // namespace
}  // namespace fastforest
