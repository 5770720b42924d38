// Operations on 32 bytes. AVX-512 uses them too for 32 rows, since many CPUs take 64 in two halves.
#pragma once

#include "shared/common.hpp"

namespace fastforest {
namespace {

// The second argument only chooses the width.
FF_INLINE __m256i repeat_16_bytes(const uint8_t* bytes, __m256i) {
  return _mm256_broadcastsi128_si256(read_as<__m128i>(bytes));
}
FF_INLINE __m256i join_halves(const uint8_t* low, const uint8_t* high) {
  return _mm256_set_m128i(read_as<__m128i>(high), read_as<__m128i>(low));
}
FF_INLINE __m256i shuffle(__m256i table, __m256i index) {
  return _mm256_shuffle_epi8(table, index);
}
FF_INLINE __m256i plus(__m256i bytes, char step) {
  return _mm256_add_epi8(bytes, _mm256_set1_epi8(step));
}
FF_INLINE __m256i greater(__m256i a, __m256i b) { return _mm256_cmpgt_epi8(a, b); }

// The index for `shuffle` within 16 bytes of a longer table, or else one that finds 0.
FF_INLINE __m256i index_in_chunk(__m256i index, int chunk) {
  return _mm256_adds_epu8(index ^ _mm256_set1_epi8(char(16 * chunk)), _mm256_set1_epi8(112));
}

// Makes a bit of each flag. The first gives the highest.
template <int Count>
FF_INLINE __m256i join_bits(const __m256i (&flags)[Count]) {
  __m256i bits = {};
  // An average shifts a bit in from the top with one instruction, and here it never rounds.
  FF_UNROLL
  for (int k = Count - 1; k >= 0; --k) bits = _mm256_avg_epu8(bits, opaque_real(flags[k]));
  return _mm256_srli_epi16(bits, 8 - Count);
}

}  // namespace
}  // namespace fastforest

#define FF_HAS_32_BYTES 1
