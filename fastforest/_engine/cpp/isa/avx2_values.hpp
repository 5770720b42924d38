// Looks leaf values up in registers with AVX2. A shuffle fetches one byte of each value.
#pragma once

#include "shared/totals.hpp"

namespace fastforest {
namespace {

constexpr int kMostFloatsInRegisters = 64, kMostDoublesInRegisters = 16;
constexpr int kRowsPerLookup = 32;
constexpr bool kLooksUpForStd = false;

// A double takes a shuffle for each row, which beats a load only where two start in a cycle. The
// CPUs with VPCLMULQDQ are of that kind: Zen 3 and Ice Lake onwards.
template <class Value>
constexpr bool is_worth_looking_up(int n_rows) {
  return n_rows >= 64 && (sizeof(Value) == 4 || __builtin_cpu_supports("vpclmulqdq"));
}

// Turns four vectors, of which the k-th has byte k of each word, into the words.
FF_INLINE void join_bytes(Bytes* four) {
  const Bytes a = _mm256_unpacklo_epi8(four[0], four[1]),
              b = _mm256_unpackhi_epi8(four[0], four[1]);
  const Bytes c = _mm256_unpacklo_epi8(four[2], four[3]),
              d = _mm256_unpackhi_epi8(four[2], four[3]);
  four[0] = _mm256_unpacklo_epi16(a, c), four[1] = _mm256_unpackhi_epi16(a, c);
  four[2] = _mm256_unpacklo_epi16(b, d), four[3] = _mm256_unpackhi_epi16(b, d);
}

// One 32-bit word of each of a tree's values, as [16 leaves][byte][leaf]. Each chunk is XORed with
// the one before; see shuffle_table.hpp.
template <int Chunks>
struct CutWords {
  alignas(32) uint8_t bytes[Chunks][4][16];

  // `eight_from(leaf)` gives the words of eight leaves.
  template <class Read>
  FF_INLINE void cut(Read eight_from) {
    Bytes before[2] = {};
    FF_UNROLL
    for (int chunk = 0; chunk < Chunks; ++chunk) {
      Bytes eights[2];
      FF_UNROLL
      for (int i = 0; i < 2; ++i) {
        const Bytes own = eight_from(16 * chunk + 8 * i);
        eights[i] = shuffle(own ^ before[i], repeat_16_bytes(kByByte)), before[i] = own;
      }
      write_as(&bytes[chunk], in_row_order(_mm256_unpacklo_epi32(eights[0], eights[1])));
      write_as(&bytes[chunk][2], in_row_order(_mm256_unpackhi_epi32(eights[0], eights[1])));
    }
  }

  // found[i] has the values of rows 4 * i to 4 * i + 3, and then of those 16 further on.
  FF_INLINE void look_up(Bytes leaves, Bytes (&found)[4]) const {
    FF_UNROLL
    for (int chunk = 0; chunk < Chunks; ++chunk, leaves = plus(leaves, -16)) {
      FF_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Bytes part = shuffle(repeat_16_bytes(bytes[chunk][k]), leaves);
        found[k] = chunk ? opaque_real(found[k] ^ part) : part;
      }
    }
    join_bytes(found);
  }
};

// A tree's values. `add` takes the sums of 16 rows in the low halves of vectors, and of the next 16
// in the high halves.
template <class Value, int Chunks>
struct CutValues;

template <int Chunks>
struct CutValues<float, Chunks> {
  CutWords<Chunks> words;

  FF_INLINE void cut(const float* values) {
    words.cut([=](int leaf) { return read_as<Bytes>(values + leaf); });
  }

  FF_INLINE void add(Bytes leaves, __m256 (&totals)[4]) const {
    Bytes found[4];
    words.look_up(leaves, found);
    FF_UNROLL
    for (int i = 0; i < 4; ++i) totals[i] += __m256(found[i]);
  }
};

template <int Chunks>
struct CutValues<double, Chunks> {
  CutWords<Chunks> low, high;

  template <int Order>
  static FF_INLINE Bytes halves(const double* eight) {
    const __m256 mixed =
        _mm256_shuffle_ps(read_as<__m256>(eight), read_as<__m256>(eight + 4), Order);
    return _mm256_permute4x64_epi64(Bytes(mixed), 0xd8);
  }

  FF_INLINE void cut(const double* values) {
    low.cut([=](int leaf) { return halves<0x88>(values + leaf); });
    high.cut([=](int leaf) { return halves<0xdd>(values + leaf); });
  }

  FF_INLINE void add(Bytes leaves, __m256 (&totals)[8]) const {
    Bytes lows[4], highs[4];
    low.look_up(leaves, lows), high.look_up(leaves, highs);
    FF_UNROLL
    for (int i = 0; i < 8; ++i) {
      const __m256d sum = __m256d(totals[i]),
                    value = __m256d(i % 2 ? _mm256_unpackhi_epi32(lows[i / 2], highs[i / 2])
                                          : _mm256_unpacklo_epi32(lows[i / 2], highs[i / 2]));
      // Times 1 is exact. It moves half of the adds to other units, which keeps the shuffles going.
      totals[i] =
          __m256(i < 4 ? sum + value : _mm256_fmadd_pd(value, opaque_real(_mm256_set1_pd(1)), sum));
    }
  }
};

// Adds the trees to 32 rows at a time, whose sums stay in registers.
template <int Chunks, class Value>
FF_NOINLINE void add_looked_up(const Addends<Value> trees, int n_rows, Value* all_sums) {
  using Table = CutValues<Value, Chunks>;
  constexpr int kTreesAtOnce = 8 * sizeof(Value), kVectors = sizeof(Value);
  Table tables[kTreesAtOnce];
  const uint8_t* first_leaves = trees.leaves;
  for (const int64_t* start = trees.starts; start < trees.stop;) {
    Table* stop = tables;
    for (; start < trees.stop && stop < tables + kTreesAtOnce; start += trees.step)
      stop++->cut(trees.values + *start);
    for (int row = 0; row < n_rows; row += kRowsPerLookup) {
      float *low = reinterpret_cast<float*>(all_sums + row), *high = low + 4 * kVectors;
      __m256 totals[kVectors];
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) totals[i] = _mm256_loadu2_m128(high + 4 * i, low + 4 * i);
      const Table* table = tables;
      const uint8_t* leaves = first_leaves + row;
      do {
        table->add(load_bytes(leaves), totals);
        leaves += trees.leaf_step;
      } while (++table < stop);
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) _mm256_storeu2_m128(high + 4 * i, low + 4 * i, totals[i]);
    }
    first_leaves += (stop - tables) * trees.leaf_step;
  }
}

template <int Chunks = 1, class Value>
FF_INLINE void add_from_registers(const Addends<Value>& trees, int most_leaves, int n_rows,
                                  Value* sums, PlainTotals totals) {
  if constexpr (16 * Chunks <
                (sizeof(Value) == 4 ? kMostFloatsInRegisters : kMostDoublesInRegisters))
    if (most_leaves > 16 * Chunks)
      return add_from_registers<Chunks + 1>(trees, most_leaves, n_rows, sums, totals);
  add_looked_up<Chunks>(trees, n_rows, sums);
}

}  // namespace
}  // namespace fastforest
