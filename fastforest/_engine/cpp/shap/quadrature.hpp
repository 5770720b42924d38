// The arithmetic of path-dependent TreeSHAP, as an integral.
//
// Let each feature be known with probability t, and let an unknown one split a row as it split the
// training weight. A feature's Shapley value is the derivative of the tree's mean by that feature's
// t, integrated over a common t from 0 to 1. The derivative is a polynomial whose degree is below
// the number of distinct features on a path, so Gauss-Legendre quadrature at half as many points
// is exact.
//
// Take a split that sent the share c of its weight left. The splits above it on the same feature
// let the share z of the weight through, and either all let the row through or not. Then
//
//     known = t / (t + z (1 - t))          the chance that the feature is known, given arrival here
//     slope = z known^2 / t^2              its derivative
//     lean  = (row goes left) - c          or 0, if one of those splits turned the row away
//     left  = c + lean * known             the chance of going left
//
// With `reach` the chance of arriving and `mean` the mean of the leaves below, the split adds
//
//     lean * integral of (slope * reach * (mean of left child - mean of right child))
//
// to its feature. Reaches flow down and means flow up, so the cost is that of one pass over the
// tree per point. Every factor is a probability and every mean lies between leaves, so rounding
// errors do not grow exponentially with depth, as they do when TreeSHAP unwinds its polynomials.
//
// The interaction of two features is the integral of the second derivative. The chance of arriving
// at a split has the factor z + t (passed - z) for each feature above it, so the split adds to its
// pair with that feature the integral above with one more factor:
//
//     (1 - z) / (t + z (1 - t))   if the row passed all of that feature's splits
//     -1 / (1 - t)                if not
//
// A split whose only child worth visiting is on the right is mirrored, so that this child counts as
// the left one.
//
// Arrays are [point][row]. The kernel for one row puts splits in a vector instead of rows, but
// does the same operations in the same order, and so gives the same bits.
#pragma once

#include "tree.hpp"

namespace fastforest {
namespace {

static_assert(kFewShapRows % kDoubles == 0 && kPointPadding % kDoubles == 0);

// The quadrature rule of each tree. Rules are padded with points of weight 0. The weights have
// the slope's factor 1 / t^2, and the odds are t / (1 - t).
struct Rules {
  const int32_t *starts, *sizes;
  const double *points, *odds, *weights;
};

// The points of one pass.
struct Points {
  const double *places, *odds, *weights;
  int count;
};

template <class Pass>
FF_INLINE void for_each_pass(const Rules& rules, int64_t tree, Pass pass) {
  const int start = rules.starts[tree], size = rules.sizes[tree];
  for (int done = 0; done < size; done += kPointsPerPass)
    pass(Points{rules.points + start + done, rules.odds + start + done,
                rules.weights + start + done, smaller(size - done, kPointsPerPass)});
}

template <class Lanes, class Share>
FF_INLINE Lanes chance_known(Lanes odds, Share passed_share) {
  return odds / (odds + passed_share);
}

template <class Share, class Lean, class Known>
FF_INLINE auto chance_of_left(Share left_share, Lean lean, Known known) {
  return left_share + lean * known;
}

// How a split divides the rows that reach it.
struct Fork {
  double left_share, arrived_share;
  double* lean;  // per row
  double known[kPointsPerPass];
};

template <int Rows>
struct LanesOf {
  using Type = Doubles;
};

template <>
struct LanesOf<1> {
  using Type = double;
};

// The steps of a pass, for `Rows` rows.
template <int Rows>
struct Quadrature {
  using Lanes = typename LanesOf<Rows>::Type;
  static constexpr int kLanes = sizeof(Lanes) / sizeof(double), kVectors = Rows / kLanes;
  // No more integrals at a time than registers hold.
  static constexpr int kHeld = smaller(kVectors, 4);

  static FF_INLINE Lanes get(const double* array, int at) { return load<Lanes>(array, at); }
  // A leaf stands in for an array of equal means.
  static FF_INLINE double get(double leaf, int) { return leaf; }

  template <bool ToRight>
  static FF_INLINE void pass_down(const Fork& fork, int n_points, const double* reach,
                                  double* child_reach) {
    const double share = fork.left_share;
    Lanes lean[kVectors];
    FF_UNROLL
    for (int i = 0; i < kVectors; ++i) lean[i] = get(fork.lean, i * kLanes);
    for (int point = 0; point < n_points; ++point) {
      const double known = fork.known[point];
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const int at = point * Rows + i * kLanes;
        const Lanes whole = get(reach, at), left = whole * chance_of_left(share, lean[i], known);
        write_as(child_reach + at, ToRight ? whole - left : left);
      }
    }
  }

  // `reach` carries the weights of the quadrature, so the integral is a plain sum. If `Keeps`, it
  // is replaced by the terms of that sum.
  template <bool Keeps, class Left, class Right>
  static FF_INLINE void pass_up(const Fork& fork, int n_points, double* reach, Left left,
                                Right right, double* mean, double* values) {
    const double left_share = fork.left_share, arrived_share = fork.arrived_share;
    for (int row = 0; row < Rows; row += kHeld * kLanes) {
      Lanes lean[kHeld], integral[kHeld] = {};
      FF_UNROLL
      for (int i = 0; i < kHeld; ++i) lean[i] = get(fork.lean, row + i * kLanes);
      for (int point = 0; point < n_points; ++point) {
        const double known = fork.known[point], square = known * known;
        FF_UNROLL
        for (int i = 0; i < kHeld; ++i) {
          const int at = point * Rows + row + i * kLanes;
          const auto right_mean = get(right, at);
          const auto gap = get(left, at) - right_mean;
          write_as<Lanes>(mean + at, right_mean + chance_of_left(left_share, lean[i], known) * gap);
          const Lanes term = get(reach, at) * (square * gap);
          integral[i] += term;
          if constexpr (Keeps) write_as(reach + at, lean[i] * arrived_share * term);
        }
      }
      FF_UNROLL
      for (int i = 0; i < kHeld; ++i) {
        const int at = row + i * kLanes;
        write_as(values + at, get(values, at) + lean[i] * arrived_share * integral[i]);
      }
    }
  }

  // Hands `use` each vector's first row, and its sum of `terms` times a factor for each point.
  template <class Use>
  static FF_INLINE void integrate(const double* terms, const double* factors, int n_points,
                                  Use use) {
    Lanes sums[kVectors] = {};
    for (int point = 0; point < n_points; ++point) {
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i)
        sums[i] += factors[point] * get(terms, point * Rows + i * kLanes);
    }
    FF_UNROLL
    for (int i = 0; i < kVectors; ++i) use(i * kLanes, sums[i]);
  }
};

}  // namespace
}  // namespace fastforest
