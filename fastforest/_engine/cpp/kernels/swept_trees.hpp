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
FF_NOINLINE FF_FLATTEN void number_leaves(const Mask<Size>* from, int n_leaves,
                                          uint8_t* leaf_bytes) {
  using Word = typename Mask<Size>::Word;
  constexpr int kRunBits = smaller(Bits, 5), kRun = 1 << kRunBits;
  // A word at a time spares registers, but would read a large tree's masks into the cache twice.
  constexpr int kWords = Bits <= 8 ? 1 : Mask<Size>::kWords;
  FF_UNROLL_BY(1)
  for (int part = 0; part < Mask<Size>::kWords; part += kWords) {
    Word bits[kWords][Bits] = {};
    const auto add = [&](int k, int j, bool is_last) {
      FF_UNROLL
      for (int i = 0; i < kWords; ++i) {
        bits[i][k] ^= from[j].words[part + i];
        if (is_last) bits[i][k] = opaque_word(bits[i][k]);
      }
    };
    // Each from[j] goes to one bit only, that of j's lowest set bit: this is the Gray code.
    for (int start = 0; start < (Bits <= 6 ? 1 << Bits : n_leaves); start += kRun) {
      FF_UNROLL
      for (int k = 0; k < kRunBits; ++k) {
        FF_UNROLL
        for (int j = 1 << k; j < kRun; j += 2 << k) add(k, start + j, j + (2 << k) > kRun);
      }
    }
    FF_UNROLL
    for (int k = kRunBits; k < Bits; ++k)
      for (int j = 1 << k; j < n_leaves; j += 2 << k) add(k, j, true);
    FF_UNROLL
    for (int i = 0; i < kWords; ++i) {
      FF_UNROLL
      for (int k = Bits - 2; k >= 0; --k) bits[i][k] ^= bits[i][k + 1];
      uint8_t* own = leaf_bytes + (part + i) * sizeof(Word);
      bytes_from_words<smaller(Bits, 8), Size>(bits[i], own);
      if constexpr (Bits > 8) bytes_from_words<Bits - 8, Size>(bits[i] + 8, own + 8 * Size);
    }
  }
}

template <int Size>
FF_NOINLINE void collect_large(const Mask<Size>* from, int tree, int n_leaves, LeafQueue& queue,
                               uint32_t* leaves) {
  queue.flush(tree, tree + 1);
  const uint8_t* bytes = queue.bytes;
  number_leaves<16>(from, n_leaves, queue.bytes);
  for (int row = 0; row < 8 * Size; ++row) leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
  collect<uint32_t>(queue.block, {tree, 1, 0, queue.block.n_rows, leaves, 0, 1});
}

template <int Size>
FF_INLINE void collect_swept(const Mask<Size>* from, int tree, int n_leaves, LeafQueue& queue,
                             uint32_t* leaves) {
  if (n_leaves > 256) return collect_large(from, tree, n_leaves, queue, leaves);
  uint8_t* bytes = queue.place_for(tree);
  if (n_leaves <= 16)
    number_leaves<4>(from, n_leaves, bytes);
  else if (n_leaves <= 32)
    number_leaves<5>(from, n_leaves, bytes);
  else if (n_leaves <= 64)
    number_leaves<6>(from, n_leaves, bytes);
  else
    number_leaves<8>(from, n_leaves, bytes);
  queue.push(tree);
}

struct SweptTree {
  ptrdiff_t first_split, n_splits;
};

// A split waits for its parent, so small trees are swept two at a time. The second's masks start
// this far before the first's.
constexpr int kMostPairedLeaves = 128, kSecondTree = kMostPairedLeaves + 1;

template <int Size>
struct SweptTrees {
  int n_from;
  Mask<Size>*of_second, *from;
  LeafQueue queue;
  uint32_t* leaves;

  SweptTrees(Arena& arena, const Block& block, ptrdiff_t most_leaves)
      : n_from(int(round_up(most_leaves, 32)) + 1),
        of_second(arena.take<Mask<Size>>(kSecondTree + n_from)),
        from(of_second ? of_second + kSecondTree : nullptr),
        queue(arena, block, 8 * Size, most_leaves),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  // Collects the block's trees. `fill(first, second)` takes two through their splits.
  template <class Fill>
  FF_INLINE void run(const int64_t* split_starts, Fill fill) {
    int n_dirty[] = {n_from, smaller(n_from, kSecondTree)};
    const auto prepare = [&](int tree, int side) {
      const ptrdiff_t first = split_starts[tree];
      const int n_leaves = int(split_starts[tree + 1] - first) + 1;
      if (n_dirty[side] > n_leaves)
        memset(from - side * kSecondTree + n_leaves, 0, size_t(n_dirty[side] - n_leaves) * Size);
      n_dirty[side] = n_leaves;
      return SweptTree{first, n_leaves - 1};
    };
    from->set(Mask<Size>::filled(~uint64_t(0))), of_second->set(*from);
    const int stop = queue.block.stop_tree;
    for (int tree = queue.block.first_tree; tree < stop; ++tree) {
      const SweptTree first = prepare(tree, 0);
      const bool is_pair =
          tree + 1 < stop && split_starts[tree + 2] - split_starts[tree + 1] < kMostPairedLeaves;
      fill(first, is_pair ? prepare(tree + 1, 1) : SweptTree{0, 0});
      collect_swept(from, tree, n_dirty[0], queue, leaves);
      if (is_pair) collect_swept(of_second, ++tree, n_dirty[1], queue, leaves);
    }
  }
};

}  // namespace
}  // namespace fastforest
