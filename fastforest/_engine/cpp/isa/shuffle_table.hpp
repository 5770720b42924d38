// A table of planes for x86, whose byte shuffle reaches only 16 bytes.
//
// The shuffle gives 0 for a negative index and otherwise uses the index's low four bits. So with
// each chunk stored XORed with the one before, XORing lookups at index, index - 16, ... cancels
// every chunk but the wanted one.
//
// Needs from the instruction set: Bytes, repeat_16_bytes, shuffle and plus.
#pragma once

namespace fastforest {
namespace {

template <int Chunks>
struct PlaneTable {
  Bytes chunks[Chunks];

  FF_INLINE void load(const uint8_t* planes) {
    FF_UNROLL
    for (int i = 0; i < Chunks; ++i) chunks[i] = repeat_16_bytes(planes + 16 * i);
    FF_UNROLL
    for (int i = Chunks - 1; i > 0; --i) chunks[i] ^= chunks[i - 1];
  }

  FF_INLINE Bytes lookup(Bytes index) const {
    Bytes found = shuffle(chunks[0], index);
    FF_UNROLL
    for (int i = 1; i < Chunks; ++i) {
      index = plus(index, -16);
      found ^= shuffle(chunks[i], index);
    }
    return found;
  }
};

}  // namespace
}  // namespace fastforest
