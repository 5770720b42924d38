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
// Needs from the instruction set: kMostBytesInRegisters and, unless that is 0, add_from_registers.
#pragma once

#include "collect.hpp"
#include "conditions.hpp"

namespace fastforest {
namespace {

// Trees whose leaves wait to be added together, which spares loads and stores of the sums. Their
// values must fit the level-1 cache.
FF_INLINE int trees_per_add(const Model& model) {
  const int per_output = model.sweep.most_leaves * model.leaf_width <= 128 ? 16 : 8;
  if (model.leaf_width > 1 || model.n_outputs == 1) return per_output;
  return smaller(8 * model.n_outputs, 256);
}

template <int Size>
struct TreeScratch {
  Mask<Size>* from;
  uint8_t* leaf_bytes;
  uint32_t* leaves;

  TreeScratch(Arena& arena, const Model& model)
      : from(arena.take<Mask<Size>>(n_masks(model))),
        leaf_bytes(arena.take<uint8_t>(trees_per_add(model) * 8 * Size)),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  static int n_masks(const Model& model) { return int(round_up(model.sweep.most_leaves, 32)) + 1; }
};

template <bool JoinDigits, int Size>
FF_INLINE void sweep_splits(const SweepTables& tables, ptrdiff_t first, ptrdiff_t n_splits,
                            Mask<Size>* masks, Mask<Size>* from) {
  const SweepSplit* splits = tables.splits + first;
  const SweepThreshold* tests = JoinDigits ? tables.split_tests + first : nullptr;
  FF_UNROLL_BY(4)
  for (ptrdiff_t i = 0; i < n_splits; ++i) {
    const uint32_t bounds = opaque(splits[i].lo_and_hi), rest = opaque(splits[i].mid_and_condition);
    const uint32_t lo = bounds & 0xffff, hi = bounds >> 16;
    const auto split = [&](uint32_t mid, const Mask<Size>& condition) {
      mask_at(from, mid).set(mask_at(from, hi) | (mask_at(from, lo) & condition));
    };
    // Not a conditional expression, which would copy the mask through narrower registers.
    if constexpr (JoinDigits)
      split(rest, join_digits(masks, tests[i]));
    else
      split(rest & ((1 << kSweepMidBits) - 1), mask_at(masks, rest >> kSweepMidBits));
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

FF_INLINE bool is_small_tree(const Block& block, int tree, int n_leaves) {
  const Model& model = *block.model;
  const bool sets_origins = block.spread_step && tree == block.first_tree;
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

// Fills `from` for each tree in turn, and calls `use(tree, n_leaves)`.
template <int Size, class Use>
FF_NOINLINE void sweep_trees(const Block& block, Mask<Size>* masks, const TreeScratch<Size> scratch,
                             RowPrefetcher next_rows, Use use) {
  const SweepTables tables = block.model->sweep;
  Mask<Size>* from = scratch.from;
  from[0].set(Mask<Size>::filled(~uint64_t(0)));
  int n_dirty = scratch.n_masks(*block.model);
  for (int tree = block.first_tree; tree < block.stop_tree; ++tree) {
    const int n_leaves = int(tables.leaf_starts[tree + 1] - tables.leaf_starts[tree]);
    if (n_dirty > n_leaves) memset(from + n_leaves, 0, size_t(n_dirty - n_leaves) * Size);
    n_dirty = n_leaves;
    next_rows.step();
    // A tree has one split fewer than leaves.
    const ptrdiff_t first = tables.leaf_starts[tree] - tree;
    tables.split_tests ? sweep_splits<true>(tables, first, n_leaves - 1, masks, from)
                       : sweep_splits<false>(tables, first, n_leaves - 1, masks, from);
    use(tree, n_leaves);
  }
}

// The leaves of the trees from `first_waiting` up to `tree` have been numbered but not collected.
template <int Size>
FF_INLINE void collect_swept(const Block& block, const TreeScratch<Size>& scratch, int tree,
                             int n_leaves, int& first_waiting) {
  const Model& model = *block.model;
  const auto collect_up_to = [&](int stop) {
    if (first_waiting < stop)
      collect<uint8_t>(block, {first_waiting, stop - first_waiting, 0, block.n_rows,
                               scratch.leaf_bytes, 8 * Size, 1});
    first_waiting = tree + 1;
  };
  if (n_leaves > 256) {
    collect_up_to(tree);
    uint8_t* bytes = scratch.leaf_bytes;
    number_leaves<16>(scratch.from, n_leaves, bytes);
    for (int row = 0; row < 8 * Size; ++row)
      scratch.leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
    return collect<uint32_t>(block, {tree, 1, 0, block.n_rows, scratch.leaves, 0, 1});
  }
  uint8_t* bytes = scratch.leaf_bytes + (tree - first_waiting) * 8 * Size;
  if (n_leaves <= 16)
    number_leaves<4>(scratch.from, n_leaves, bytes);
  else if (n_leaves <= 32)
    number_leaves<5>(scratch.from, n_leaves, bytes);
  else
    number_leaves<8>(scratch.from, n_leaves, bytes);
  if (is_small_tree(block, tree, n_leaves)) {
    collect_up_to(tree);
    add_small_tree(block, tree, n_leaves, bytes);
  } else if (tree + 1 - first_waiting == trees_per_add(model) || tree + 1 == block.stop_tree) {
    collect_up_to(tree + 1);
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
    const RowPrefetcher next_rows = test_conditions(block, scratch.columns);
    sweep_trees(block, scratch.columns.masks, scratch.trees, next_rows,
                [&block, trees = scratch.trees, first_waiting = block.first_tree](
                    int tree, int n_leaves) mutable {
                  collect_swept(block, trees, tree, n_leaves, first_waiting);
                });
  });
}

}  // namespace
}  // namespace fastforest
