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
#include "swept_trees.hpp"

namespace fastforest {
namespace {

// A split is one word, because loads are what limit the sweep. Its fields are indices of masks.
// Where it joins digits, kTest is the high digit, and the low one is kTest + 1 - kGap.
struct Field {
  int first_bit, n_bits;

  template <int Size>
  FF_INLINE size_t bytes_in(uint64_t split) const {
    // x86 has a rotation that keeps its operand, and no such shift by a constant.
    const int turn = (first_bit + 64 - log2_of(Size)) % 64;
    const uint64_t turned = split >> turn | split << (64 - turn) % 64;
    return opaque(size_t(opaque(turned) & ((uint64_t(1) << n_bits) - 1) * Size));
  }
};

constexpr Field kLo = {0, kSweepLeafBits}, kMid = {kSweepLeafBits, kSweepLeafBits},
                kHi = {2 * kSweepLeafBits, kSweepLeafBits}, kTest = {3 * kSweepLeafBits, kMaskBits},
                kGap = {kTest.first_bit + kMaskBits, 64 - kTest.first_bit - kMaskBits};
static_assert(kGap.n_bits >= 10, "a column of 16-bit ranks has 770 masks of digits");

struct SweepTables {
  ConditionTables conditions;
  const uint64_t* splits;  // tree by tree, parents first
  const int64_t* split_starts;
  ptrdiff_t most_leaves, joins_digits;
};

template <int Size, class Key>
struct SweepScratch {
  ConditionScratch<Size, Key> conditions;
  SweptTrees<Size> trees;

  SweepScratch(Arena& arena, const Block& block, const SweepTables& tables)
      : conditions(arena, *block.model, tables.conditions),
        trees(arena, block, tables.most_leaves) {}
};

// Calls `take(split, index of its tree's from[0])` for each split of two trees, which take turns.
template <class Take>
FF_INLINE void for_each_split(const uint64_t* splits, const SweptTree first, const SweptTree second,
                              Take take) {
  const uint64_t *a = splits + first.first_split, *b = splits + second.first_split;
  const uint64_t *stop_a = a + first.n_splits, *stop_b = b + second.n_splits;
  FF_UNROLL_BY(2)
  for (const uint64_t* stop = a + smaller(first.n_splits, second.n_splits); a < stop; ++a, ++b)
    take(*a, 0), take(*b, -kSecondTree);
  FF_UNROLL_BY(4)
  for (; a < stop_a; ++a) take(*a, 0);
  for (; b < stop_b; ++b) take(*b, -kSecondTree);
}

template <bool JoinsDigits, int Size>
FF_NOINLINE FF_FLATTEN void sweep_splits(const uint64_t* splits, const SweptTree first,
                                         const SweptTree second, Mask<Size>* of_first,
                                         Mask<Size>* all_masks) {
  const MaskArray<Size> from(of_first), masks(all_masks);
  for_each_split(splits, first, second, [=](uint64_t split, ptrdiff_t origin) {
    const auto set = [&](const Mask<Size>& condition) {
      const Mask<Size> lo = from.at(kLo.bytes_in<Size>(split), origin),
                       hi = from.at(kHi.bytes_in<Size>(split), origin);
      from.set(kMid.bytes_in<Size>(split), origin, hi | (lo & condition));
    };
    const size_t test = kTest.bytes_in<Size>(split);
    // Not a conditional expression, which would copy the mask through narrower registers.
    if constexpr (JoinsDigits)
      set(masks.at(test, 1) |
          (masks.at(test, 0) & masks.at(opaque(test - kGap.bytes_in<Size>(split)), 1)));
    else
      set(masks.at(test, 0));
  });
}

template <int Size, class Key>
void sweep(const Block& block) {
  const SweepTables& tables = tables_of<SweepTables>(block);
  Arena arena{block.scratch};
  SweepScratch<Size, Key> scratch(arena, block, tables);
  RowPrefetcher next_rows(block);
  if (!block.is_prepared) test_conditions(block, tables.conditions, scratch.conditions, next_rows);
  Mask<Size>* masks = scratch.conditions.masks;
  const auto fill = tables.joins_digits ? sweep_splits<true, Size> : sweep_splits<false, Size>;
  scratch.trees.run(tables.split_starts, [&](SweptTree first, SweptTree second) {
    next_rows.step(), next_rows.step();
    fill(tables.splits, first, second, scratch.trees.from, masks);
  });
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
