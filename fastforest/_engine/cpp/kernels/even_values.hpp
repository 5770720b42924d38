// Adds up leaf values from tables in which every tree has room for the same number of leaves.
// A value's place then follows from its leaf alone, and loads of the values are all that is left.
#pragma once

#include "shared/collect.hpp"

namespace fastforest {
namespace {

// Leaves come for this many trees at a time, each with room for a block's rows.
constexpr int kTreesAtOnce = 16;
constexpr int kLeafStep = kSweepRows + 64;

// Gives items `at` and `at + 1` of a word, to calls with each even `at` in turn.
template <class Index>
FF_INLINE void take_two(uint64_t& word, int at, size_t& first, size_t& second) {
  constexpr int kBits = 8 * sizeof(Index);
#if defined(__GNUC__) && defined(__x86_64__)
  // Compilers would copy the word from register to register.
  if constexpr (kBits == 8) {
    if (at) asm("shr $16, %0" : "+Q"(word) : : "cc");
    asm("movzbl %b2, %k0\n\tmovzbl %h2, %k1" : "=&r"(first), "=R"(second), "+Q"(word));
    return;
  }
#endif
  if (at) word = opaque(word >> 2 * kBits);
  first = opaque(size_t(Index(word))), second = opaque(size_t(Index(uint32_t(word) >> kBits)));
}

// Adds some trees of `size` doubles to `Lanes` outputs of each row. A leaf, and a row of the sums,
// is `Width` doubles. Each step also asks for `Lines` cache lines of the trees that follow.
template <int Lanes, int Width, int Lines = 0, class Index>
FF_NOINLINE void add_trees(const double* values, ptrdiff_t size, ptrdiff_t n_trees,
                           const Index* leaves, int n_rows, double* sums) {
  using Run = typename Values<double, Lanes>::Type;
  constexpr int kRows = 8, kPerWord = 8 / sizeof(Index);
  const double *last = values + n_trees * size, *stop = sums + n_rows * Width;
  for (uintptr_t ahead = uintptr_t(last); sums < stop; sums += kRows * Width, leaves += kRows) {
    Run totals[kRows];
    FF_UNROLL
    for (int i = 0; i < kRows; ++i) totals[i] = opaque_real(read_as<Run>(sums + i * Width));
    const double* of_tree = values;
    const Index* own = leaves;
    do {
      FF_UNROLL
      for (int line = 0; line < Lines; ++line, ahead += 64)
        FF_PREFETCH(reinterpret_cast<const void*>(ahead));
      uint64_t word = 0;
      FF_UNROLL
      for (int i = 0; i < kRows; i += 2) {
        if (i % kPerWord == 0) word = read_as<uint64_t>(own + i) * Width;
        size_t first, second;
        take_two<Index>(word, i % kPerWord, first, second);
        totals[i] = opaque_real(totals[i] + read_as<Run>(of_tree + first));
        totals[i + 1] = opaque_real(totals[i + 1] + read_as<Run>(of_tree + second));
      }
      of_tree = opaque(of_tree + size), own += kLeafStep;
    } while (of_tree < last);
    FF_UNROLL
    for (int i = 0; i < kRows; ++i) write_as(sums + i * Width, opaque_real(totals[i]));
  }
}

template <int Lanes, int Width, class Index>
FF_INLINE void add_row(const double* values, ptrdiff_t size, ptrdiff_t n_trees, const Index* leaves,
                       double* sums) {
  using Run = typename Values<double, Lanes>::Type;
  Run total = read_as<Run>(sums);
  FF_UNROLL_BY(8)
  for (ptrdiff_t tree = 0; tree < n_trees; ++tree, values += size)
    total = opaque_real(total + read_as<Run>(values + opaque(size_t(leaves[tree]) * Width)));
  write_as(sums, total);
}

struct EvenTables {
  // [tree][leaf] for one output, and otherwise [slice of kSliceOutputs][tree][leaf][output]. It is
  // null unless the forest is one plain float64 sum.
  const double* values;
  ptrdiff_t n_trees, depth;
};

// A block's sums, while they are cut into slices as the values are.
class EvenSums {
 public:
  EvenSums(Arena& arena, const Block& block, const EvenTables& tables)
      : tables(tables),
        n_outputs(block.model->n_outputs),
        slice_size(round_up(block.n_rows, 8) * kSliceOutputs),
        n_sliced(tables.values && n_outputs > 1 ? round_up(n_outputs, kSliceOutputs) : 0),
        sliced(arena.take<double>(n_sliced / kSliceOutputs * slice_size)) {}

