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

constexpr int kLeafBits = 16;

template <int Size, class Key>
struct SweepScratch {
  Key* keys;
  Mask<Size>*buckets, *conditions, *from;
  uint8_t* leaf_bytes;
  uint32_t* leaves;

  SweepScratch(Arena& arena, const Model& model)
      : keys(arena.take<Key>(kColumnsAtOnce * kKeyColumnStep)),
        buckets(arena.take<Mask<Size>>(model.sweep.most_buckets)),
        conditions(arena.take<Mask<Size>>(model.sweep.condition_starts[model.n_columns])),
        from(arena.take<Mask<Size>>(model.sweep.most_leaves + 8)),
        leaf_bytes(arena.take<uint8_t>(2 * 8 * Size)),
        leaves(arena.take<uint32_t>(8 * Size)) {}
};

template <int Size>
FF_INLINE Mask<Size>& mask_at(Mask<Size>* masks, size_t word_offset) {
  return *reinterpret_cast<Mask<Size>*>(reinterpret_cast<char*>(masks) + word_offset * (Size / 8));
}

template <int Size>
FF_INLINE void sweep_splits(const SweepSplit* splits, int n_leaves, Mask<Size>* conditions,
                            Mask<Size>* from) {
  from[0].set(Mask<Size>::filled(~uint64_t(0)));
  FF_UNROLL
  for (int i = 0; i < 8; ++i) from[n_leaves + i].set(Mask<Size>::filled(0));
#pragma GCC unroll 2
  for (const SweepSplit* split = splits; split < splits + (n_leaves - 1); ++split)
    mask_at(from, split->mid)
        .set(mask_at(from, split->hi) |
             (mask_at(from, split->lo) & mask_at(conditions, split->condition)));
}

// Writes byte 0 of every row's leaf number, then, if `Bits` is 16, byte 1.
template <int Bits, int Size>
FF_INLINE void number_leaves(const Mask<Size>* from, int n_leaves, uint8_t* leaf_bytes) {
  Mask<Size> bits[Bits];
  FF_UNROLL
  for (int k = 0; k < Bits; ++k) bits[k] = Mask<Size>::filled(0);
  // Each from[j] goes to one bit only, that of j's lowest set bit: this is the Gray code.
  for (int j = 0; j + 1 < n_leaves; j += 8) {
    const Mask<Size>* run = from + j;
    bits[0] = bits[0] ^ run[1] ^ run[3] ^ run[5] ^ run[7];
    bits[1] = bits[1] ^ run[2] ^ run[6];
    bits[2] = bits[2] ^ run[4];
  }
  FF_UNROLL
  for (int k = 3; k < Bits; ++k)
    for (int j = 1 << k; j < n_leaves; j += 2 << k) bits[k] = bits[k] ^ from[j];
  FF_UNROLL
  for (int k = Bits - 2; k >= 0; --k) bits[k] = bits[k] ^ bits[k + 1];
  for (int k = 0; k < Bits; k += 8) bytes_from_masks(bits + k, leaf_bytes + k * Size);
}

template <class Sum>
FF_INLINE bool add_small_tree(const Block& block, int tree, int n_leaves, const uint8_t* leaves) {
  const Model& model = *block.model;
  if (block.leaves || model.leaf_width != 1 || model.combine != kAdd || model.linear_constants)
    return false;
  return add_from_registers(values_of<Sum>(model, tree), n_leaves, leaves, block.n_rows,
                            sums_for<Sum>(block, tree, 0));
}

template <int Size>
FF_NOINLINE void sweep_trees(const Block& block, Mask<Size>* conditions, Mask<Size>* from,
                             uint8_t* leaf_bytes, uint32_t* leaves) {
  const Model& model = *block.model;
  for (int tree = block.first_tree; tree < block.stop_tree; ++tree) {
    const int n_leaves = leaf_count(model, tree);
    sweep_splits(model.sweep.splits + first_split(model, tree), n_leaves, conditions, from);
    if (n_leaves <= 256) {
      number_leaves<8>(from, n_leaves, leaf_bytes);
      const bool added = model.float32_sums
                             ? add_small_tree<float>(block, tree, n_leaves, leaf_bytes)
                             : add_small_tree<double>(block, tree, n_leaves, leaf_bytes);
      if (!added) collect<uint8_t>(block, {tree, 1, 0, block.n_rows, leaf_bytes, 0});
    } else {
      number_leaves<kLeafBits>(from, n_leaves, leaf_bytes);
      for (int row = 0; row < 8 * Size; ++row)
        leaves[row] = leaf_bytes[row] | leaf_bytes[8 * Size + row] << 8;
      collect<uint32_t>(block, {tree, 1, 0, block.n_rows, leaves, 0});
    }
  }
}

template <int Size, class Key>
void sweep_with(const Block& block) {
  Arena arena{block.scratch};
  const SweepScratch<Size, Key> scratch(arena, *block.model);
  test_conditions(block, scratch.keys, scratch.buckets, scratch.conditions);
  sweep_trees(block, scratch.conditions, scratch.from, scratch.leaf_bytes, scratch.leaves);
}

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
  with_mask_for(block.n_rows, [&](auto mask) { sweep_with<sizeof mask, Key>(block); });
}

}  // namespace
}  // namespace fastforest
