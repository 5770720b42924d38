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
using Words = Values<int32_t, 8>::Type;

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

FF_INLINE Flags or_bits(Flags flags, const uint64_t* bits, int lane) {
  const Bytes byte_of_lane =
      _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
  const Bytes bit_of_lane = _mm256_set1_epi64x(int64_t(0x8040201008040201));
  const int word = read_as<int>(reinterpret_cast<const char*>(bits) + lane / 8);
  const Bytes spread = shuffle(_mm256_set1_epi32(word), byte_of_lane);
  return flags | _mm256_cmpeq_epi8(spread & bit_of_lane, bit_of_lane);
}

FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm256_blendv_epi8(leaf, mid, _mm256_andnot_si256(greater(lo, leaf), opaque_real(flags)));
}

// Vector `i` of an array of `n_words` 32-bit words. Nothing past its end is read.
FF_INLINE Bytes load_words(const void* words, int n_words, int i) {
  if (n_words >= 8 * i + 8) return load_bytes(static_cast<const uint8_t*>(words) + 32 * i);
  const Bytes wanted = _mm256_cmpgt_epi32(_mm256_set1_epi32(n_words - 8 * i),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  return _mm256_maskload_epi32(static_cast<const int*>(words) + 8 * i, wanted);
}

// Looking leaf values up with shuffles is no faster than loading them.
constexpr int kMostBytesInRegisters = 0;

constexpr int kVectorSearchLevels = 5;

// Looks up 8 words in a table of `Vectors` vectors, a power of two.
template <int Vectors>
FF_INLINE Bytes look_up_words(const Bytes* table, Bytes index) {
  if constexpr (Vectors == 1) {
    return _mm256_permutevar8x32_epi32(table[0], index);
  } else {
    const Bytes low = look_up_words<Vectors / 2>(table, index);
    const Bytes high = look_up_words<Vectors / 2>(table + Vectors / 2, index);
    const Bytes is_high = _mm256_slli_epi32(index, __builtin_clz(4 * Vectors));
    return Bytes(_mm256_blendv_ps(__m256(low), __m256(high), __m256(is_high)));
  }
}

FF_INLINE Bytes odd_words(Bytes a, Bytes b) {
  return _mm256_permute4x64_epi64(Bytes(_mm256_shuffle_ps(__m256(a), __m256(b), 0xdd)), 0xd8);
}

FF_INLINE bool is_any(Words flags) { return _mm256_movemask_epi8(Bytes(flags)); }

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#include "word_search.hpp"
#define FF_HAS_VECTOR_SEARCH 1
#define FF_HAS_BYTE_SHUFFLE 1
