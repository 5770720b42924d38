// AVX2 with BMI2: Haswell and Zen onwards.
#pragma once

#include <immintrin.h>

#include "avx2_bytes.hpp"
#include "shared/totals.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 1.0, kShuffleTime = 0.45, kLookupTime = 0.2;
constexpr int kVectorBytes = 32;
constexpr bool kHasBitSelect = false;
constexpr int kVectorsForPlanes = 8;
using Bytes = __m256i;
using ShortBytes = __m256i;
using Flags = __m256i;

FF_INLINE Bytes load_bytes(const uint8_t* bytes) { return read_as<Bytes>(bytes); }
FF_INLINE Bytes repeat_16_bytes(const uint8_t* bytes) { return repeat_16_bytes(bytes, Bytes{}); }
FF_INLINE Bytes repeat_4_bytes(uint32_t word) { return _mm256_set1_epi32(int(word)); }
FF_INLINE Bytes sum_of(Bytes a, Bytes b) { return _mm256_add_epi8(a, b); }

FF_INLINE size_t count_below(const int32_t* sixteen, int32_t key) {
  const Bytes keys = _mm256_set1_epi32(key);
  const Bytes low = _mm256_cmpgt_epi32(keys, read_as<Bytes>(sixteen)),
              high = _mm256_cmpgt_epi32(keys, read_as<Bytes>(sixteen + 8));
  return unsigned(__builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(low, high)))) / 2;
}

// Adds the lanes that have a bit set, counted from the top. Only the sign of the result counts.
FF_INLINE Flags or_bit(Flags flags, Bytes bytes, int bit) {
  static constexpr int kShifts[] = {0, 1, 2, 3, 4, 5, 6, 7};  // a load can fill a vector by itself
  return flags | _mm256_sllv_epi32(bytes, _mm256_set1_epi32(kShifts[bit]));
}

FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm256_blendv_epi8(leaf, mid, _mm256_andnot_si256(greater(lo, leaf), opaque_real(flags)));
}

FF_INLINE Bytes saturated_difference(Bytes a, Bytes b) { return _mm256_subs_epi8(a, b); }
FF_INLINE Bytes unsigned_min(Bytes a, Bytes b) { return _mm256_min_epu8(a, b); }
FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return _mm256_sub_epi8(_mm256_add_epi8(a, a), b); }

// Puts byte k of each word in bytes[k], in an order that `in_row_order` undoes.
FF_INLINE void split_bytes(const uint32_t* words, Bytes (&bytes)[4]) {
  static constexpr uint8_t kByByte[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  Bytes fours[4];
  FF_UNROLL
  for (int i = 0; i < 4; ++i)
    fours[i] = shuffle(read_as<Bytes>(words + i * kVectorBytes / 4), repeat_16_bytes(kByByte));
  const Bytes a = _mm256_unpacklo_epi32(fours[0], fours[1]),
              b = _mm256_unpackhi_epi32(fours[0], fours[1]);
  const Bytes c = _mm256_unpacklo_epi32(fours[2], fours[3]),
              d = _mm256_unpackhi_epi32(fours[2], fours[3]);
  bytes[0] = _mm256_unpacklo_epi64(a, c), bytes[1] = _mm256_unpackhi_epi64(a, c);
  bytes[2] = _mm256_unpacklo_epi64(b, d), bytes[3] = _mm256_unpackhi_epi64(b, d);
}

FF_INLINE Bytes in_row_order(Bytes bytes) {
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

FF_INLINE Bytes ones_where_greater(Bytes a, Bytes b) { return greater(a, b); }
FF_INLINE bool has_zero(Bytes bytes) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, Bytes{}));
}

// Past eight shuffles for each 32 rows, loading the leaves' values one by one is as fast.
constexpr int kMostBytesInRegisters = 128, kLeastRowsInRegisters = 128, kRowsPerLookup = 32;

