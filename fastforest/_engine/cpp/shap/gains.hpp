// The SHAP values of a term that is worth 1, from the patterns of a row and of the background.
//
// A mix of a row and a background row reaches the term only if no player fails in both. If the
// background row fails on a players and the row on b others, then each of the a gains
// (a - 1)! b! / (a + b)!, and each of the b loses a! (b - 1)! / (a + b)!.
//
// Gains are counted in parts of kWhole, which makes them whole numbers for up to kMostExactPlayers.
// The two ways to find them thus give the same bits, and the cheaper one is taken.
#pragma once

#include "patterns.hpp"

namespace fastforest {
namespace {

constexpr double kWhole = 720720;  // the least common multiple of 1 to kMostExactPlayers

#if defined(__GNUC__)
FF_INLINE int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
FF_INLINE int lowest_bit(uint32_t bits) { return __builtin_ctz(bits); }
#else
FF_INLINE int count_bits(uint64_t bits) {
  int count = 0;
  for (; bits; bits &= bits - 1) ++count;
  return count;
}
FF_INLINE int lowest_bit(uint32_t bits) { return count_bits(uint32_t(~bits & (bits - 1))); }
#endif

struct Shares {
  struct {
    double gain, loss;
  } of[65][65] = {};  // [b][a]

  constexpr Shares() {
    double choices[65] = {1};
    for (int n = 1; n <= 64; ++n) {
      for (int a = n; a > 0; --a) choices[a] += choices[a - 1];
      for (int a = 1; a <= n; ++a)
        of[n - a][a].gain = of[a][n - a].loss = kWhole / (a * choices[a]);
    }
  }
};
constexpr Shares kShares;

// A number's low bits, each as a 0 or a 1.
template <class T, int Bits>
struct BitLanes {
  T of[1 << Bits][Bits] = {};

  constexpr BitLanes() {
    for (int number = 0; number < 1 << Bits; ++number)
      for (int bit = 0; bit < Bits; ++bit) of[number][bit] = number >> bit & 1;
  }
};
constexpr BitLanes<double, kDoubles> kBitLanes;

FF_INLINE Doubles bits_as_lanes(uint64_t mask, int first) {
  return load(kBitLanes.of[mask >> first & ((1 << kDoubles) - 1)], 0);
}

struct SingleBits {
  uint32_t of[kScanPatterns] = {};

  constexpr SingleBits() {
    for (int bit = 0; bit < kScanPatterns; ++bit) of[bit] = uint32_t(1) << bit;
  }
};
constexpr SingleBits kSingleBits;

// A bit for each of kScanPatterns patterns: whether it has none of the row's players.
template <class Mask>
FF_INLINE uint32_t find_disjoint(const Mask* patterns, Mask failed) {
  uint32_t found = 0;
  FF_UNROLL_BY(1)
  for (int i = 0; i < kScanPatterns; ++i)
    found |= kSingleBits.of[i] & (0u - uint32_t((patterns[i] & failed) == 0));
  return found;
}

// Goes through the background's patterns one by one. `gains` has `Width` places.
template <int Width, class Mask>
FF_INLINE void scan_patterns(Patterns<Mask> background, Mask failed, double* gains) {
  const auto* shares = kShares.of[count_bits(failed)];
  const Mask *masks = background.masks(), *counts = background.counts();
  Doubles sums[Width / kDoubles] = {};
  double loss = 0;
  for (int64_t first = 0, size = background.size(); first < size; first += kScanPatterns) {
    uint32_t found = find_disjoint(masks + first, failed);
    if (size - first < kScanPatterns) found &= (uint32_t(1) << (size - first)) - 1;
    for (; found; found &= found - 1) {
      const int64_t at = first + lowest_bit(found);
      const Mask other = masks[at];
      const auto share = shares[count_bits(other)];
      const double count = int32_t(counts[at]), gain = count * share.gain;
      loss += count * share.loss;
      FF_UNROLL
      for (int i = 0; i < Width / kDoubles; ++i)
        sums[i] += gain * bits_as_lanes(other, i * kDoubles);
    }
  }
  FF_UNROLL
  for (int i = 0; i < Width / kDoubles; ++i)
    write_as(gains + i * kDoubles, sums[i] - loss * bits_as_lanes(failed, i * kDoubles));
}

// Serves every pattern at once, by sums over subsets.
//
// Let Z(K) count the background rows that fail only on players in K, and let w(k) be the Shapley
// weight of a coalition of k. Over the subsets K of a set, let `inside` sum Z(K) w(|K| - 1), and
// `around` sum Z(K) (w(|K| - 1) + w(|K|)). A row that passes on the set Q gives player i
//
//     inside(Q) - around(Q without i).
class SubsetSums {
 public:
  SubsetSums(Arena& arena, int64_t most_players) {
    const size_t size = size_t(1) << padded(smaller<int64_t>(most_players, kMostExactPlayers));
    counts = arena.take<int32_t>(size);
    sums = arena.take<double>(2 * size);
  }

