// Adds up leaf values from tables in which every tree has room for the same number of leaves.
// A value's place then follows from its leaf alone, and loads of the values are all that is left.
#pragma once

#include "shared/collect.hpp"

namespace fastforest {
namespace {

// Leaves come for this many trees at a time, each with room for a block's rows.
constexpr int kTreesAtOnce = 16;
constexpr int kLeafStep = kSweepRows + 64;

// Some adjacent outputs of leaves that are `Width` doubles apart: a vector of `Lanes`, of which the
// sums have the first `Kept`.
template <int Width, int Lanes, int Kept>
struct Slice {
  using Run = typename Values<double, Lanes>::Type;

  static FF_INLINE Run load(const double* sums) {
    if constexpr (Kept == Lanes) {
      return opaque_real(read_as<Run>(sums));
    } else {
      Run run = {};
      for (int k = 0; k < Kept; ++k) run[k] = sums[k];
      return opaque_real(run);
    }
  }

  static FF_INLINE void store(double* sums, Run run) {
    if constexpr (Kept == Lanes)
      write_as(sums, opaque_real(run));
    else
      for (int k = 0; k < Kept; ++k) sums[k] = run[k];
  }

  // Adds trees of `size` doubles, whose leaves are kLeafStep apart, to rows that are `step` apart.
  // They go `Trees` at a time, and each asks for `Lines` cache lines of the trees that follow.
  template <int Trees, int Lines, class Index>
  static FF_NOINLINE void add_rows(const double* values, ptrdiff_t size, const Found<Index>& found,
                                   double* sums, ptrdiff_t step) {
    constexpr int kRows = 8, kPerWord = 8 / sizeof(Index);
    if (Width == 1) step = 1;
    const double *last = values + found.n_trees * size, *stop = sums + found.n_rows * step;
    const Index* leaves = found.leaves;
    for (uintptr_t ahead = uintptr_t(last); sums < stop; sums += kRows * step, leaves += kRows) {
      Run totals[kRows];
      FF_UNROLL
      for (int i = 0; i < kRows; ++i) totals[i] = load(sums + i * step);
      const double* of_tree = values;
      const Index* own = leaves;
      do {
        FF_UNROLL
        for (int tree = 0; tree < Trees; ++tree, of_tree = opaque(of_tree + size)) {
          FF_UNROLL
          for (int line = 0; line < Lines; ++line, ahead += 64)
            FF_PREFETCH(reinterpret_cast<const void*>(ahead));
          uint64_t word = 0;
          FF_UNROLL
          for (int i = 0; i < kRows; i += 2) {
            if (i % kPerWord == 0) word = read_as<uint64_t>(own + tree * kLeafStep + i) * Width;
            size_t first, second;
            take_two<Index>(word, i % kPerWord, first, second);
            totals[i] = opaque_real(totals[i] + read_as<Run>(of_tree + first));
            totals[i + 1] = opaque_real(totals[i + 1] + read_as<Run>(of_tree + second));
          }
        }
        own += Trees * kLeafStep;
      } while (of_tree < last);
      FF_UNROLL
      for (int i = 0; i < kRows; ++i) store(sums + i * step, totals[i]);
    }
  }

  template <class Index>
  static FF_INLINE void add_row(const double* values, ptrdiff_t size, const Found<Index>& found,
                                double* sums) {
    Run total = load(sums);
    FF_UNROLL_BY(8)
    for (ptrdiff_t tree = 0; tree < found.n_trees; ++tree, values += size)
      total =
          opaque_real(total + read_as<Run>(values + opaque(size_t(found.leaves[tree]) * Width)));
    store(sums, total);
  }

  template <bool IsOneRow, class Index>
  static FF_INLINE void add(const double* values, ptrdiff_t size, const Found<Index>& found,
                            double* sums, ptrdiff_t step, ptrdiff_t n_outputs) {
    if constexpr (Kept > 1)
      if (n_outputs < Kept)
        return Slice<Width, Lanes, Kept - 1>::template add<IsOneRow>(values, size, found, sums,
                                                                     step, n_outputs);
    if constexpr (IsOneRow) {
      add_row(values, size, found, sums);
    } else {
      if (found.n_trees % 8) return add_rows<1, 0>(values, size, found, sums, step);
      // A few rows need nearly all of a small tree, in an order that the hardware cannot foresee.
      if constexpr (Width == 1)
        if (size <= 64 && found.n_rows <= size)
          return add_rows<8, 2>(values, size, found, sums, step);
      add_rows<8, 0>(values, size, found, sums, step);
    }
  }
};

struct EvenTables {
  // [slice of `width` outputs][tree][leaf][output]. It is null unless the forest is one plain
  // float64 sum.
  const double* values;
  ptrdiff_t width;  // 1 or kSliceOutputs
  ptrdiff_t tree_size, slice_size;

  FF_INLINE bool serves(const Block& block) const {
    // `collect` is faster where it looks the values up in registers.
    const bool fits_registers = width == 1 && tree_size <= kMostDoublesInRegisters &&
                                is_worth_looking_up<double>(block.n_rows);
    return FF_LITTLE_ENDIAN && values && !block.leaves && !block.std_step && !fits_registers;
  }

  // Does what `collect` does, for one row whose leaves are adjacent or for all the block's rows.
  // For those, an Index must be able to hold any place in a tree.
  template <bool IsOneRow, class Index>
  FF_INLINE void add(const Block& block, const Found<Index>& found) const {
    constexpr int kLanes = smaller(kSliceOutputs, kVectorBytes / 8);
    const ptrdiff_t n_outputs = block.model->n_outputs;
    const double* first = values + found.first_tree * tree_size;
    double* sums = static_cast<double*>(block.sums) + found.first_row * n_outputs;
    if (width == 1) return Slice<1, 1, 1>::add<IsOneRow>(first, tree_size, found, sums, 1, 1);
    for (size_t k = 0; k < size_t(n_outputs); k += kLanes)
      Slice<kSliceOutputs, kLanes, kLanes>::template add<IsOneRow>(
          first + k / kSliceOutputs * slice_size + k % kSliceOutputs, tree_size, found, sums + k,
          n_outputs, n_outputs - k);
  }
};

}  // namespace
}  // namespace fastforest
