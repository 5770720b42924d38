// AVX2 with BMI2: Haswell and Zen onwards.
#pragma once

#include <immintrin.h>

#include "shared/totals.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 1.0, kShuffleTime = 0.45;
constexpr int kVectorBytes = 32;
constexpr int kVectorsForPlanes = 8;
using Bytes = __m256i;
using Flags = __m256i;

FF_INLINE Bytes load_bytes(const uint8_t* bytes) { return read_as<Bytes>(bytes); }
FF_INLINE Bytes repeat_16_bytes(const uint8_t* bytes) {
  return _mm256_broadcastsi128_si256(read_as<__m128i>(bytes));
}
FF_INLINE Bytes shuffle(Bytes table, Bytes index) { return _mm256_shuffle_epi8(table, index); }
FF_INLINE Bytes plus(Bytes bytes, char step) {
  return _mm256_add_epi8(bytes, _mm256_set1_epi8(step));
}
FF_INLINE Flags greater(Bytes a, Bytes b) { return _mm256_cmpgt_epi8(a, b); }
FF_INLINE Flags is_negative(Bytes bytes) { return greater(Bytes{}, bytes); }
FF_INLINE Bytes less_one_where(Flags flags, Bytes bytes) { return _mm256_add_epi8(bytes, flags); }

// Adds the lanes that have a bit set, counted from the top. Only the sign of the result counts.
FF_INLINE Flags or_bit(Flags flags, Bytes bytes, int bit) {
  return flags | _mm256_sllv_epi32(bytes, _mm256_set1_epi32(bit));
}

FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm256_blendv_epi8(leaf, mid, _mm256_andnot_si256(greater(lo, leaf), opaque_real(flags)));
}

FF_INLINE Bytes saturated_difference(Bytes a, Bytes b) { return _mm256_subs_epi8(a, b); }
FF_INLINE Bytes unsigned_min(Bytes a, Bytes b) { return _mm256_min_epu8(a, b); }
FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return _mm256_sub_epi8(_mm256_add_epi8(a, a), b); }

// The index for `shuffle` within 16 bytes of a longer table, or else one that finds 0.
FF_INLINE Bytes index_in_chunk(Bytes index, int chunk) {
  return _mm256_adds_epu8(index ^ _mm256_set1_epi8(char(16 * chunk)), _mm256_set1_epi8(112));
}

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

// Looking leaf values up with shuffles is no faster than loading them.
constexpr int kMostBytesInRegisters = 0;

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#define FF_HAS_BYTE_SHUFFLE 1
