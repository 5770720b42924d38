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
struct SweptTree {
  ptrdiff_t first_split, n_splits;
  Mask<Size>* from;
};

template <int Size>
struct SweptTrees {
  // A split waits for its parent, so small trees are swept two at a time.
  static constexpr int kMostPairedLeaves = 128;
  int n_from[2];
  Mask<Size>* from[2];
  LeafQueue queue;
  uint32_t* leaves;

  SweptTrees(Arena& arena, const Block& block, ptrdiff_t most_leaves)
      : n_from{int(round_up(most_leaves, 32)) + 1,
               smaller(int(round_up(most_leaves, 32)), kMostPairedLeaves) + 1},
        from{arena.take<Mask<Size>>(n_from[0]), arena.take<Mask<Size>>(n_from[1])},
        queue(arena, block, 8 * Size),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  // Collects the block's trees. `fill(first, second)` takes two through their splits.
  template <class Fill>
  FF_INLINE void run(const int64_t* split_starts, Fill fill) {
    int n_dirty[] = {n_from[0], n_from[1]};
    const auto prepare = [&](int tree, int side) {
      const ptrdiff_t first = split_starts[tree];
      const int n_leaves = int(split_starts[tree + 1] - first) + 1;
      if (n_dirty[side] > n_leaves)
        memset(from[side] + n_leaves, 0, size_t(n_dirty[side] - n_leaves) * Size);
      n_dirty[side] = n_leaves;
      return SweptTree<Size>{first, n_leaves - 1, from[side]};
    };
    for (Mask<Size>* own : from) own[0].set(Mask<Size>::filled(~uint64_t(0)));
    const int stop = queue.block.stop_tree;
    for (int tree = queue.block.first_tree; tree < stop; ++tree) {
      const SweptTree<Size> first = prepare(tree, 0);
      const bool is_pair =
          tree + 1 < stop && split_starts[tree + 2] - split_starts[tree + 1] < kMostPairedLeaves;
      fill(first, is_pair ? prepare(tree + 1, 1) : SweptTree<Size>{0, 0, from[1]});
      collect_swept(from[0], tree, n_dirty[0], queue, leaves);
      if (is_pair) collect_swept(from[1], ++tree, n_dirty[1], queue, leaves);
    }
  }
};

// Calls `split(index, from)` for each split of two trees, which take turns.
template <int Size, class Split>
FF_INLINE void for_each_split(const SweptTree<Size> a, const SweptTree<Size> b, Split split) {
  const ptrdiff_t n_shared = smaller(a.n_splits, b.n_splits);
  FF_UNROLL_BY(2)
  for (ptrdiff_t i = 0; i < n_shared; ++i)
    split(a.first_split + i, a.from), split(b.first_split + i, b.from);
  const SweptTree<Size> longer = a.n_splits > n_shared ? a : b;
  FF_UNROLL_BY(4)
  for (ptrdiff_t i = n_shared; i < longer.n_splits; ++i) split(longer.first_split + i, longer.from);
}

}  // namespace
}  // namespace fastforest
