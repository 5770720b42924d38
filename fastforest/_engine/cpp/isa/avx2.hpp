// AVX2 with BMI2 and FMA: Haswell and Zen onwards.
#pragma once

#include <immintrin.h>

#include "avx2_bytes.hpp"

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
FF_INLINE Bytes join_16_bytes(const uint8_t* const (&parts)[2], int offset) {
  return join_halves(parts[0] + offset, parts[1] + offset);
}
FF_INLINE Bytes repeat_4_bytes(uint32_t word) { return _mm256_set1_epi32(int(word)); }
FF_INLINE Bytes sum_of(Bytes a, Bytes b) { return _mm256_add_epi8(a, b); }

FF_INLINE size_t count_below(const int32_t* sixteen, int32_t key) {
  const Bytes keys = _mm256_set1_epi32(key);
  const Bytes low = _mm256_cmpgt_epi32(keys, read_as<Bytes>(sixteen)),
              high = _mm256_cmpgt_epi32(keys, read_as<Bytes>(sixteen + 8));
  return unsigned(__builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(low, high)))) / 2;
}

// Only the top bit of a flag counts.
FF_INLINE Flags or_top_bits(Flags flags, Bytes bytes) { return flags | bytes; }

FF_INLINE Bytes saturated_difference(Bytes a, Bytes b) { return _mm256_subs_epi8(a, b); }

// Unlike a comparison, the difference can take `lo` straight from memory.
FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm256_blendv_epi8(
      leaf, mid, _mm256_andnot_si256(saturated_difference(leaf, lo), opaque_real(flags)));
}

FF_INLINE Bytes unsigned_min(Bytes a, Bytes b) { return _mm256_min_epu8(a, b); }
FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return _mm256_sub_epi8(_mm256_add_epi8(a, a), b); }

constexpr uint8_t kByByte[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};

// Puts byte k of each word in bytes[k], in an order that `in_row_order` undoes.
FF_INLINE void split_bytes(const uint32_t* words, Bytes (&bytes)[4]) {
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

template <class Cell>
FF_INLINE __m128 load_quad(const char* cells) {
  if constexpr (sizeof(Cell) == 8)
    return _mm256_cvtpd_ps(read_as<__m256d>(cells));
  else
    return read_as<__m128>(cells);
}

// Turns four adjacent cells of eight rows into four columns of floats.
template <class Cell, class Write>
FF_INLINE void transpose_rows(const char* cells, ptrdiff_t stride, Write write) {
  __m256 rows[4];
  FF_UNROLL
  for (int i = 0; i < 4; ++i)
    rows[i] = _mm256_set_m128(load_quad<Cell>(cells + (4 + i) * stride),
                              load_quad<Cell>(cells + i * stride));
  const __m256 a = _mm256_unpacklo_ps(rows[0], rows[1]), b = _mm256_unpackhi_ps(rows[0], rows[1]);
  const __m256 c = _mm256_unpacklo_ps(rows[2], rows[3]), d = _mm256_unpackhi_ps(rows[2], rows[3]);
  write(3, _mm256_shuffle_ps(b, d, 0xee));
  write(2, _mm256_shuffle_ps(b, d, 0x44));
  write(1, _mm256_shuffle_ps(a, c, 0xee));
  write(0, _mm256_shuffle_ps(a, c, 0x44));
}

}  // namespace
}  // namespace fastforest

#include "avx2_values.hpp"
#include "shuffle_table.hpp"
#define FF_HAS_BYTE_SHUFFLE 1
#define FF_TRANSPOSED_ROWS 8
