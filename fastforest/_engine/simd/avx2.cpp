// AVX2 with BMI2: Haswell and Zen onwards.
#include <immintrin.h>

#include "../kernels/totals.hpp"

namespace fastforest {
namespace {

constexpr int kVectorBytes = 32;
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

FF_INLINE Flags or_bits(Flags flags, uint64_t bits) {
  const Bytes byte_of_lane =
      _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
  const Bytes bit_of_lane = _mm256_set1_epi64x(int64_t(0x8040201008040201));
  const Bytes spread = shuffle(_mm256_set1_epi32(int(bits)), byte_of_lane);
  return flags | _mm256_cmpeq_epi8(spread & bit_of_lane, bit_of_lane);
}

// A leaf only ever moves right, so a maximum does for a blend.
FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return _mm256_max_epu8(leaf, _mm256_cmpeq_epi8(_mm256_max_epu8(leaf, lo), leaf) & (flags & mid));
}

// Interleaves the bytes of each vector with those of the one `Count / 2` further on.
template <int Count>
FF_INLINE void interleave(Bytes (&vectors)[Count]) {
  Bytes result[Count];
  FF_UNROLL
  for (int i = 0; i < Count / 2; ++i) {
    const Bytes a = vectors[i], b = vectors[i + Count / 2];
    result[2 * i] = _mm256_unpacklo_epi8(a, b);
    result[2 * i + 1] = _mm256_unpackhi_epi8(a, b);
  }
  FF_UNROLL
  for (int i = 0; i < Count; ++i) vectors[i] = result[i];
}

// Vector `i` of an array of `n_words` 32-bit words. Nothing past its end is read.
FF_INLINE Bytes load_words(const void* words, int n_words, int i) {
  const Bytes wanted = _mm256_cmpgt_epi32(_mm256_set1_epi32(n_words - 8 * i),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  return _mm256_maskload_epi32(static_cast<const int*>(words) + 8 * i, wanted);
}

// A byte shuffle serves 32 rows, so each byte of the values is looked up apart. The tables are
// XORed as in shuffle_table.hpp.
template <int Chunks, class Sum, class Totals>
void add_looked_up(const Sum* values, int n_leaves, const uint8_t* leaves, int n_rows, Sum* sums,
                   Totals totals) {
  constexpr int kBytes = sizeof(Sum), kPerVector = kVectorBytes / kBytes;
  typedef Sum Sums __attribute__((vector_size(kVectorBytes)));
  Bytes tables[round_up(Chunks, 2)][kBytes];
  FF_UNROLL
  for (int chunk = 0; chunk < Chunks; chunk += 2) {
    Bytes loaded[kBytes], pair[kBytes];
    FF_UNROLL
    for (int i = 0; i < kBytes; ++i)
      loaded[i] = load_words(values, n_leaves * kBytes / 4, chunk * kBytes / 2 + i);
    FF_UNROLL
    for (int i = 0; i < kBytes / 2; ++i) {
      pair[2 * i] = _mm256_permute2x128_si256(loaded[i], loaded[i + kBytes / 2], 0x20);
      pair[2 * i + 1] = _mm256_permute2x128_si256(loaded[i], loaded[i + kBytes / 2], 0x31);
    }
    FF_UNROLL
    for (int round = 0; round < 4; ++round) interleave(pair);
    FF_UNROLL
    for (int i = 0; i < kBytes; ++i) {
      tables[chunk][i] = _mm256_permute2x128_si256(pair[i], pair[i], 0x00);
      tables[chunk + 1][i] = _mm256_permute2x128_si256(pair[i], pair[i], 0x11);
    }
  }
  FF_UNROLL
  for (int chunk = Chunks - 1; chunk > 0; --chunk) {
    FF_UNROLL
    for (int i = 0; i < kBytes; ++i) tables[chunk][i] ^= tables[chunk - 1][i];
  }
  int row = 0;
  for (; row + kVectorBytes <= round_up(n_rows, kRowPadding); row += kVectorBytes) {
    // Interleaving works on each half of a vector apart, so the rows are dealt to the halves.
    Bytes index = load_bytes(leaves + row);
    if constexpr (kBytes == 8)
      index = shuffle(index, _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9,
                                                                       12, 13, 10, 11, 14, 15)));
    index = _mm256_permutevar8x32_epi32(index, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    Bytes found[kBytes] = {};
    FF_UNROLL
    for (int chunk = 0; chunk < Chunks; ++chunk, index = plus(index, -16)) {
      FF_UNROLL
      for (int i = 0; i < kBytes; ++i) found[i] ^= shuffle(tables[chunk][i], index);
    }
    FF_UNROLL
    for (int round = 1; round < kBytes; round *= 2) interleave(found);
    Sum* run = opaque(sums + row);
    FF_UNROLL
    for (int i = 0; i < kBytes; ++i, run += kPerVector)
      add_to(totals, run, read_as<Sums>(found + i));
  }
  for (; row < n_rows; ++row) add_to(totals, sums + row, values[opaque(size_t(leaves[row]))]);
}

constexpr int kMostBytesInRegisters = 256;

// Adds values[leaves[row]] to sums[row].
template <int Chunks = 1, class Sum, class Totals>
FF_INLINE void add_from_registers(const Sum* values, int n_leaves, const uint8_t* leaves,
                                  int n_rows, Sum* sums, Totals totals) {
  if constexpr (16 * Chunks * sizeof(Sum) < kMostBytesInRegisters) {
    if (n_leaves > 16 * Chunks)
      return add_from_registers<Chunks + 1>(values, n_leaves, leaves, n_rows, sums, totals);
  }
  add_looked_up<Chunks>(values, n_leaves, leaves, n_rows, sums, totals);
}

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#define FF_HAS_VECTOR_SEARCH 0
#define FF_HAS_BYTE_SHUFFLE 1
#include "../kernels/entry.hpp"

extern const fastforest::Kernels fastforest_avx2 =
    fastforest::kernels_with<fastforest::PlaneTable>();