// Turns four vectors, of which the k-th has byte k of each word, into the words.
FF_INLINE void join_bytes(Bytes* four) {
  const Bytes a = _mm256_unpacklo_epi8(four[0], four[1]),
              b = _mm256_unpackhi_epi8(four[0], four[1]);
  const Bytes c = _mm256_unpacklo_epi8(four[2], four[3]),
              d = _mm256_unpackhi_epi8(four[2], four[3]);
  four[0] = _mm256_unpacklo_epi16(a, c), four[1] = _mm256_unpackhi_epi16(a, c);
  four[2] = _mm256_unpacklo_epi16(b, d), four[3] = _mm256_unpackhi_epi16(b, d);
}

// Cuts a tree's values into eight tables of 16 bytes. Table k has byte k of each double, or byte
// k % 4 of each of 16 floats, XORed with the 16 before; see shuffle_table.hpp.
template <class Sum>
FF_INLINE void cut_values(const Sum* values, Bytes (&tables)[8]) {
  alignas(32) uint32_t words[32];
  Bytes eights[4], bytes[4];
  FF_UNROLL
  for (int i = 0; i < 4; ++i) eights[i] = read_as<Bytes>(values + i * kVectorBytes / sizeof(Sum));
  // The first 16 words, or the low words of the doubles, go to the low half of each vector.
  FF_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Bytes a = eights[i / 2], b = eights[2 + i / 2];
    write_as(words + 8 * i,
             sizeof(Sum) == 8
                 ? _mm256_permutevar8x32_epi32(eights[i], _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7))
             : i % 2 ? _mm256_permute2x128_si256(a, b, 0x31)
                     : _mm256_permute2x128_si256(a, b, 0x20));
  }
  split_bytes(words, bytes);
  FF_UNROLL
  for (int k = 0; k < 4; ++k) {
    tables[k] = _mm256_permute2x128_si256(bytes[k], bytes[k], 0x00);
    tables[4 + k] = _mm256_permute2x128_si256(bytes[k], bytes[k], 0x11);
    if (sizeof(Sum) == 4) tables[4 + k] ^= tables[k];
  }
}

// Adds values[leaves[row]] to sums[row], for a multiple of 32 rows.
template <class Sum, class Totals>
FF_INLINE void add_looked_up(const Sum* values, const uint8_t* leaves, int n_rows, Sum* sums,
                             Totals totals) {
  constexpr int kRun = kVectorBytes / sizeof(Sum);
  // The orders of the rows that interleaving the bytes turns back into 0 to 31.
  static constexpr uint8_t kByPairs[] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  const Bytes by_fours = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
  Bytes tables[8];
  cut_values(values, tables);
  for (int row = 0; row < n_rows; row += kVectorBytes) {
    const auto add = [&](int run, Bytes bits) {
      add_to(totals, sums + row + run * kRun, read_as<typename Values<Sum, kRun>::Type>(&bits));
    };
    Bytes index = load_bytes(leaves + row), found[8];
    index = sizeof(Sum) == 4
                ? _mm256_permutevar8x32_epi32(index, by_fours)
                : _mm256_permute4x64_epi64(shuffle(index, repeat_16_bytes(kByPairs)), 0xd8);
    FF_UNROLL
    for (int k = 0; k < 4; ++k) {
      found[k] = shuffle(tables[k], index);
      if (sizeof(Sum) == 4) found[k] ^= shuffle(tables[4 + k], plus(index, -16));
      if (sizeof(Sum) == 8) found[4 + k] = shuffle(tables[4 + k], index);
    }
    join_bytes(found);
    if (sizeof(Sum) == 8) join_bytes(found + 4);
    FF_UNROLL
    for (int i = 0; i < 4; ++i) {
      if constexpr (sizeof(Sum) == 4) {
        add(i, found[i]);
      } else {
        add(2 * i, _mm256_unpacklo_epi32(found[i], found[4 + i]));
        add(2 * i + 1, _mm256_unpackhi_epi32(found[i], found[4 + i]));
      }
    }
  }
}

template <class Sum, class Totals>
FF_INLINE void add_from_registers(const Addends<Sum>& trees, int, int n_rows, Sum* sums,
                                  Totals totals) {
  const uint8_t* leaves = trees.leaves;
  for (const int64_t* start = trees.starts; start < trees.stop; start += trees.step) {
    add_looked_up(trees.values + *start, leaves, n_rows, sums, totals);
    leaves += trees.leaf_step;
  }
}

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#define FF_HAS_BYTE_SHUFFLE 1
