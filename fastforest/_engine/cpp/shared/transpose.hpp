// Transposes bytes, for vectors of any width.
#pragma once

#include "common.hpp"

#if defined(__GNUC__)
namespace fastforest {
namespace {

// Within each 16 bytes, takes eight from `First` on, from the two vectors in turn.
template <int First, class Lanes>
FF_INLINE Lanes interleave(Lanes a, Lanes b) {
#define FF_FOUR(at) a[at], b[at], a[at + 1], b[at + 1], a[at + 2], b[at + 2], a[at + 3], b[at + 3]
#define FF_EIGHT(at) FF_FOUR(First + at), FF_FOUR(First + at + 4)
  if constexpr (sizeof(Lanes) == 16)
    return Lanes{FF_EIGHT(0)};
  else if constexpr (sizeof(Lanes) == 32)
    return Lanes{FF_EIGHT(0), FF_EIGHT(16)};
  else
    return Lanes{FF_EIGHT(0), FF_EIGHT(16), FF_EIGHT(32), FF_EIGHT(48)};
#undef FF_EIGHT
#undef FF_FOUR
}

// Transposes each 16 by 16 bytes, with four perfect shuffles.
template <class Lanes>
FF_INLINE void transpose_sixteens(Lanes (&rows)[16]) {
  FF_UNROLL
  for (int distance = 8; distance; distance /= 2) {
    FF_UNROLL
    for (int i = 0; i < 16; ++i) {
      if (i & distance) continue;
      const Lanes a = rows[i], b = rows[i + distance];
      rows[i] = interleave<0>(a, b), rows[i + distance] = interleave<8>(a, b);
    }
  }
}

}  // namespace
}  // namespace fastforest
#endif
