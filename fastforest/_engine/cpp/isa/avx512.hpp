// AVX-512 F, BW, DQ and VL: Skylake-SP and Zen 4 onwards. Only PermuteTable needs VBMI.
#pragma once

// GCC 12 warns about its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "avx2_bytes.hpp"
#include "shared/totals.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 1.15, kShuffleTime = 0.08, kLookupTime = 0.04;
constexpr int kVectorBytes = 64;
constexpr bool kHasBitSelect = true;
constexpr int kVectorsForPlanes = 16;
using Bytes = __m512i;
using ShortBytes = __m256i;
using Flags = __mmask64;

FF_INLINE Bytes load_bytes(const uint8_t* bytes) { return read_as<Bytes>(bytes); }
FF_INLINE Bytes repeat_16_bytes(const uint8_t* bytes, Bytes = Bytes{}) {
  return _mm512_broadcast_i32x4(read_as<__m128i>(bytes));
}
FF_INLINE Bytes join_16_bytes(const uint8_t* const (&parts)[4], int offset) {
  Bytes bytes = _mm512_castsi128_si512(read_as<__m128i>(parts[0] + offset));
  bytes = _mm512_inserti32x4(bytes, read_as<__m128i>(parts[1] + offset), 1);
  bytes = _mm512_inserti32x4(bytes, read_as<__m128i>(parts[2] + offset), 2);
  return _mm512_inserti32x4(bytes, read_as<__m128i>(parts[3] + offset), 3);
}
FF_INLINE Bytes repeat_4_bytes(uint32_t word) { return _mm512_set1_epi32(int(word)); }
FF_INLINE Bytes shuffle(Bytes table, Bytes index) { return _mm512_shuffle_epi8(table, index); }
FF_INLINE Bytes plus(Bytes bytes, char step) {
  return _mm512_add_epi8(bytes, _mm512_set1_epi8(step));
}
FF_INLINE Flags greater(Bytes a, Bytes b) { return _mm512_cmpgt_epi8_mask(a, b); }
FF_INLINE Bytes sum_of(Bytes a, Bytes b) { return _mm512_add_epi8(a, b); }
FF_INLINE Flags or_top_bits(Flags flags, Bytes bytes) {
  return _kor_mask64(flags, _mm512_movepi8_mask(bytes));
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

FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return _mm512_sub_epi8(_mm512_add_epi8(a, a), b); }

// The index for `shuffle` within 16 bytes of a longer table, or else one that finds 0.
FF_INLINE Bytes index_in_chunk(Bytes index, int chunk) {
  return _mm512_adds_epu8(index ^ _mm512_set1_epi8(char(16 * chunk)), _mm512_set1_epi8(112));
}

FF_INLINE Bytes ones_where_greater(Bytes a, Bytes b) { return _mm512_movm_epi8(greater(a, b)); }

// Makes a bit of each flag. The first gives the highest.
template <int Count>
FF_INLINE Bytes join_bits(const Flags (&flags)[Count]) {
  Bytes bits = _mm512_maskz_mov_epi8(flags[Count - 1], _mm512_set1_epi8(1));
  FF_UNROLL
  for (int k = 1; k < Count; ++k)
    bits = _mm512_mask_add_epi8(bits, flags[Count - 1 - k], bits, _mm512_set1_epi8(char(1 << k)));
  return bits;
}

// Four cells from each of four rows that are `stride` apart, as floats.
template <class Cell>
FF_INLINE __m512 load_quads(const char* cells, ptrdiff_t stride) {
  if constexpr (sizeof(Cell) == 4) {
    __m512 quads = _mm512_castps128_ps512(read_as<__m128>(cells));
    quads = _mm512_insertf32x4(quads, read_as<__m128>(cells + stride), 1);
    quads = _mm512_insertf32x4(quads, read_as<__m128>(cells + 2 * stride), 2);
    return _mm512_insertf32x4(quads, read_as<__m128>(cells + 3 * stride), 3);
  } else {
    const auto two = [&](const char* first) {
      const __m512d low = _mm512_castpd256_pd512(read_as<__m256d>(first));
      return _mm512_cvtpd_ps(_mm512_insertf64x4(low, read_as<__m256d>(first + stride), 1));
    };
    return _mm512_insertf32x8(_mm512_castps256_ps512(two(cells)), two(cells + 2 * stride), 1);
  }
}

// Turns four adjacent cells of 16 rows into four columns of floats.
template <class Cell, class Write>
FF_INLINE void transpose_rows(const char* cells, ptrdiff_t stride, Write write) {
  __m512 rows[4];
  FF_UNROLL
  for (int i = 0; i < 4; ++i) rows[i] = load_quads<Cell>(cells + i * stride, 4 * stride);
  const __m512 a = _mm512_unpacklo_ps(rows[0], rows[1]), b = _mm512_unpackhi_ps(rows[0], rows[1]);
  const __m512 c = _mm512_unpacklo_ps(rows[2], rows[3]), d = _mm512_unpackhi_ps(rows[2], rows[3]);
  write(3, _mm512_shuffle_ps(b, d, 0xee));
  write(2, _mm512_shuffle_ps(b, d, 0x44));
  write(1, _mm512_shuffle_ps(a, c, 0xee));
  write(0, _mm512_shuffle_ps(a, c, 0x44));
}

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#include "word_tables.hpp"
#define FF_HAS_BYTE_SHUFFLE 1
#define FF_HAS_VBMI_TABLE 1
#define FF_TRANSPOSED_ROWS 16
