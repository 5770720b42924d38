// The sweep: up to 512 rows at once, one bit each, through every split of a tree.
//
// Let from[j] be the mask of rows whose leaf is number j or further right. A split with leaves
// lo:mid on its left and mid:hi on its right gives
//
//     from[mid] = from[hi] | (from[lo] & condition)
//
// which is one instruction for 512 rows with AVX-512. Bit k of a row's leaf number is then the
// parity of from[j] over the multiples j of 2^k.
//
// Needs from the instruction set: add_from_registers.
#pragma once

#include "collect.hpp"
#include "conditions.hpp"

namespace fastforest {
namespace {

template <int Size>
struct TreeScratch {
  Mask<Size>* from;
  uint8_t* leaf_bytes;
  uint32_t* leaves;

  TreeScratch(Arena& arena, const Model& model)
      : from(arena.take<Mask<Size>>(n_masks(model))),
        leaf_bytes(arena.take<uint8_t>(2 * 8 * Size)),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  static int n_masks(const Model& model) { return int(round_up(model.sweep.most_leaves, 32)) + 1; }
};

template <int Size>
FF_INLINE void sweep_splits(const SweepSplit* splits, ptrdiff_t n_splits, Mask<Size>* conditions,
                            Mask<Size>* from) {
  FF_UNROLL_BY(4)
  for (ptrdiff_t i = 0; i < n_splits; ++i) {
    const SweepSplit& split = splits[i];
    const Mask<Size> going_right = mask_at(from, split.lo) & mask_at(conditions, split.condition);
    mask_at(from, split.mid).set(mask_at(from, split.hi) | going_right);
  }
}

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

template <class Sum>
FF_INLINE bool add_small_tree(const Block& block, int tree, int n_leaves, const uint8_t* leaves) {
  return add_from_registers(values_of<Sum>(*block.model, tree), n_leaves, leaves, block.n_rows,
                            sums_for<Sum>(block, tree, 0));
}

template <int Size>
FF_NOINLINE void sweep_trees(const Block& block, Mask<Size>* conditions, const TreeScratch<Size> scratch) {
  const Model& model = *block.model;
  const bool adds_single_values = !block.leaves && model.leaf_width == 1 && adds_constants(model);
  Mask<Size>* from = scratch.from;
  uint8_t* bytes = scratch.leaf_bytes;
  from[0].set(Mask<Size>::filled(~uint64_t(0)));
  for (int tree = block.first_tree, n_dirty = scratch.n_masks(model); tree < block.stop_tree; ++tree) {
    const int n_leaves = leaf_count(model, tree);
    if (n_dirty > n_leaves) memset(from + n_leaves, 0, size_t(n_dirty - n_leaves) * Size);
    n_dirty = n_leaves;
    sweep_splits(model.sweep.splits + first_split(model, tree), n_leaves - 1, conditions, from);
    if (n_leaves > 256) {
      number_leaves<16>(from, n_leaves, bytes);
      for (int row = 0; row < 8 * Size; ++row) scratch.leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
      collect<uint32_t>(block, {tree, 1, 0, block.n_rows, scratch.leaves, 0, 1});
      continue;
    }
    if (n_leaves <= 16)
      number_leaves<4>(from, n_leaves, bytes);
    else if (n_leaves <= 32)
      number_leaves<5>(from, n_leaves, bytes);
    else
      number_leaves<8>(from, n_leaves, bytes);
    const bool is_added = adds_single_values && (model.float32_sums ? add_small_tree<float>(block, tree, n_leaves, bytes)
                                                                    : add_small_tree<double>(block, tree, n_leaves, bytes));
    if (!is_added) collect<uint8_t>(block, {tree, 1, 0, block.n_rows, bytes, 0, 1});
  }
}

template <int Size, class Key>
struct SweepScratch {
  ConditionScratch<Size, Key> columns;
  TreeScratch<Size> trees;

  SweepScratch(Arena& arena, const Model& model) : columns(arena, model), trees(arena, model) {}
};

// Calls `action` with the narrowest mask that holds the rows: narrow masks stay in cache.
template <class Action>
void with_mask_for(int n_rows, Action action) {
  if (n_rows <= 64) return action(Mask<8>{});
  if (n_rows <= 128) return action(Mask<16>{});
  if (n_rows <= 256) return action(Mask<32>{});
  action(Mask<64>{});
}

template <class Key>
void sweep(const Block& block) {
  with_mask_for(block.n_rows, [&](auto mask) {
    Arena arena{block.scratch};
    const SweepScratch<sizeof mask, Key> scratch(arena, *block.model);
    test_conditions(block, scratch.columns);
    sweep_trees(block, scratch.columns.conditions, scratch.trees);
  });
}

}  // namespace
}  // namespace fastforest
