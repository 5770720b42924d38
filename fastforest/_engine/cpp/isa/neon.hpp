// NEON, which every 64-bit Arm CPU has.
#pragma once

#include <arm_neon.h>

#include "shared/common.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 2.0, kShuffleTime = 0.5, kLookupTime = 0;
constexpr int kVectorBytes = 16;
constexpr bool kHasBitSelect = true;
constexpr int kVectorsForPlanes = 8;
using Bytes = uint8x16_t;
using ShortBytes = uint8x16_t;
using Flags = uint8x16_t;

FF_INLINE Bytes load_bytes(const uint8_t* bytes) { return vld1q_u8(bytes); }
FF_INLINE Bytes plus(Bytes bytes, uint8_t step) { return vaddq_u8(bytes, vdupq_n_u8(step)); }
FF_INLINE Flags greater(Bytes a, Bytes b) {
  return vcgtq_s8(vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b));
}

FF_INLINE Bytes sum_of(Bytes a, Bytes b) { return vaddq_u8(a, b); }

FF_INLINE size_t count_below(const int32_t* sixteen, int32_t key) {
  uint32x4_t count = {};
  FF_UNROLL
  for (int i = 0; i < 16; i += 4) count -= vcltq_s32(vld1q_s32(sixteen + i), vdupq_n_s32(key));
  return vaddvq_u32(count);
}

FF_INLINE Flags or_top_bits(Flags flags, Bytes bytes) {
  return vorrq_u8(flags, vtstq_u8(bytes, vdupq_n_u8(128)));
}

FF_INLINE Bytes move_where_at_least(Flags flags, Bytes leaf, Bytes lo, Bytes mid) {
  return vbslq_u8(vbicq_u8(flags, greater(lo, leaf)), mid, leaf);
}

FF_INLINE Bytes repeat_4_bytes(uint32_t word) { return vreinterpretq_u8_u32(vdupq_n_u32(word)); }
FF_INLINE Bytes repeat_16_bytes(const uint8_t* bytes, Bytes = Bytes{}) { return vld1q_u8(bytes); }
FF_INLINE Bytes join_16_bytes(const uint8_t* const (&parts)[1], int offset) {
  return vld1q_u8(parts[0] + offset);
}
// As on x86: 0 for a negative index, and otherwise only its low four bits count.
FF_INLINE Bytes shuffle(Bytes table, Bytes index) { return vqtbl1q_u8(table, index & 0x8f); }
FF_INLINE Bytes index_in_chunk(Bytes index, int chunk) {
  return vqaddq_u8(index ^ vdupq_n_u8(uint8_t(16 * chunk)), vdupq_n_u8(112));
}

FF_INLINE Bytes saturated_difference(Bytes a, Bytes b) {
  return vreinterpretq_u8_s8(vqsubq_s8(vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b)));
}

FF_INLINE Bytes unsigned_min(Bytes a, Bytes b) { return vminq_u8(a, b); }
FF_INLINE Bytes twice_less(Bytes a, Bytes b) { return a + a - b; }
FF_INLINE Bytes ones_where_greater(Bytes a, Bytes b) { return greater(a, b); }
FF_INLINE bool has_zero(Bytes bytes) { return !vminvq_u8(bytes); }
FF_INLINE Bytes in_row_order(Bytes bytes) { return bytes; }

template <int Count>
FF_INLINE Bytes join_bits(const Flags (&flags)[Count]) {
  Bytes bits = {};
  FF_UNROLL
  for (const Flags& flag : flags) bits = twice_less(bits, flag);
  return bits;
}

FF_INLINE void split_bytes(const uint32_t* words, Bytes (&bytes)[4]) {
  const uint8x16x4_t split = vld4q_u8(reinterpret_cast<const uint8_t*>(words));
  FF_UNROLL
  for (int k = 0; k < 4; ++k) bytes[k] = split.val[k];
}

// One lookup reaches 64 planes, and a second fills in the lanes that point past them.
template <int Chunks>
struct PlaneTable {
  uint8x16x4_t low, high;

  FF_INLINE void load(const uint8_t* planes) {
    low = vld1q_u8_x4(planes), high = vld1q_u8_x4(planes + 64);
  }

  FF_INLINE Bytes lookup(Bytes index) const {
    if (Chunks == 1) return vqtbl1q_u8(low.val[0], index);
    if (Chunks == 2) return vqtbl2q_u8(uint8x16x2_t{{low.val[0], low.val[1]}}, index);
    const Bytes found = vqtbl4q_u8(low, index);
    return Chunks <= 4 ? found : vqtbx4q_u8(found, high, vsubq_u8(index, vdupq_n_u8(64)));
  }
};

constexpr int kMostFloatsInRegisters = 0, kMostDoublesInRegisters = 0;
constexpr int kRowsPerLookup = 1;
constexpr bool kLooksUpForStd = false;

template <class Value>
constexpr bool is_worth_looking_up(int) {
  return false;
}

}  // namespace
}  // namespace fastforest

#define FF_HAS_BYTE_SHUFFLE 1
