// The second half of a sweep: from the masks of each tree's leaves to their numbers. sweep.cpp has
// the method.
#pragma once

#include "leaf_queue.hpp"
#include "shared/masks.hpp"

namespace fastforest {
namespace {

// Writes byte 0 of every row's leaf number, then byte 1 if there is one. from[j] is empty past
// the last leaf.
template <int Bits, int Size>
FF_INLINE void number_leaves(const Mask<Size>* from, int n_leaves, uint8_t* leaf_bytes) {
  constexpr int kRunBits = smaller(Bits, 5), kRun = 1 << kRunBits;
  Mask<Size> bits[round_up(Bits, 8)];
  FF_UNROLL
  for (Mask<Size>& bit : bits) bit = Mask<Size>::filled(0);
  // Each from[j] goes to one bit only, that of j's lowest set bit: this is the Gray code.
  for (int start = 0; start < (Bits == kRunBits ? kRun : n_leaves); start += kRun) {
    FF_UNROLL
    for (int k = 0; k < kRunBits; ++k) {
      FF_UNROLL
      for (int j = 1 << k; j < kRun; j += 2 << k) bits[k] = bits[k] ^ from[start + j];
      bits[k].keep_whole();
    }
  }
  FF_UNROLL
  for (int k = kRunBits; k < Bits; ++k) {
    for (int j = 1 << k; j < n_leaves; j += 2 << k) (bits[k] = bits[k] ^ from[j]).keep_whole();
  }
  FF_UNROLL
  for (int k = Bits - 2; k >= 0; --k) bits[k] = bits[k] ^ bits[k + 1];
  FF_UNROLL
  for (int k = 0; k < Bits; k += 8) bytes_from_masks(bits + k, leaf_bytes + k * Size);
}

template <int Size>
FF_NOINLINE void collect_swept(const Mask<Size>* from, int tree, int n_leaves, LeafQueue& queue,
                               uint32_t* leaves) {
  if (n_leaves > 256) {
    queue.flush(tree, tree + 1);
    const uint8_t* bytes = queue.bytes;
    number_leaves<16>(from, n_leaves, queue.bytes);
    for (int row = 0; row < 8 * Size; ++row) leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
    return collect<uint32_t>(queue.block, {tree, 1, 0, queue.block.n_rows, leaves, 0, 1});
  }
  uint8_t* bytes = queue.place_for(tree);
  if (n_leaves <= 16)
    number_leaves<4>(from, n_leaves, bytes);
  else if (n_leaves <= 32)
    number_leaves<5>(from, n_leaves, bytes);
  else
    number_leaves<8>(from, n_leaves, bytes);
  queue.push(tree);
}

template <int Size>
struct SweptTrees {
  int n_from;
  Mask<Size>* from;
  LeafQueue queue;
  uint32_t* leaves;

  SweptTrees(Arena& arena, const Block& block, ptrdiff_t most_leaves)
      : n_from(int(round_up(most_leaves, 32)) + 1),
        from(arena.take<Mask<Size>>(n_from)),
        queue(arena, block, 8 * Size),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  // Collects the block's trees. `fill(first_split, n_splits, from)` takes one through its splits.
  template <class Fill>
  FF_INLINE void run(const int64_t* split_starts, Fill fill) {
    from[0].set(Mask<Size>::filled(~uint64_t(0)));
    int n_dirty = n_from;
    for (int tree = queue.block.first_tree; tree < queue.block.stop_tree; ++tree) {
      const ptrdiff_t first = split_starts[tree];
      const int n_leaves = int(split_starts[tree + 1] - first) + 1;
      if (n_dirty > n_leaves) memset(from + n_leaves, 0, size_t(n_dirty - n_leaves) * Size);
      n_dirty = n_leaves;
      fill(first, n_leaves - 1, from);
      collect_swept(from, tree, n_leaves, queue, leaves);
    }
  }
};

}  // namespace
}  // namespace fastforest
