// The sweep: up to 512 rows at once, one bit each, through every split of a tree.
//
// Let from[j] be the mask of rows whose leaf is number j or further right. A split with leaves
// lo:mid on its left and mid:hi on its right gives
//
//     from[mid] = from[hi] | (from[lo] & condition)
//
// which is one instruction for 512 rows with AVX-512. Bit k of a row's leaf number is then the
// parity of from[j] over the multiples j of 2^k.
#include "conditions.hpp"
#include "leaf_queue.hpp"

namespace fastforest {
namespace {

// A split's four places share two words, because loads are what limit the sweep.
struct SweepSplit {
  uint32_t lo_and_hi, mid_and_condition;
};

struct SweepTables {
  ConditionTables conditions;
  const SweepSplit* splits;      // tree by tree, parents first
  const DigitPair* split_tests;  // per split, in place of its condition; may be null
  const int64_t* split_starts;
  ptrdiff_t most_leaves;
};

template <int Size, class Key>
struct SweepScratch {
  ConditionScratch<Size, Key> conditions;
  int n_from;
  Mask<Size>* from;
  LeafQueue queue;
  uint32_t* leaves;

  SweepScratch(Arena& arena, const Block& block, const SweepTables& tables)
      : conditions(arena, *block.model, tables.conditions),
        n_from(int(round_up(tables.most_leaves, 32)) + 1),
        from(arena.take<Mask<Size>>(n_from)),
        queue(arena, block, 8 * Size),
        leaves(arena.take<uint32_t>(8 * Size)) {}
};

template <bool JoinDigits, int Size>
FF_NOINLINE void sweep_splits(const SweepTables& tables, ptrdiff_t first, ptrdiff_t n_splits,
                              Mask<Size>* masks, Mask<Size>* from) {
  const SweepSplit* splits = tables.splits + first;
  const DigitPair* tests = JoinDigits ? tables.split_tests + first : nullptr;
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

template <int Size, class Key>
void sweep(const Block& block) {
  const SweepTables& tables = tables_of<SweepTables>(block);
  Arena arena{block.scratch};
  SweepScratch<Size, Key> scratch(arena, block, tables);
  RowPrefetcher next_rows(block);
  if (!block.is_prepared) test_conditions(block, tables.conditions, scratch.conditions, next_rows);
  Mask<Size>*masks = scratch.conditions.masks, *from = scratch.from;
  from[0].set(Mask<Size>::filled(~uint64_t(0)));
  int n_dirty = scratch.n_from;
  for (int tree = block.first_tree; tree < block.stop_tree; ++tree) {
    const ptrdiff_t first = tables.split_starts[tree];
    const int n_leaves = int(tables.split_starts[tree + 1] - first) + 1;
    if (n_dirty > n_leaves) memset(from + n_leaves, 0, size_t(n_dirty - n_leaves) * Size);
    n_dirty = n_leaves;
    next_rows.step();
    tables.split_tests ? sweep_splits<true>(tables, first, n_leaves - 1, masks, from)
                       : sweep_splits<false>(tables, first, n_leaves - 1, masks, from);
    collect_swept(from, tree, n_leaves, scratch.queue, scratch.leaves);
  }
}

template <class Key>
struct Sweep {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) {
      SweepScratch<sizeof mask, Key>(arena, block, tables_of<SweepTables>(block));
    });
  }

  static void run(const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) { sweep<sizeof mask, Key>(block); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sweep, SweepTables, Sweep)
