// The first half of the sweep: for each distinct test in the forest, the mask of rows that go
// right.
#pragma once

#include "shared/keys.hpp"
#include "shared/masks.hpp"
#include "shared/prefetch.hpp"
#include "shared/ranks.hpp"

namespace fastforest {
namespace {

// The sweep's tables give the place of a mask as a multiple of its index that suits x86 addressing.
// A split's four places share two words, because loads are what limit the sweep.
struct SweepSplit {
  uint32_t lo_and_hi, mid_and_condition;
};

// A condition that joins two digit masks.
struct SweepThreshold {
  uint32_t high, low;
};

// The masks of a block are: an empty one, every numeric column's digits, then the conditions.
struct SweepTables {
  RankTables ranks;
  const SweepSplit* splits;           // tree by tree, parents first
  const SweepThreshold* split_tests;  // per split, in place of its condition; may be null
  const int64_t* digit_starts;        // per numeric column
  const int64_t* condition_starts;    // per column
  const SweepThreshold* thresholds;   // per numeric condition
  const int64_t* member_starts;       // per categorical condition
  const uint32_t* members;            // the buckets of the codes that go right, in fours
  const int64_t* split_starts;
  ptrdiff_t most_buckets, most_leaves;
};

constexpr int kColumnsAtOnce = 8;
// Not a power of two, so that the columns do not compete for the same cache sets.
constexpr int kKeyColumnStep = kSweepRows + kRowPadding;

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
FF_NOINLINE void compare_digits(const uint32_t* __restrict ranks, int n_bits, Mask<Size>* digits) {
  Mask<Size> bits[16];
  for (int k = 0; k < n_bits; k += 8) {
    alignas(64) uint8_t bytes[8 * Size];
    for (int row = 0; row < 8 * Size; ++row) bytes[row] = uint8_t(ranks[row] >> k);
    masks_from_bytes(bytes, bits + k);
  }
  const int low_bits = n_bits / 2, n_high = 1 << (n_bits - low_bits);
  Mask<Size>*high = digits + (1 << low_bits), *high_or_missing = high + n_high + 1;
  compare_with_all(bits, low_bits, digits);
  compare_with_all(bits + low_bits, n_bits - low_bits, high);
  high[n_high].set(Mask<Size>::filled(0));
  Mask<Size> missing = Mask<Size>::filled(~uint64_t(0));
  for (int k = 0; k < n_bits; ++k) missing = missing ^ (missing & bits[k]);
  for (int v = 0; v <= n_high; ++v) high_or_missing[v].set(high[v] | missing);
}

template <int Size>
FF_INLINE Mask<Size> join_digits(Mask<Size>* masks, const SweepThreshold& test) {
  const size_t high = opaque(size_t(test.high)), low = test.low;
  return mask_at(masks + 1, high) | (mask_at(masks, high) & mask_at(masks, low));
}

template <int Size>
FF_NOINLINE void test_thresholds(const SweepThreshold* tests, int64_t count, Mask<Size>* masks,
                                 Mask<Size>* conditions) {
  FF_UNROLL_BY(4)
  for (int64_t i = 0; i < count; ++i) conditions[i].set(join_digits(masks, tests[i]));
}

// Each row sets its bit in the bucket of its code. The last bucket stays empty, to pad lists with.
template <int Size, class Key>
FF_NOINLINE void fill_buckets(const Key* __restrict codes, int n_rows, int64_t n_codes,
                              Mask<Size>* buckets) {
  memset(buckets, 0, (n_codes + 1) * Size);
  uint8_t* __restrict bytes = reinterpret_cast<uint8_t*>(buckets);
  for (int row = 0, bit = 1; row < n_rows; row += Size, bit <<= 1) {
    const int count = smaller(Size, n_rows - row);
    FF_UNROLL_BY(4)
    for (int i = 0; i < count; ++i) bytes[size_t(codes[row + i]) * Size + i] |= bit;
  }
}

template <int Size>
FF_NOINLINE void test_sets(const int64_t* member_starts, const uint32_t* members, int64_t count,
                           Mask<Size>* buckets, Mask<Size>* conditions) {
  const uint32_t* member = members + member_starts[0];
  for (int64_t i = 0; i < count; ++i) {
    Mask<Size> in_set = Mask<Size>::filled(0);
    for (const uint32_t* stop = members + member_starts[i + 1]; member < stop; member += 4) {
      in_set = in_set | mask_at(buckets, member[0]) | mask_at(buckets, member[1]);
      in_set = in_set | mask_at(buckets, member[2]) | mask_at(buckets, member[3]);
      in_set.keep_whole();
    }
    conditions[i].set(in_set);
  }
}

template <int Size, class Key>
struct ConditionScratch {
  Key* keys;
  uint32_t* ranks;
  Mask<Size>*buckets, *masks;

  ConditionScratch(Arena& arena, const Model& model, const SweepTables& tables)
      : keys(arena.take<Key>(kColumnsAtOnce * kKeyColumnStep)),
        ranks(arena.take<uint32_t>(kSweepRows)),
        buckets(arena.take<Mask<Size>>(tables.most_buckets)),
        masks(arena.take<Mask<Size>>(tables.condition_starts[model.n_columns])) {}
};

template <int Size, class Key>
void test_column(const Model& model, const SweepTables& tables, int column, Key* keys, int n_rows,
                 const ConditionScratch<Size, Key>& scratch) {
  const int64_t first = tables.condition_starts[column];
  const int64_t count = tables.condition_starts[column + 1] - first;
  if (column < model.first_categorical) {
    const SearchTree<Key> tree(tables.ranks, column);
    rank_column(tree, keys, n_rows, scratch.ranks);
    compare_digits(scratch.ranks, tree.levels, scratch.masks + tables.digit_starts[column]);
    test_thresholds(tables.thresholds + (first - tables.condition_starts[0]), count, scratch.masks,
                    scratch.masks + first);
  } else {
    const int64_t* bounds = model.category_starts + (column - model.first_categorical);
    const int64_t first_set = first - tables.condition_starts[model.first_categorical];
    fill_buckets(keys, n_rows, bounds[1] - bounds[0] + 2, scratch.buckets);
    test_sets(tables.member_starts + first_set, tables.members, count, scratch.buckets,
              scratch.masks + first);
  }
}

template <int Size, class Key>
void test_conditions(const Block& block, const SweepTables& tables,
                     const ConditionScratch<Size, Key>& scratch, RowPrefetcher& next_rows) {
  const Model& model = *block.model;
  scratch.masks[0].set(Mask<Size>::filled(0));
  memset(scratch.ranks, 0, 8 * Size * sizeof(uint32_t));
  for (int first = 0; first < model.n_columns; first += kColumnsAtOnce) {
    const int n_columns = smaller(kColumnsAtOnce, model.n_columns - first);
    load_keys<Key>(
        model, *block.table,
        {block.first_row, block.n_rows, first, n_columns, scratch.keys, 1, kKeyColumnStep});
    for (int i = 0; i < n_columns; ++i) {
      next_rows.step();
      test_column(model, tables, first + i, scratch.keys + i * kKeyColumnStep, block.n_rows,
                  scratch);
    }
  }
}

}  // namespace
}  // namespace fastforest
