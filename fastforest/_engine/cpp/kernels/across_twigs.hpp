// The last part of the across kernel, for large trees: each lane's steps have led to a twig, and
// its splits are the lane's last steps.
#pragma once

#include "across_rows.hpp"
#include "shared/transpose.hpp"

#if FF_HAS_BYTE_SHUFFLE
namespace fastforest {
namespace {

using SignedBytes = Values<int8_t, kVectorBytes>::Type;
constexpr int kTwigsPerVector = kVectorBytes / kTwigLeaves;

// Returns `lo` for the splits that the row takes to the right, and 0 for the others.
template <bool HasBits, class Planes>
FF_INLINE SignedBytes test_twigs(const uint8_t* const (&twigs)[kTwigsPerVector],
                                 const uint8_t* const (&bits)[kTwigsPerVector],
                                 const Planes& planes) {
  static constexpr uint8_t kFirst[16] = {255},
                           kByte[] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1},
                           kBit[] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  const Bytes marked = join_16_bytes(twigs, offsetof(Twig, plane));
  const Bytes wrap = Bytes(SignedBytes(marked) < 0);
  const Bytes value = sum_of(planes.lookup(marked & plus(Bytes{}, 127)), wrap);
  const Bytes threshold = sum_of(join_16_bytes(twigs, offsetof(Twig, threshold)), wrap);
  SignedBytes right = SignedBytes(value) > SignedBytes(threshold);
  if (HasBits) {
    const Bytes bit = repeat_16_bytes(kBit);
    right |= SignedBytes(shuffle(join_16_bytes(bits, 0), repeat_16_bytes(kByte)) & bit) ==
             SignedBytes(bit);
  }
  right |= SignedBytes(repeat_16_bytes(kFirst));
  return right & SignedBytes(join_16_bytes(twigs, offsetof(Twig, lo)));
}

// Turns one row's exits from the steps of a group into its leaves.
template <class Planes, bool HasBits>
FF_NOINLINE FF_FLATTEN void cross_twigs(const AcrossTables& tables, size_t group, size_t n_lanes,
                                        const uint8_t* row_planes, const uint64_t* row_bits,
                                        uint8_t* leaves) {
  Planes planes;
  planes.load(row_planes);
  const Twig* all_twigs = tables.twigs + tables.twig_starts[group];
  const uint16_t* all_bits =
      HasBits
          ? reinterpret_cast<const uint16_t*>(row_bits + tables.n_steps) + tables.twig_starts[group]
          : nullptr;
  const uint16_t* exits = tables.exits + (tables.step_starts[group] + group) * kAcrossLanes;
  for (size_t first = 0; first < n_lanes; first += kVectorBytes) {
    SignedBytes steps[kTwigLeaves];
    FF_UNROLL_BY(2)
    for (size_t i = 0; i < kTwigLeaves; ++i) {
      const uint8_t *twigs[kTwigsPerVector], *bits[kTwigsPerVector] = {};
      FF_UNROLL
      for (int k = 0; k < kTwigsPerVector; ++k) {
        const size_t lane = first + i + k * kTwigLeaves;
        const size_t twig = exits[size_t(leaves[lane]) * kAcrossLanes + lane];
        twigs[k] = reinterpret_cast<const uint8_t*>(all_twigs + twig);
        if (HasBits) bits[k] = reinterpret_cast<const uint8_t*>(all_bits + twig);
      }
      steps[i] = test_twigs<HasBits>(twigs, bits, planes);
    }
    transpose_sixteens(steps);
    SignedBytes leaf = SignedBytes{} - kTwigLeaves, number = leaf;
    FF_UNROLL
    for (int j = 1; j < kTwigLeaves; ++j) {
      number = opaque_real(number) + 1;
      leaf = steps[j] > leaf ? leaf : number;
    }
    write_as(leaves + first, sum_of(Bytes(leaf + kTwigLeaves), Bytes(steps[0])));
  }
}

}  // namespace
}  // namespace fastforest
#endif
