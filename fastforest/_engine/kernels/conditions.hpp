// The first half of the sweep: for each distinct test in the forest, the mask of rows that go
// right.
//
// Each row sets its bit in the bucket of its rank or category. "Above threshold i" is then the
// union of the buckets above i, and "in this set" the union of its members' buckets.
#pragma once

#include "keys.hpp"
#include "masks.hpp"
#include "ranks.hpp"

namespace fastforest {
namespace {

constexpr int kColumnsAtOnce = 8;
// Not a power of two, so that the columns do not compete for the same cache sets.
constexpr int kKeyColumnStep = kSweepRows + 16;

template <int Size, class Key>
FF_NOINLINE void fill_buckets(const Key* __restrict ranks, int n_rows, int n_buckets,
                              Mask<Size>* buckets) {
  memset(buckets, 0, size_t(n_buckets) * Size);
  uint8_t* __restrict bytes = reinterpret_cast<uint8_t*>(buckets);
  for (int row = 0, bit = 1; row < n_rows; row += Size, bit <<= 1) {
    const int count = smaller(Size, n_rows - row);
    if (count == Size) {
      FF_UNROLL
      for (int i = 0; i < Size; ++i) bytes[size_t(ranks[row + i]) * Size + i] |= bit;
    } else {
      for (int i = 0; i < count; ++i) bytes[size_t(ranks[row + i]) * Size + i] |= bit;
    }
  }
}

template <int Size>
FF_NOINLINE void test_thresholds(const SweepTables& tables, int column, int n_buckets,
                                 Mask<Size>* buckets, Mask<Size>* conditions) {
  Mask<Size> at_least = Mask<Size>::filled(0);
#pragma GCC unroll 4
  for (ptrdiff_t rank = n_buckets - 1; rank > 0; --rank) {
    at_least = at_least | buckets[rank];
    buckets[rank].set(at_least);
  }
  const Mask<Size> missing[2] = {Mask<Size>::filled(0), buckets[0]};
  const uint32_t* numeric = tables.numeric;
  const int64_t stop = tables.condition_starts[column + 1];
#pragma GCC unroll 4
  for (int64_t i = tables.condition_starts[column]; i < stop; ++i)
    conditions[i].set(buckets[numeric[i] / 2] | missing[numeric[i] % 2]);
}

template <int Size>
FF_NOINLINE void test_sets(const Model& model, int column, const Mask<Size>* buckets,
                           Mask<Size>* conditions) {
  const SweepTables tables = model.sweep;
  const int64_t first_set = tables.condition_starts[model.first_categorical];
  const int64_t stop = tables.condition_starts[column + 1];
  for (int64_t i = tables.condition_starts[column]; i < stop; ++i) {
    const int64_t* bounds = tables.member_starts + (i - first_set);
    Mask<Size> in_set = Mask<Size>::filled(0);
    for (int64_t member = bounds[0]; member < bounds[1]; ++member)
      in_set = in_set | buckets[tables.members[member]];
    conditions[i].set(in_set);
  }
}

template <int Size, class Key>
void test_conditions(const Block& block, Key* keys, Mask<Size>* buckets, Mask<Size>* conditions) {
  const Model& model = *block.model;
  const int n_rows = block.n_rows, n_searched = int(round_up(n_rows, kSearchesInFlight));
  for (int first = 0; first < model.n_columns; first += kColumnsAtOnce) {
    const int n_columns = smaller(kColumnsAtOnce, model.n_columns - first);
    load_keys<Key>(model, *block.table,
                   {block.first_row, n_rows, first, n_columns, keys, 1, kKeyColumnStep});
    for (int column = first; column < first + n_columns; ++column) {
      Key* values = keys + (column - first) * kKeyColumnStep;
      if (column < model.first_categorical) {
        for (int row = n_rows; row < n_searched; ++row) values[row] = 0;
        rank_column(model, column, values, n_searched);
        const int n_buckets = model.ranks.counts[column] + 1;
        fill_buckets(values, n_rows, n_buckets, buckets);
        test_thresholds(model.sweep, column, n_buckets, buckets, conditions);
      } else {
        const int64_t* bounds = model.category_starts + (column - model.first_categorical);
        fill_buckets(values, n_rows, int(bounds[1] - bounds[0]) + 2, buckets);
        test_sets(model, column, buckets, conditions);
      }
    }
  }
}

}  // namespace
}  // namespace fastforest
