// The functions of one cell that steps use, each with the roundings of NumPy or SciPy.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace fastforest::steps {

// `DTYPES` in _model/steps.py.
enum Dtype : int32_t { kBool, kInt8, kUint8 = 5, kFloat16 = 9, kFloat32, kFloat64 };

// NumPy's own inner loop, since its logarithm differs from the C library's on some processors.
struct UfuncLoop {
  void (*function)(char** buffers, const intptr_t* count, const intptr_t* strides, void* data);
  void* data;
};

template <class T>
inline T read_as(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline uint64_t bits_of(double value) { return read_as<uint64_t>(&value); }

// IEEE binary16, which NumPy gives for the logarithm of 8-bit integers.
struct Half {
  uint16_t bits;

  Half() = default;
  explicit Half(double value) {
    const double size = std::fabs(value);
    if (size < 65520) {
      const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
      bits = uint16_t(((exponent + 14) << 10) + int(std::rint(std::ldexp(size, 10 - exponent))));
    } else {
      bits = value != value ? 0x7e00 : 0x7c00;
    }
    bits |= std::signbit(value) << 15;
  }

  explicit operator double() const {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
  }
};

// Rounds to float16, or truncates to an integer type, which wraps around.
inline double round_to(double value, int32_t dtype) {
  if (dtype == kFloat16) return double(Half(value));
  if (dtype == kBool) return value != 0;
  const bool is_signed = dtype < kUint8;
  const double span = std::ldexp(1.0, 8 << (dtype - (is_signed ? kInt8 : kUint8)));
  value = std::trunc(value);
  return value - span * std::floor(value / span + (is_signed ? 0.5 : 0.0));
}

// The table holds the results for a missing value, for an unseen one, and for codes 0, 1, ...
inline double look_up(double code, const double* table, int32_t size) {
  const double place = code >= 0 && code < size - 2 ? code : code != code ? -2.0 : -1.0;
  return table[int32_t(place) + 2];
}

// For each value, the place of the last of some ascending numbers that is not above it, or -1.
// All searches take each step together, so that their loads overlap.
template <class Values>
inline void search(int n, Values values, const double* sorted, int32_t size, int32_t* places) {
  for (int row = 0; row < n; ++row) places[row] = 0;
  for (int32_t left = size; left > 1; left -= left / 2) {
    const int32_t half = left / 2;
    for (int row = 0; row < n; ++row)
      places[row] += -int32_t(sorted[places[row] + half] <= values[row]) & half;
  }
  for (int row = 0; row < n; ++row) places[row] -= size == 0 || !(sorted[places[row]] <= values[row]);
}

// numpy.interp, given the place of `x` among the `n` ascending `xs`, which the ys follow.
inline double interpolate(double x, int32_t at, const double* xs, int32_t n) {
  const double* ys = xs + n;
  if (x != x) return x;
  if (at < 0) return ys[0];
  if (at == n - 1 || xs[at] == x) return ys[at];
  const double slope = (ys[at + 1] - ys[at]) / (xs[at + 1] - xs[at]);
  return slope * (x - xs[at]) + ys[at];
}

template <int kTerms>
inline double polynomial(double x, const double (&coefficients)[kTerms]) {
  double sum = coefficients[0];
  for (int i = 1; i < kTerms; ++i) sum = sum * x + coefficients[i];
  return sum;
}

// The normal quantile by Moshier's rational approximations, which scipy.special.ndtri uses.
// It is infinite beyond 1e-13 from either end, where every caller clips.
inline double probit(double p) {
  static constexpr double kMiddleTop[] = {-5.99633501014107895267E1, 9.80010754185999661536E1,
                                          -5.66762857469070293439E1, 1.39312609387279679503E1,
                                          -1.23916583867381258016E0};
  static constexpr double kMiddleBottom[] = {
      1.0,                      1.95448858338141759834E0,  4.67627912898881538453E0,
      8.63602421390890590575E1, -2.25462687854119370527E2, 2.00260212380060660359E2,
      -8.20372256168333339912E1, 1.59056225126211695515E1, -1.18331621121330003142E0};
  static constexpr double kTailTop[] = {
      4.05544892305962419923E0,   3.15251094599893866154E1,   5.71628192246421288162E1,
      4.40805073893200834700E1,   1.46849561928858024014E1,   2.18663306850790267539E0,
      -1.40256079171354495875E-1, -3.50424626827848203418E-2, -8.57456785154685413611E-4};
  static constexpr double kTailBottom[] = {
      1.0,                        1.57799883256466749731E1,   4.53907635128879210584E1,
      4.13172038254672030440E1,   1.50425385692907503408E1,   2.50464946208309415979E0,
      -1.42182922854787788574E-1, -3.80806407691578277194E-2, -9.33259480895457427372E-4};
  constexpr double kTail = 0.13533528323661269189, kRootOfTwoPi = 2.50662827463100050242;
  if (!(p >= 0 && p <= 1)) return NAN;
  const bool is_upper = p > 1.0 - kTail;
  const double lower = is_upper ? 1.0 - p : p;
  if (lower > kTail) {
    const double offset = lower - 0.5, square = offset * offset;
    const double ratio =
        square * polynomial(square, kMiddleTop) / polynomial(square, kMiddleBottom);
    return (offset + offset * ratio) * kRootOfTwoPi;
  }
  if (lower < 1e-13) return is_upper ? INFINITY : -INFINITY;
  const double root = std::sqrt(-2.0 * std::log(lower)), inverse = 1.0 / root;
  const double ratio = inverse * polynomial(inverse, kTailTop) / polynomial(inverse, kTailBottom);
  const double distance = root - std::log(root) / root - ratio;
  return is_upper ? distance : -distance;
}

// scipy.special.boxcox.
inline double box_cox(double x, double power) {
  const double logarithm = std::log(x);
  if (std::fabs(power) < 1e-19) return logarithm;
  if (power * logarithm < 709.78) return std::expm1(power * logarithm) / power;
  const double size = std::exp(power * logarithm - std::log(std::fabs(power)));
  return std::copysign(1.0, power) * size - 1 / power;
}

}  // namespace fastforest::steps
