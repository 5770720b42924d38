// Runs the instructions of a linked program over a block of rows. _model/steps.py has the scheme.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "functions.hpp"

namespace fastforest::steps {

// `Op` in _model/steps.py.
enum Op : int32_t {
  kNumber = 0,
  kCast = 16, kAbs, kIsNan, kIsStored, kSqrt, kLog, kLog1p, kExpm1, kProbit,
  kLookup, kFind, kBin, kInterpolate,
  kAdd = 64, kSubtract, kMultiply, kDivide, kAtLeast, kAtMost, kEqual, kGreater, kFill,
  kPower, kBoxCox, kRefuseAbove, kRefuseNan, kWarnAbove,
  kWhere = 128,
  // Only in linked programs: a kEqual for each constant of a table, into consecutive outputs.
  kEqualEach = 129,
};

enum Space : int32_t { kTables, kScratch, kOutput };

struct Place {
  int32_t space, index;
};

// A row of `Linked.instructions`. A read has its column in `table`.
struct Instruction {
  int32_t op, dtype, table, size;
  Place out, a, b, c;
};

struct ColumnView {
  const char* data;
  ptrdiff_t stride;
  bool is_double;
};

struct Machine {
  const Instruction* instructions;
  int32_t n_instructions;
  const double* tables;
  const UfuncLoop* loops;  // one per instruction
  bool allows_infinity;    // skips each kRefuseAbove whose limit is not 0
};

// The first check that some row failed, and the first warning.
struct Outcome {
  int32_t refusal, warning;
  int64_t row;
};

constexpr int kBlockRows = 256;

// A constant has step 0.
struct Operand {
  const double* values;
  ptrdiff_t step;
  double operator[](int row) const { return values[row * step]; }
};

template <class F>
inline void map(int n, double* out, Operand a, F f) {
  if (a.step == 1)
    for (int row = 0; row < n; ++row) out[row] = f(a.values[row]);
  else
    for (int row = 0; row < n; ++row) out[row] = f(a[row]);
}

template <class F>
inline void map(int n, double* out, Operand a, Operand b, F f) {
  if (b.step == 0) {
    const double constant = b[0];
    return map(n, out, a, [=](double x) { return f(x, constant); });
  }
  for (int row = 0; row < n; ++row) out[row] = f(a[row], b.values[row]);
}

// The first row for which `fails` holds, or -1. The usual case is one loop that vectorises.
template <class F>
inline int first_row(int n, Operand a, Operand b, F fails) {
  if (a.step == 1 && b.step == 0) {
    const double constant = b[0];
    uint64_t any = 0;
    for (int row = 0; row < n; ++row) any |= bits_of(fails(a.values[row], constant) ? 1.0 : 0.0);
    if (!any) return -1;
  }
  for (int row = 0; row < n; ++row)
    if (fails(a[row], b[row])) return row;
  return -1;
}

template <class Cell>
inline void load(int n, double* __restrict out, const char* cell, ptrdiff_t stride) {
  if (stride != sizeof(Cell)) {
    for (int row = 0; row < n; ++row) out[row] = read_as<Cell>(cell + row * stride);
    return;
  }
  for (int row = 0; row < n; ++row) out[row] = read_as<Cell>(cell + row * sizeof(Cell));
#ifdef __GNUC__
  // The next block, since the processor loses track of columns that take turns.
  if (n == kBlockRows)
    for (size_t at = 0; at < kBlockRows * sizeof(Cell); at += 64)
      __builtin_prefetch(reinterpret_cast<void*>(uintptr_t(cell) + n * sizeof(Cell) + at), 0, 2);
#endif
}

template <class Cell>
void call_ufunc(UfuncLoop loop, int n, double* out, Operand a, const Operand* b) {
  // Padded, since NumPy leaves its vector code if two buffers touch.
  Cell first[kBlockRows + 8], second[8], results[kBlockRows + 8];
  for (int row = 0; row < n; ++row) first[row] = Cell(a[row]);
  const intptr_t size = sizeof(Cell), count = n;
  if (b) second[0] = Cell((*b)[0]);
  char* buffers[] = {(char*)first, b ? (char*)second : (char*)results, (char*)results};
  const intptr_t strides[] = {size, b ? 0 : size, size};
  loop.function(buffers, &count, strides, loop.data);
  for (int row = 0; row < n; ++row) out[row] = double(results[row]);
}

// Runs instructions `begin:end`. Output column k starts at out[k * out_step]. With `kOneRow` every loop folds away.
template <bool kOneRow>
Outcome run(const Machine& machine, int32_t begin, int32_t end, const ColumnView* columns,
            int64_t first, int n_rows, double* scratch, double* output, ptrdiff_t out_step) {
  const int n = kOneRow ? 1 : n_rows;
  double* const bases[] = {const_cast<double*>(machine.tables), scratch, output};
  const ptrdiff_t spacings[] = {1, n, out_step};
  const auto address = [&](Place place) {
    return bases[place.space] + place.index * (kOneRow ? 1 : spacings[place.space]);
  };
  const auto operand = [&](Place place) {
    return Operand{address(place), !kOneRow && place.space != kTables};
  };
  Outcome outcome{-1, -1, 0};
  for (int32_t index = begin; index < end; ++index) {
    const Instruction& now = machine.instructions[index];
    double* out = address(now.out);
    const Operand a = operand(now.a), b = operand(now.b);
    const auto unary = [&](auto f) { map(n, out, a, f); };
    const auto binary = [&](auto f) { map(n, out, a, b, f); };
    const double* table = machine.tables + now.table * (now.op != kNumber);
    const int32_t size = now.size;
    const auto searched = [&](int32_t n_sorted, auto f) {
      int32_t places[kOneRow ? 1 : kBlockRows];
      search(n, a, table, n_sorted, places);
      for (int row = 0; row < n; ++row) out[row] = f(a[row], places[row]);
    };
    const auto is_above = [](double x, double limit) { return std::fabs(x) > limit; };
    int failed = -1;
    switch (now.op) {
      case kNumber: {
        const ColumnView column = columns[now.table];
        const char* cell = column.data + first * column.stride;
        column.is_double ? load<double>(n, out, cell, column.stride)
                         : load<float>(n, out, cell, column.stride);
        break;
      }
      case kCast: unary([](double x) { return x; }); break;
      case kAbs: unary([](double x) { return std::fabs(x); }); break;
      case kIsNan: unary([](double x) { return x != x ? 1.0 : 0.0; }); break;
      case kIsStored: unary([](double x) { return double(bits_of(x) != bits_of(-0.0)); }); break;
      case kSqrt: unary([](double x) { return std::sqrt(x); }); break;
      case kProbit: unary([](double p) { return probit(p); }); break;
      case kLookup: unary([=](double code) { return look_up(code, table, size); }); break;
      case kBin: searched(size, [](double, int32_t at) { return at + 1.0; }); break;
      case kFind:
        searched(size, [=](double x, int32_t at) {
          return x != x ? x : at >= 0 && table[at] == x ? at : -1.0;
        });
        break;
      case kInterpolate:
        searched(size / 2, [=](double x, int32_t at) { return interpolate(x, at, table, size / 2); });
        break;
      case kAdd: binary([](double x, double y) { return x + y; }); break;
      case kSubtract: binary([](double x, double y) { return x - y; }); break;
      case kMultiply: binary([](double x, double y) { return x * y; }); break;
      case kDivide: binary([](double x, double y) { return x / y; }); break;
      case kAtLeast: binary([](double x, double y) { return x < y ? y : x; }); break;
      case kAtMost: binary([](double x, double y) { return x > y ? y : x; }); break;
      case kEqual: binary([](double x, double y) { return x == y ? 1.0 : 0.0; }); break;
      case kEqualEach: {
        const auto test = [](double x, double y) { return x == y ? 1.0 : 0.0; };
        if (kOneRow)
          map(size, out, {table, 1}, a, test);
        else
          for (int32_t k = 0; k < size; ++k) map(n, out + k * out_step, a, {table + k, 0}, test);
        break;
      }
      case kGreater: binary([](double x, double y) { return x > y ? 1.0 : 0.0; }); break;
      case kFill: binary([](double x, double y) { return x != x ? y : x; }); break;
      case kBoxCox: binary([](double x, double power) { return box_cox(x, power); }); break;
      case kLog:
      case kLog1p:
      case kExpm1:
      case kPower: {
        const auto call = now.dtype == kFloat16   ? call_ufunc<Half>
                          : now.dtype == kFloat32 ? call_ufunc<float>
                                                  : call_ufunc<double>;
        const Operand exponent = b;
        call(machine.loops[index], n, out, a, now.op == kPower ? &exponent : nullptr);
        continue;
      }
      case kWhere: {
        const Operand c = operand(now.c);
        for (int row = 0; row < n; ++row) {
          // By bits, since a branch here would be mispredicted.
          const uint64_t is_yes = -uint64_t(a[row] != 0);
          const uint64_t bits = (bits_of(b[row]) & is_yes) | (bits_of(c[row]) & ~is_yes);
          out[row] = read_as<double>(&bits);
        }
        break;
      }
      case kRefuseAbove:
        failed = first_row(n, a, b, is_above);
        if (failed >= 0 && machine.allows_infinity && b[0] > 0) failed = -1;
        break;
      case kRefuseNan:
        failed = first_row(n, a, b, [](double x, double is_on) { return (x != x) & (is_on != 0); });
        break;
      case kWarnAbove:
        if (outcome.warning < 0 && first_row(n, a, b, is_above) >= 0) outcome.warning = index;
        break;
    }
    if (failed >= 0) return {index, -1, first + failed};
    if (now.dtype == kFloat64) continue;
    if (now.dtype == kFloat32)
      for (int row = 0; row < n; ++row) out[row] = float(out[row]);
    else
      for (int row = 0; row < n; ++row) out[row] = round_to(out[row], now.dtype);
  }
  return outcome;
}

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
template <class... Arguments>
__attribute__((target("avx2"), flatten)) Outcome run_with_avx2(Arguments... arguments) {
  return run<false>(arguments...);
}

template <class... Arguments>
Outcome run_block(Arguments... arguments) {
  return __builtin_cpu_supports("avx2") ? run_with_avx2(arguments...) : run<false>(arguments...);
}
#else
template <class... Arguments>
Outcome run_block(Arguments... arguments) {
  return run<false>(arguments...);
}
#endif

// Runs all rows into a matrix in column order. `scratch` holds a block for each register.
inline Outcome run_rows(const Machine& machine, const ColumnView* columns, int64_t n_rows,
                        double* scratch, double* output) {
  const int32_t end = machine.n_instructions;
  if (n_rows == 1) return run<true>(machine, 0, end, columns, 0, 1, scratch, output, 1);
  Outcome all{-1, -1, 0};
  for (int64_t row = 0; row < n_rows; row += kBlockRows) {
    const int n = int(n_rows - row < kBlockRows ? n_rows - row : kBlockRows);
    const Outcome one = run_block(machine, 0, end, columns, row, n, scratch, output + row, n_rows);
    if (one.refusal >= 0) return one;
    if (all.warning < 0) all.warning = one.warning;
  }
  return all;
}

// Compressed rows, whose indices are in bounds, and the instructions of each column.
struct SparseRows {
  const int64_t *row_starts, *columns, *instruction_starts;
  const double* values;
};

// Runs each stored entry alone. `output`, in row order, holds the features of absent entries.
inline Outcome run_stored(const Machine& machine, SparseRows rows, ColumnView* views,
                          int64_t n_views, int64_t n_rows, double* scratch, double* output,
                          ptrdiff_t width) {
  double cell = 0;
  for (int64_t i = 0; i < n_views; ++i) views[i] = {reinterpret_cast<const char*>(&cell), 0, true};
  const int32_t n_shared = int32_t(rows.instruction_starts[0]);
  Outcome all = run<true>(machine, 0, n_shared, views, 0, 1, scratch, output, 1);
  for (int64_t row = 0; row < n_rows; ++row) {
    for (int64_t entry = rows.row_starts[row]; entry < rows.row_starts[row + 1]; ++entry) {
      const int64_t* range = rows.instruction_starts + rows.columns[entry];
      cell = rows.values[entry] + 0.0;  // -0.0 stands for an absent entry
      const Outcome one = run<true>(machine, int32_t(range[0]), int32_t(range[1]), views, row, 1,
                                    scratch, output + row * width, 1);
      if (one.refusal >= 0) return one;
      if (all.warning < 0) all.warning = one.warning;
    }
  }
  return all;
}

}  // namespace fastforest::steps
