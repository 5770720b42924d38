// AVX2 with BMI2: Haswell and Zen onwards.
#include <immintrin.h>

#include "../kernels/common.hpp"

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

template <class Sum>
bool add_from_registers(const Sum*, int, const uint8_t*, int, Sum*) {
  return false;
}

}  // namespace
}  // namespace fastforest

#include "shuffle_table.hpp"
#define FF_HAS_VECTOR_SEARCH 0
#define FF_HAS_BYTE_SHUFFLE 1
#include "../kernels/entry.hpp"

extern const fastforest::Kernels fastforest_avx2 = fastforest::kKernels;