  template <class Mask>
  FF_NOINLINE void fill(Patterns<Mask> background, int n_players) {
    const int bits = padded(n_players), size = 1 << bits;
    everyone = size - 1, present = (1 << n_players) - 1;
    memset(counts, 0, size * sizeof *counts);
    for (int64_t at = 0; at < background.size(); ++at) {
      const uint32_t mask = uint32_t(background.masks()[at]);
      add_times(counts + (mask & ~7u), kSupersets[mask & 7], int32_t(background.counts()[at]));
    }
    add_subsets(counts, 8, size);

    double weights[2 * kMostExactPlayers + 2];
    for (int k = 0; k <= bits; ++k) {
      weights[2 * k] = kShares.of[bits - k][k].gain;
      weights[2 * k + 1] = weights[2 * k] + kShares.of[bits - k][k].loss;
    }
    for (int set = 0; set < size; set += 4)
      weigh_four(counts + set, weights + 2 * count_bits(uint32_t(set)), sums + 2 * set);
    add_subsets(sums, 8, 2 * size);
  }

  template <int Width>
  FF_INLINE void look_up(uint32_t failed, double* gains) const {
    const uint32_t passed = everyone & ~failed;
    const double inside = sums[2 * passed];
    FF_UNROLL
    for (int first = 0; first < Width; first += kDoubles) {
      double around[kDoubles];
      FF_UNROLL
      for (int i = 0; i < kDoubles; ++i) around[i] = sums[2 * (passed & ~(1u << (first + i))) + 1];
      write_as(gains + first, (inside - load(around, 0)) * bits_as_lanes(present, first));
    }
  }

 private:
  static constexpr int32_t kSupersets[8][8] = {{1, 1, 1, 1, 1, 1, 1, 1}, {0, 1, 0, 1, 0, 1, 0, 1},
                                               {0, 0, 1, 1, 0, 0, 1, 1}, {0, 0, 0, 1, 0, 0, 0, 1},
                                               {0, 0, 0, 0, 1, 1, 1, 1}, {0, 0, 0, 0, 0, 1, 0, 1},
                                               {0, 0, 0, 0, 0, 0, 1, 1}, {0, 0, 0, 0, 0, 0, 0, 1}};

  // Players on whom no row fails change nothing, and let the loops go by eights.
  static int padded(int64_t n_players) { return int(larger<int64_t>(n_players, 3)); }

  static FF_INLINE void add_times(int32_t* __restrict cells, const int32_t* ones, int32_t count) {
    for (int i = 0; i < 8; ++i) cells[i] += ones[i] * count;
  }

  // Weighs the four sets that differ in the two lowest players, and sums over those.
  static FF_INLINE void weigh_four(const int32_t* counts, const double* weights,
                                   double* __restrict out) {
    for (int i = 0; i < 2; ++i) {
      const double none = counts[0] * weights[i], first = none + counts[1] * weights[2 + i];
      const double second = counts[2] * weights[2 + i];
      out[i] = none, out[2 + i] = first, out[4 + i] = none + second;
      out[6 + i] = first + (second + counts[3] * weights[4 + i]);
    }
  }

  // Sums over the bits of the index from `step` up, two bits at a time where it can.
  template <class T>
  static FF_INLINE void add_subsets(T* cells, int64_t step, int64_t size) {
    for (; 4 * step <= size; step *= 4)
      for (int64_t at = 0; at < size; at = ((at | 3 * step) + 8) & ~(3 * step))
        add_two_bits(cells + at, cells + at + step, cells + at + 2 * step, cells + at + 3 * step);
    for (int64_t at = step; at < size; at += 8) add_one_bit(cells + at - step, cells + at);
  }

  template <class T>
  static FF_INLINE void add_one_bit(const T* __restrict without, T* __restrict with) {
    FF_UNROLL_BY(1)
    for (int i = 0; i < 8; ++i) with[i] += without[i];
  }

  template <class T>
  static FF_INLINE void add_two_bits(const T* __restrict none, T* __restrict first,
                                     T* __restrict second, T* __restrict both) {
    FF_UNROLL_BY(1)
    for (int i = 0; i < 8; ++i) {
      first[i] += none[i];
      both[i] += first[i] + second[i];
      second[i] += none[i];
    }
  }

  int32_t* counts;
  double* sums;  // [set][inside, around]
  uint32_t everyone = 0, present = 0;
};

// Whether SubsetSums serves `n_wanted` patterns sooner than scanning does. Costs are in cycles.
inline bool prefers_subsets(int n_players, int64_t n_wanted, int64_t n_background) {
  if (n_players > kMostExactPlayers) return false;
  double disjoint = double(n_background);
  for (int i = 0; i < n_players; ++i) disjoint *= 0.75;
  const double subsets = 100 + 3 * n_background + (1 << n_players) * (1 + 0.35 * n_players);
  return subsets < n_wanted * (15 + 0.3 * n_background + 7 * disjoint);
}

}  // namespace
}  // namespace fastforest
