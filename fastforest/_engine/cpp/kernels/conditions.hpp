// The first half of the sweep: for each distinct test in the forest, the mask of rows that go
// right.
#pragma once

#include "category_sets.hpp"
#include "shared/keys.hpp"
#include "shared/masks.hpp"
#include "shared/prefetch.hpp"
#include "shared/ranks.hpp"

namespace fastforest {
namespace {

// A condition that joins two digit masks.
struct DigitPair {
  uint32_t high, low;
};

// The masks of a block are: two empty ones, every numeric column's digits, then the conditions.
// Tables give the place of a mask as a multiple of its index that suits x86 addressing.
struct ConditionTables {
  RankTables ranks;
  const int32_t* digit_starts;      // per numeric column
  const int32_t* condition_starts;  // per column
  const DigitPair* thresholds;      // per numeric condition
  SetTables sets;
};

constexpr int kColumnsAtOnce = 256;

// Sets at_least[v], for every v below 2^n_bits, to the rows whose number in `bits` is v or more.
template <int Size>
FF_INLINE void compare_with_all(const Mask<Size>* bits, int n_bits, Mask<Size>* at_least) {
  at_least[0].set(Mask<Size>::filled(~uint64_t(0)));
  for (int k = 0; k < n_bits; ++k) {
    const Mask<Size> bit = bits[k];
    for (ptrdiff_t v = 0, half = ptrdiff_t(1) << k; v < half; ++v) {
      const Mask<Size> below = at_least[v];
      at_least[v + half].set(bit & below);
      at_least[v].set(bit | below);
    }
  }
}

// A rank is split into a high and a low digit, and each digit is compared with all its values:
//
//     rank >= (h, l)   is   high >= h + 1  or  (high >= h  and  low >= l)
//
// `digits` holds the masks for the low digit, for the high, and for the high or missing.
template <int Size>
FF_NOINLINE void compare_digits(const uint8_t* low_bytes, const uint8_t* high_bytes, int n_bits,
                                Mask<Size>* digits) {
  Mask<Size> bits[16];
  masks_from_bytes(low_bytes, bits);
  if (n_bits > 8) masks_from_bytes(high_bytes, bits + 8);
  const int low_bits = (n_bits + 1) / 2, n_high = 1 << (n_bits - low_bits);
  Mask<Size>*high = digits + (1 << low_bits), *high_or_missing = high + n_high + 1;
  compare_with_all(bits, low_bits, digits);
  compare_with_all(bits + low_bits, n_bits - low_bits, high);
  high[n_high].set(Mask<Size>::filled(0));
  Mask<Size> missing = Mask<Size>::filled(~uint64_t(0));
  for (int k = 0; k < n_bits; ++k) missing = missing ^ (missing & bits[k]);
  for (int v = 0; v <= n_high; ++v) high_or_missing[v].set(high[v] | missing);
}

template <int Size>
FF_INLINE Mask<Size> join_digits(Mask<Size>* masks, const DigitPair& test) {
  const auto [high, low] = read_two_words(&test);
  return mask_at(masks + 1, high) | (mask_at(masks, high) & mask_at(masks, low));
}

template <int Size>
FF_NOINLINE void test_thresholds(const DigitPair* tests, int64_t count, Mask<Size>* masks,
                                 Mask<Size>* conditions) {
  FF_UNROLL_BY(4)
  for (int64_t i = 0; i < count; ++i) conditions[i].set(join_digits(masks, tests[i]));
}

template <int Size, class Key>
struct ConditionScratch {
  // Not a power of two, so that the columns do not compete for the same cache sets.
  static constexpr int kRankStep = 8 * Size + 64;
  uint8_t *low_ranks, *high_ranks;
  Key* codes;
  Mask<Size>*buckets, *masks;

  ConditionScratch(Arena& arena, const Model& model, const ConditionTables& tables,
                   size_t n_more_masks = 0)
      : low_ranks(
            arena.take<uint8_t>(smaller(kColumnsAtOnce, model.first_categorical) * kRankStep)),
        high_ranks(
            arena.take<uint8_t>(smaller(kColumnsAtOnce, model.first_categorical) * kRankStep)),
        codes(arena.take<Key>(8 * Size)),
        buckets(arena.take<Mask<Size>>(tables.sets.most_buckets)),
        masks(arena.take<Mask<Size>>(
            tables.condition_starts[model.n_columns] +
            larger<size_t>(n_more_masks, has_categories(model) ? kSetsAtOnce : 0))) {}
};

template <int Size, class Key>
void test_conditions(const Block& block, const ConditionTables& tables,
                     const ConditionScratch<Size, Key>& scratch, RowPrefetcher& next_rows) {
  const Model& model = *block.model;
  const int32_t* starts = tables.condition_starts;
  Mask<Size>* masks = scratch.masks;
  masks[0].set(Mask<Size>::filled(0)), masks[1].set(Mask<Size>::filled(0));
  for (int column = 0; column < model.first_categorical; ++column) {
    const ptrdiff_t at = column % kColumnsAtOnce * scratch.kRankStep;
    if (at == 0) {
      const int count = smaller(kColumnsAtOnce, model.first_categorical - column);
      rank_rows(block, tables.ranks,
                {block.first_row, block.n_rows, column, count, scratch.low_ranks,
                 scratch.high_ranks, scratch.kRankStep});
    }
    next_rows.step();
    compare_digits(scratch.low_ranks + at, scratch.high_ranks + at, tables.ranks.levels[column],
                   masks + tables.digit_starts[column]);
    test_thresholds(tables.thresholds + (starts[column] - starts[0]),
                    starts[column + 1] - starts[column], masks, masks + starts[column]);
  }
  for (int column = model.first_categorical; column < model.n_columns; ++column) {
    const int place = column - model.first_categorical;
    const int64_t n_codes = model.category_starts[place + 1] - model.category_starts[place] + 2;
    const int64_t n_sets = starts[column + 1] - starts[column];
    const int64_t* bounds = tables.sets.bit_starts + place;
    next_rows.step();
    if (!n_sets) continue;
    load_codes<Size>(block, column, scratch.codes);
    if (bounds[0] < bounds[1]) {
      transpose_sets(tables.sets.bits + bounds[0], tables.sets.bits + bounds[1], n_codes,
                     scratch.codes, masks + starts[column]);
    } else {
      fill_buckets(scratch.codes, block.n_rows, n_codes, scratch.buckets);
      join_buckets(tables.sets.member_starts + (starts[column] - starts[model.first_categorical]),
                   tables.sets.members, n_sets, scratch.buckets, masks + starts[column]);
    }
  }
}

}  // namespace
}  // namespace fastforest
