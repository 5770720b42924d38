// Holds a block's leaves, a byte per row, until those of several trees can be added together. That
// spares loads and stores of the sums.
//
// Needs from the instruction set: kMostBytesInRegisters and, unless that is 0, add_from_registers.
#pragma once

#include "shared/collect.hpp"

namespace fastforest {
namespace {

FF_INLINE bool is_small_tree(const Block& block, int tree, int n_leaves) {
  const Model& model = *block.model;
  const bool sets_origins = block.std_step && tree == block.origin_tree;
  return n_leaves * (model.float32_sums ? 4 : 8) <= kMostBytesInRegisters && !block.leaves &&
         model.leaf_width == 1 && adds_constants(model) && !sets_origins;
}

FF_INLINE void add_small_tree(const Block& block, int tree, int n_leaves, const uint8_t* leaves) {
  with_totals(block, [&](auto zero, auto totals) {
    using Sum = decltype(zero);
    if constexpr (sizeof(Sum) <= kMostBytesInRegisters)
      add_from_registers(values_of<Sum>(*block.model, tree), n_leaves, leaves, block.n_rows,
                         sums_for<Sum>(block, tree, 0), totals);
  });
}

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

  FF_INLINE void push(int tree, int n_leaves) {
    if (is_small_tree(block, tree, n_leaves)) {
      const uint8_t* leaves = place_for(tree);
      flush(tree, tree + 1);
      add_small_tree(block, tree, n_leaves, leaves);
    } else if (tree + 1 - first_waiting == capacity || tree + 1 == block.stop_tree) {
      flush(tree + 1, tree + 1);
    }
  }
};

}  // namespace
}  // namespace fastforest
