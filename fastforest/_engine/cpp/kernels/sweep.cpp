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
  SweptTrees<Size> trees;

  SweepScratch(Arena& arena, const Block& block, const SweepTables& tables)
      : conditions(arena, *block.model, tables.conditions),
        trees(arena, block, tables.most_leaves) {}
};

template <bool JoinDigits, int Size>
FF_NOINLINE void sweep_splits(const SweepTables& tables, const SweptTree<Size>& first,
                              const SweptTree<Size>& second, Mask<Size>* masks) {
  const SweepSplit* splits = tables.splits;
  const DigitPair* tests = tables.split_tests;
  for_each_split(first, second, [=](ptrdiff_t i, Mask<Size>* from) {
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
  scratch.trees.run(tables.split_starts, [&](const auto& first, const auto& second) {
    next_rows.step(), next_rows.step();
    tables.split_tests ? sweep_splits<true>(tables, first, second, masks)
                       : sweep_splits<false>(tables, first, second, masks);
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
