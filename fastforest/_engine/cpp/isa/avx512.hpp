// AVX-512 F, BW, DQ and VL: Skylake-SP and Zen 4 onwards. Only PermuteTable needs VBMI.
#pragma once

// GCC 12 warns about its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "shared/totals.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 0.5, kShuffleTime = 0.1;
constexpr int kVectorBytes = 64;
constexpr int kVectorsForPlanes = 16;
using Bytes = __m512i;
using Flags = __mmask64;

FF_INLINE Bytes load_bytes(const uint8_t* bytes) { return read_as<Bytes>(bytes); }
FF_INLINE Bytes repeat_16_bytes(const uint8_t* bytes) {
  return _mm512_broadcast_i32x4(read_as<__m128i>(bytes));
}
FF_INLINE Bytes repeat_4_bytes(uint32_t word) { return _mm512_set1_epi32(int(word)); }
FF_INLINE Bytes shuffle(Bytes table, Bytes index) { return _mm512_shuffle_epi8(table, index); }
FF_INLINE Bytes plus(Bytes bytes, char step) {
  return _mm512_add_epi8(bytes, _mm512_set1_epi8(step));
}
FF_INLINE Flags greater(Bytes a, Bytes b) { return _mm512_cmpgt_epi8_mask(a, b); }
FF_INLINE Bytes sum_of(Bytes a, Bytes b) { return _mm512_add_epi8(a, b); }
FF_INLINE Flags or_bit(Flags flags, Bytes bytes, int bit) {
  return _kor_mask64(flags, _mm512_test_epi8_mask(bytes, _mm512_set1_epi8(char(128 >> bit))));
}

FF_INLINE size_t count_below(const int32_t* sixteen, int32_t key) {
  return __builtin_popcount(
      _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(key), read_as<Bytes>(sixteen)));
}

FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm512_mask_mov_epi8(leaf, _mm512_mask_cmpge_epi8_mask(flags, leaf, lo), mid);
}

// A table of planes for CPUs with VBMI. Its two instructions are written out, so that the compiler
// cannot use VBMI anywhere else.
template <int Vectors>
struct PermuteTable {
  Bytes low, high;

  FF_INLINE void load(const uint8_t* planes) {
    low = load_bytes(planes);
    if constexpr (Vectors == 2) high = load_bytes(planes + 64);
  }

  FF_INLINE Bytes lookup(Bytes index) const {
#ifdef FF_EMULATED
    index = _mm512_permutex2var_epi8(low, index, Vectors == 1 ? low : high);
#else
    if constexpr (Vectors == 1)
      asm("vpermb %2, %1, %0" : "=v"(index) : "v"(index), "v"(low));
    else
      asm("vpermi2b %2, %1, %0" : "+v"(index) : "v"(low), "v"(high));
#endif
    return index;
  }
};

template <int Chunks>
using VbmiTable = PermuteTable<(Chunks + 3) / 4>;

// Vector `i` of an array of `n_words` 32-bit words. Nothing past its end is read.
FF_INLINE __m512i load_words(const void* words, int n_words, int i) {
  const int count = smaller(larger(n_words - 16 * i, 0), 16);
  if (count == 16) return _mm512_loadu_si512(static_cast<const __m512i*>(words) + i);
  return _mm512_maskz_loadu_epi32(__mmask16((1u << count) - 1),
                                  static_cast<const __m512i*>(words) + i);
}

// Looks up 16 words in a table of `Vectors` vectors.
template <int Vectors>
FF_INLINE __m512i look_up_words(const __m512i* table, __m512i index) {
  if constexpr (Vectors == 1) {
    return _mm512_permutexvar_epi32(index, table[0]);
  } else if constexpr (Vectors == 2) {
    return _mm512_permutex2var_epi32(table[0], index, table[1]);
  } else {
    constexpr int kLow = Vectors > 8 ? 8 : Vectors > 4 ? 4 : 2;
    return _mm512_mask_mov_epi32(look_up_words<kLow>(table, index),
                                 _mm512_test_epi32_mask(index, _mm512_set1_epi32(16 * kLow)),
                                 look_up_words<Vectors - kLow>(table + kLow, index));
  }
}

// Moves the pointers rather than an index: indexed vector operands cost an extra micro-operation.
template <int Run, class Sum, class Action>
FF_INLINE void for_each_run(const uint8_t* leaves, int n_rows, Sum* sums, Action action) {
  const uint8_t* stop = leaves + n_rows;
  for (; stop - leaves >= 64; leaves = opaque(leaves + 64), sums = opaque(sums + 64)) {
    FF_UNROLL
    for (int row = 0; row < 64; row += Run) action(leaves + row, sums + row);
  }
  for (; leaves < stop; leaves += Run, sums += Run) action(leaves, sums);
}

template <class Totals, class Sum>
FF_INLINE void add_bits_to(Totals totals, Sum* sums, __m512i bits) {
  add_to(totals, sums, read_as<typename Values<Sum, kVectorBytes / sizeof(Sum)>::Type>(&bits));
}

template <int Vectors, class Totals>
void add_looked_up(const float* values, int n_leaves, const uint8_t* leaves, int n_rows,
                   float* sums, Totals totals) {
  __m512i table[Vectors];
  FF_UNROLL
  for (int i = 0; i < Vectors; ++i) table[i] = load_words(values, n_leaves, i);
  for_each_run<16>(leaves, n_rows, sums, [&](const uint8_t* run, float* run_sums) {
    const __m512i found =
        look_up_words<Vectors>(table, _mm512_cvtepu8_epi32(read_as<__m128i>(run)));
    add_bits_to(totals, run_sums, found);
  });
}

