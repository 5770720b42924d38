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
//     slope = z / (t + z (1 - t))^2        its derivative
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
// Arrays are [point][row]. A vector holds rows, or points if there is only one row. Either way a
// row sees the same operations in the same order, and so gets the same bits.
#pragma once

#include "shared/isa.hpp"

namespace fastforest {
namespace {

#if defined(__GNUC__)
#if defined(__AVX512F__)
using Doubles = double __attribute__((vector_size(64)));
#elif defined(__AVX2__)
using Doubles = double __attribute__((vector_size(32)));
#else
using Doubles = double __attribute__((vector_size(16)));
#endif
#else
using Doubles = double;
#endif

constexpr int kDoubles = sizeof(Doubles) / sizeof(double);
static_assert(kFewShapRows % kDoubles == 0 && kPointPadding % kDoubles == 0);

FF_INLINE Doubles load(const double* array, int at) { return read_as<Doubles>(array + at); }
// A leaf stands in for an array of equal means.
FF_INLINE double load(double leaf, int) { return leaf; }

// How a split divides the rows that reach it.
struct Fork {
  double left_share;
  double* lean;   // per row
  double* known;  // per point
  double* slope;  // per point
};

FF_INLINE void condition_on_arrival(const Fork fork, const double* points, int n_points,
                                    double passed_share) {
  for (int at = 0; at < n_points; at += kDoubles) {
    const Doubles t = load(points, at);
    // Most splits are the first on their feature, and division is slow.
    const Doubles inverse = passed_share == 1 ? Doubles{} + 1 : 1 / (t + passed_share * (1 - t));
    write_as(fork.known + at, t * inverse);
    write_as(fork.slope + at, passed_share * inverse * inverse);
  }
}

template <int Rows>
FF_INLINE void pass_down(const Fork fork, int n_points, bool to_right, const double* reach,
                         double* child_reach) {
  const double sign = 1 - 2 * to_right, share = to_right + sign * fork.left_share;
  const auto step = [&](int at, auto lean, auto known) {
    write_as(child_reach + at, load(reach, at) * (share + lean * known));
  };
  if constexpr (Rows == 1) {
    const double lean = sign * fork.lean[0];
    for (int at = 0; at < n_points; at += kDoubles) step(at, lean, load(fork.known, at));
  } else {
    constexpr int kVectors = Rows / kDoubles;
    Doubles lean[kVectors];
    FF_UNROLL
    for (int i = 0; i < kVectors; ++i) lean[i] = sign * load(fork.lean, i * kDoubles);
    for (int point = 0; point < n_points; ++point) {
      const double known = fork.known[point];
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) step(point * Rows + i * kDoubles, lean[i], known);
    }
  }
}

// `reach` carries the weights of the quadrature, so the integral is a plain sum. It is used up.
template <int Rows, class Left, class Right>
FF_INLINE void pass_up(const Fork fork, int n_points, double* reach, Left left, Right right,
                       double* mean, double* values) {
  const auto step = [&](int at, auto lean, auto known, auto slope) {
    const auto right_mean = load(right, at);
    const auto gap = load(left, at) - right_mean;
    write_as<Doubles>(mean + at, (right_mean + fork.left_share * gap) + lean * (known * gap));
    return load(reach, at) * (slope * gap);
  };
  if constexpr (Rows == 1) {
    const double lean = fork.lean[0];
    for (int at = 0; at < n_points; at += kDoubles)
      write_as(reach + at, step(at, lean, load(fork.known, at), load(fork.slope, at)));
    double integral = 0;
    for (int point = 0; point < n_points; ++point) integral += reach[point];
    values[0] += lean * integral;
  } else {
    // No more integrals at a time than registers hold.
    constexpr int kVectors = smaller(Rows / kDoubles, 4);
    for (int row = 0; row < Rows; row += kVectors * kDoubles) {
      Doubles lean[kVectors], integral[kVectors] = {};
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) lean[i] = load(fork.lean, row + i * kDoubles);
      for (int point = 0; point < n_points; ++point) {
        const double known = fork.known[point], slope = fork.slope[point];
        FF_UNROLL
        for (int i = 0; i < kVectors; ++i)
          integral[i] += step(point * Rows + row + i * kDoubles, lean[i], known, slope);
      }
      FF_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const int at = row + i * kDoubles;
        write_as(values + at, load(values, at) + lean[i] * integral[i]);
      }
    }
  }
}

}  // namespace
}  // namespace fastforest
