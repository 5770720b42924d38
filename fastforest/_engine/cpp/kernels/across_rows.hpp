// The first half of the across kernel: its tables, and from a row's keys its planes and bits.
// across.cpp has the method.
#pragma once

#include "shared/ranks.hpp"
#include "shared/totals.hpp"

#if FF_HAS_BYTE_SHUFFLE
namespace fastforest {
namespace {

// The top bit of a plane's index says that a missing value goes right. The rest is stored less
// kPlaneBias.
struct AcrossStep {
  uint8_t plane[kAcrossLanes], threshold[kAcrossLanes], lo[kAcrossLanes];
};

// A plane's value is the number of its bounds that are below the key. They are the top 32 bits of
// keys, as signed numbers, in runs of kPlaneRun. The run is found for many planes at once.
struct PlaneChunk {
  int32_t column[kPlaneRun], first_rank[kPlaneRun], first_bound[kPlaneRun];
  int32_t last_of_run[kPlaneRun - 1][kPlaneRun];
};

// Rows go left from key `missing_right` on, for `n_left` keys.
// Its numbers are unaligned, which spares a quarter of its size.
struct LoneSplit {
  uint8_t n_left[8], column[4], place[4], missing_right, bit;
};

// The same for adjacent leaves of one tree, where item j is the split before leaf j. `lo` counts
// from the end of the twig, but its first item is the number of the first leaf.
struct Twig {
  uint8_t plane[kTwigLeaves], threshold[kTwigLeaves], lo[kTwigLeaves];
};

// A row's bits are [step / 8][lane], of which bit 7 - step % 8 says that it goes right. Two bytes
// for each twig follow, from word `n_steps` on, lowest bit first.
struct AcrossTables {
  RankTables ranks;
  const AcrossStep* steps;
  const int64_t* step_starts;  // per group of kAcrossLanes trees
  const Twig* twigs;
  const int64_t* twig_starts;  // per group
  const uint16_t* exits;  // a twig of the group, for each lane of the group's start and each step
  const PlaneChunk* planes;
  const int32_t* bounds;
  const uint64_t* code_bits;  // per code of each categorical column
  const LoneSplit* lone_splits;
  ptrdiff_t n_planes, n_lone_splits, n_steps, n_twigs, n_bit_words;
};

FF_INLINE bool needs_bits(const Model& model, const AcrossTables& tables) {
  return has_categories(model) || tables.n_lone_splits;
}

template <class Key>
FF_NOINLINE size_t value_by_whole_key(const AcrossTables& tables, size_t plane, const Key* keys) {
  const PlaneChunk& chunk = tables.planes[plane / kPlaneRun];
  const int column = chunk.column[plane % kPlaneRun];
  const int rank = int(SearchTree<Key>(tables.ranks, column).rank(keys[column]));
  return smaller(larger(rank - chunk.first_rank[plane % kPlaneRun], 1), 255);
}

// Returns whether a plane has a missing value. Short passes let their loads overlap.
template <class Key>
FF_NOINLINE bool fill_planes(const AcrossTables& tables, const Key* keys,
                             uint8_t* __restrict planes) {
  constexpr int kWords = kVectorBytes / 4;
  using Words = typename Values<int32_t, kWords>::Type;
  const size_t n_planes = tables.n_planes;
  const PlaneChunk* chunks = tables.planes;
  const int32_t* bounds = tables.bounds;
  alignas(64) int32_t tops[kMostPlanes], runs[kMostPlanes], below[kMostPlanes];
  for (size_t first = 0; first < n_planes; first += kWords) {
    const PlaneChunk& chunk = chunks[first / kPlaneRun];
    const int32_t* columns = chunk.column + first % kPlaneRun;
    Words top = {}, count = {};
    FF_UNROLL
    for (int i = 0; i < kWords; ++i)
      top[i] = int32_t(keys[opaque(ptrdiff_t(columns[i]))] >> (8 * sizeof(Key) - 32));
    top ^= INT32_MIN;
    FF_UNROLL
    for (const int32_t* lasts : chunk.last_of_run)
      count -= read_as<Words>(lasts + first % kPlaneRun) < top;
    write_as(tops + first, top), write_as(below + first, count * kPlaneRun);
    write_as(runs + first,
             count * kPlaneRun + read_as<Words>(chunk.first_bound + first % kPlaneRun));
  }
  size_t less_one = 0;
  FF_UNROLL_BY(2)
  for (size_t i = 0; i < n_planes; ++i) {
    const int32_t* run = bounds + runs[i];
    const size_t in_run = count_below(run, tops[i]);
    size_t value = uint32_t(below[i]) + in_run;
    if (sizeof(Key) == 8 && run[in_run] == *opaque(tops + i))
      value = value_by_whole_key(tables, i, keys);
    less_one |= value - 1;
    planes[i] = uint8_t(value - kPlaneBias);
  }
  return less_one > 255;
}

template <class Key>
FF_NOINLINE void fill_bits(const Model& model, const AcrossTables& tables, const Key* keys,
                           uint64_t* __restrict bits) {
  const int64_t n_words = tables.n_bit_words;
  const int last = model.n_columns - model.first_categorical - 1;
  const auto bits_for = [&](int k) {
    const Key code = keys[model.first_categorical + k];
    return tables.code_bits + (model.category_starts[k] + 2 * k + code) * n_words;
  };
  if (last < 0) memset(bits, 0, n_words * sizeof *bits);
  // Three columns at a time, since stores are the limit.
  for (int k = 0; k <= last; k += 3) {
    const uint64_t *a = bits_for(k), *b = bits_for(smaller(k + 1, last)),
                   *c = bits_for(smaller(k + 2, last));
    for (int64_t i = 0; i < n_words; ++i) bits[i] = a[i] | b[i] | c[i] | (k ? bits[i] : 0);
  }
  uint8_t* __restrict bytes = reinterpret_cast<uint8_t*>(bits);
  const LoneSplit* stop = tables.lone_splits + tables.n_lone_splits;
  FF_UNROLL_BY(4)
  for (const LoneSplit* split = tables.lone_splits; split < stop; ++split) {
    const uint64_t key = uint64_t(keys[read_as<uint32_t>(split->column)]) - split->missing_right;
    bytes[read_as<uint32_t>(split->place)] |=
        split->bit & add_both_less(~size_t(0), 0, key, read_as<uint64_t>(split->n_left));
  }
}

}  // namespace
}  // namespace fastforest
#endif