// Low and high halves are looked up apart: a permute then serves 16 rows, not 8.
template <int Vectors, class Totals>
void add_looked_up(const double* values, int n_leaves, const uint8_t* leaves, int n_rows,
                   double* sums, Totals totals) {
  if constexpr (Vectors == 1) {
    const __m512i low = load_words(values, 2 * n_leaves, 0),
                  high = load_words(values, 2 * n_leaves, 1);
    const __m512i byte_of_lane = _mm512_setr_epi64(0, 8, 16, 24, 32, 40, 48, 56);
    for_each_run<8>(leaves, n_rows, sums, [&](const uint8_t* run, double* run_sums) {
      const __m512i index =
          _mm512_srlv_epi64(_mm512_set1_epi64(read_as<int64_t>(run)), byte_of_lane);
      add_bits_to(totals, run_sums, _mm512_permutex2var_epi64(low, index, high));
    });
  } else {
    const __m512i even =
        _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
    // The order of rows that interleaving the halves turns back into 0 to 15.
    const __m512i byte_of_lane =
        _mm512_setr_epi32(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
    __m512i lows[Vectors], highs[Vectors];
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const __m512i a = load_words(values, 2 * n_leaves, 2 * i),
                    b = load_words(values, 2 * n_leaves, 2 * i + 1);
      lows[i] = _mm512_permutex2var_epi32(a, even, b);
      highs[i] = _mm512_permutex2var_epi32(a, odd, b);
    }
    for_each_run<16>(leaves, n_rows, sums, [&](const uint8_t* run, double* run_sums) {
      const __m512i index = shuffle(repeat_16_bytes(run), byte_of_lane);
      const __m512i low = look_up_words<Vectors>(lows, index),
                    high = look_up_words<Vectors>(highs, index);
      add_bits_to(totals, run_sums, _mm512_unpacklo_epi32(low, high));
      add_bits_to(totals, run_sums + 8, _mm512_unpackhi_epi32(low, high));
    });
  }
}

constexpr int kMostBytesInRegisters = 1024, kLeastRowsInRegisters = 32;

// Adds values[leaves[row]] to sums[row], for a multiple of 32 rows.
template <int Vectors = 1, class Sum, class Totals>
FF_INLINE void add_from_registers(const Sum* values, int n_leaves, const uint8_t* leaves,
                                  int n_rows, Sum* sums, Totals totals) {
  if constexpr (16 * Vectors * sizeof(Sum) < kMostBytesInRegisters) {
    constexpr int kNext = Vectors < 8 ? Vectors + 1 : 16;
    if (n_leaves > 16 * Vectors)
      return add_from_registers<kNext>(values, n_leaves, leaves, n_rows, sums, totals);
  }
  add_looked_up<Vectors>(values, n_leaves, leaves, n_rows, sums, totals);
}

FF_INLINE Bytes saturated_difference(Bytes a, Bytes b) { return _mm512_subs_epi8(a, b); }
FF_INLINE Bytes unsigned_min(Bytes a, Bytes b) { return _mm512_min_epu8(a, b); }
FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return _mm512_sub_epi8(_mm512_add_epi8(a, a), b); }

// The index for `shuffle` within 16 bytes of a longer table, or else one that finds 0.
FF_INLINE Bytes index_in_chunk(Bytes index, int chunk) {
  return _mm512_adds_epu8(index ^ _mm512_set1_epi8(char(16 * chunk)), _mm512_set1_epi8(112));
}

// Puts byte k of each word in bytes[k], in an order that `in_row_order` undoes.
FF_INLINE void split_bytes(const uint32_t* words, Bytes (&bytes)[4]) {
  static constexpr uint8_t kByByte[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  Bytes fours[4];
  FF_UNROLL
  for (int i = 0; i < 4; ++i)
    fours[i] = shuffle(read_as<Bytes>(words + i * kVectorBytes / 4), repeat_16_bytes(kByByte));
  const Bytes a = _mm512_unpacklo_epi32(fours[0], fours[1]),
              b = _mm512_unpackhi_epi32(fours[0], fours[1]);
  const Bytes c = _mm512_unpacklo_epi32(fours[2], fours[3]),
              d = _mm512_unpackhi_epi32(fours[2], fours[3]);
  bytes[0] = _mm512_unpacklo_epi64(a, c), bytes[1] = _mm512_unpackhi_epi64(a, c);
  bytes[2] = _mm512_unpacklo_epi64(b, d), bytes[3] = _mm512_unpackhi_epi64(b, d);
}

FF_INLINE Bytes in_row_order(Bytes bytes) {
  const Bytes order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return _mm512_permutexvar_epi32(order, bytes);
}

FF_INLINE Bytes ones_where_greater(Bytes a, Bytes b) { return _mm512_movm_epi8(greater(a, b)); }
FF_INLINE bool has_zero(Bytes bytes) { return _mm512_cmpeq_epi8_mask(bytes, Bytes{}); }

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#define FF_HAS_BYTE_SHUFFLE 1
#define FF_HAS_VBMI_TABLE 1