  FF_INLINE bool serves(const Block& block) const {
    return FF_LITTLE_ENDIAN && tables.values && !block.leaves && !block.std_step;
  }

  // Whether a byte cannot hold a value's place in its tree.
  FF_INLINE bool needs_long_leaves() const { return tree_size() > 256; }

  FF_INLINE void open(const Block& block) const {
    if (!n_sliced || !serves(block)) return;
    memset(sliced, 0, n_sliced / kSliceOutputs * slice_size * sizeof(double));
    for_each_sum(block, [](double& own, double& copy) { copy = own; });
  }

  FF_INLINE void close(const Block& block) const {
    if (n_sliced && serves(block))
      for_each_sum(block, [](double& own, double& copy) { own = copy; });
  }

  // For all the block's rows, in up to kTreesAtOnce trees that are kLeafStep apart.
  template <class Index>
  FF_INLINE void add_rows(const Block& block, const Found<Index>& found) const {
    const ptrdiff_t size = tree_size();
    if (n_sliced) {
      for (int output = 0; output < n_outputs; output += kLanes)
        add_trees<kLanes, kSliceOutputs>(values_for(output, found.first_tree), size, found.n_trees,
                                         found.leaves, found.n_rows, sums_for(output, 0));
      return;
    }
    // A few rows need nearly all of a small tree, in an order that the hardware cannot foresee.
    const bool fetches = size <= 64 && found.n_rows <= size;
    const auto add = fetches ? add_trees<1, 1, 2, Index> : add_trees<1, 1, 0, Index>;
    add(values_for(0, found.first_tree), size, found.n_trees, found.leaves, found.n_rows,
        static_cast<double*>(block.sums));
  }

  // For one row, whose leaves are adjacent.
  template <class Index>
  FF_INLINE void add_one_row(const Block& block, const Found<Index>& found) const {
    if (!n_sliced)
      return add_row<1, 1>(values_for(0, found.first_tree), tree_size(), found.n_trees,
                           found.leaves, static_cast<double*>(block.sums) + found.first_row);
    for (int output = 0; output < n_outputs; output += kLanes)
      add_row<kLanes, kSliceOutputs>(values_for(output, found.first_tree), tree_size(),
                                     found.n_trees, found.leaves,
                                     sums_for(output, found.first_row));
  }

 private:
  static constexpr int kLanes = smaller(kSliceOutputs, kVectorBytes / 8);

  const EvenTables& tables;
  const ptrdiff_t n_outputs, slice_size, n_sliced;
  double* const sliced;

  FF_INLINE ptrdiff_t tree_size() const {
    return ptrdiff_t(n_sliced ? kSliceOutputs : 1) << tables.depth;
  }

  FF_INLINE const double* values_for(size_t output, ptrdiff_t tree) const {
    return tables.values + (output / kSliceOutputs * tables.n_trees + tree) * tree_size() +
           output % kSliceOutputs;
  }

  FF_INLINE double* sums_for(size_t output, ptrdiff_t row) const {
    return sliced + output / kSliceOutputs * slice_size + row * kSliceOutputs +
           output % kSliceOutputs;
  }

  template <class Action>
  FF_INLINE void for_each_sum(const Block& block, Action action) const {
    for (ptrdiff_t output = 0; output < n_outputs; ++output) {
      double *own = static_cast<double*>(block.sums) + output, *copy = sums_for(output, 0);
      for (ptrdiff_t row = 0; row < block.n_rows; ++row)
        action(own[row * n_outputs], copy[row * kSliceOutputs]);
    }
  }
};

}  // namespace
}  // namespace fastforest
