// Needs from the instruction set: kMostFloatsInRegisters, kMostDoublesInRegisters,
// is_worth_looking_up, kRowsPerLookup, kLooksUpForStd and, unless the first two are 0,
// add_from_registers. That may read a whole such table from the start of a tree's values, however
// few the tree has.
#include "collect.hpp"

namespace fastforest {
namespace {

template <class Index>
void record_leaves(const Block block, const Found<Index> found) {
  uint32_t* out = block.leaves + found.first_row * block.leaf_row_step +
                  (found.first_tree - block.first_tree) * block.leaf_tree_step;
  // In the order of the writes, whose stride may be a power of two that defeats the cache.
  if (block.leaf_tree_step == 1 && found.n_trees > 1) {
    for (int row = 0; row < found.n_rows; ++row, out += block.leaf_row_step)
      for (int tree = 0; tree < found.n_trees; ++tree)
        write_scalar(out + tree, uint32_t(found.leaf(tree, row)));
    return;
  }
  for (int tree = 0; tree < found.n_trees; ++tree, out += block.leaf_tree_step)
    for (int row = 0; row < found.n_rows; ++row)
      out[row * block.leaf_row_step] = uint32_t(found.leaf(tree, row));
}

double linear_value(const Block& block, int64_t row, int64_t leaf) {
  const Model& model = *block.model;
  const Table& table = *block.table;
  double total = model.linear_constants[leaf];
  for (int64_t term = model.linear_starts[leaf]; term < model.linear_starts[leaf + 1]; ++term) {
    const double x = value_at(view_at(table, table.positions[model.linear_columns[term]]), row);
    if (x != x) return static_cast<const double*>(model.leaf_values)[leaf];
    total += model.linear_coefficients[term] * (fabs(x) <= model.zero_band ? 0.0 : x);
  }
  return total;
}

template <class Index, class Totals>
void add_linear(const Block& block, const Found<Index> found, Totals totals) {
  const int64_t first_row = block.first_row + found.first_row;
  for (int tree = 0; tree < found.n_trees; ++tree) {
    double* sums = sums_for<double>(block, found.first_tree + tree, found.first_row);
    const int64_t leaf = first_leaf(*block.model, found.first_tree + tree);
    for (int row = 0; row < found.n_rows; ++row)
      add_to(totals, sums + row,
             linear_value(block, first_row + row, leaf + found.leaf(tree, row)));
  }
}

// For the std; `found` starts with the block's origin tree.
template <class Index>
void set_origins(const Block& block, const Found<Index> found) {
  const Model& model = *block.model;
  const ptrdiff_t width = model.leaf_width;
  double* origins = sums_for<double>(block, found.first_tree, found.first_row) +
                    block.std_step / ptrdiff_t(sizeof(double));
  for (int row = 0; row < found.n_rows; ++row, origins += width) {
    const int64_t leaf = first_leaf(model, found.first_tree) + found.leaf(0, row);
    const double* values = static_cast<const double*>(model.leaf_values) + leaf * width;
    for (ptrdiff_t k = 0; k < width; ++k) write_as(origins + k, opaque_real(values[k]));
    if (model.linear_constants)
      *origins = linear_value(block, block.first_row + found.first_row + row, leaf);
  }
}

template <class Sum, class Index>
void keep_extremes(const Block& block, const Found<Index> found) {
  const ptrdiff_t width = block.model->leaf_width;
  const bool is_min = block.model->combine == kMin;
  for (int tree = 0; tree < found.n_trees; ++tree) {
    const Sum* values = values_of<Sum>(*block.model, found.first_tree + tree);
    Sum* kept = sums_for<Sum>(block, found.first_tree + tree, found.first_row);
    for (int row = 0; row < found.n_rows; ++row) {
      const Sum* value = values + found.leaf(tree, row) * width;
      for (ptrdiff_t k = 0; k < width; ++k, ++kept)
        *kept = (is_min ? value[k] < *kept : value[k] > *kept) ? value[k] : *kept;
    }
  }
}

// The found trees that add to one output: numbers first, first + step, ...
struct Turn {
  int first, step;
};

// The values of some trees, where all have the same number of leaves.
template <class Value>
struct SpacedTrees {
  const Value *next, *stop;
  ptrdiff_t step;

  FF_INLINE const Value* values() const { return next; }
  FF_INLINE bool advance() { return (next = opaque(next + step)) < stop; }
};

// Any others take one more load for each tree.
template <class Value>
struct ListedTrees {
  const Value *const *next, *const *stop;

  FF_INLINE const Value* values() const { return *next; }
  FF_INLINE bool advance() { return ++next < stop; }
};

// Adds some trees to eight rows at a time, whose leaves are adjacent and so can share their loads.
template <class Trees, class Value, class Index, class Totals>
FF_NOINLINE void add_by_trees(const Trees all_trees, const Index* leaves, ptrdiff_t leaf_step,
                              Value* sums, int n_rows, Totals totals) {
  constexpr int kRows = 8, kPerWord = 8 / sizeof(Index);
  for (const Value* stop = sums + n_rows; sums < stop; sums += kRows, leaves += kRows) {
    typename Totals::template Total<Value> running[kRows];
    FF_UNROLL
    for (int i = 0; i < kRows; ++i) running[i] = totals.template load<Value>(sums + i);
    Trees trees = all_trees;
    const Index* own = leaves;
    do {
      uint64_t word = 0;
      size_t pair[2];
      FF_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (i % kPerWord == 0) word = read_as<uint64_t>(own + i);
        if (i % 2 == 0) take_two<Index>(word, i % kPerWord, pair[0], pair[1]);
        running[i].add(read_as<Value>(trees.values() + pair[i % 2]));
        running[i].sum = opaque_real(running[i].sum);
      }
      own += leaf_step;
    } while (trees.advance());
    // Compilers would spend shuffles on joining the stores.
    FF_UNROLL
    for (int i = 0; i < kRows; ++i) totals.store(sums + i, running[i]), keep_order();
  }
}

// Adds a turn to all the whole eights of rows, and returns how many rows those are.
template <class Value, class Index, class Totals>
int add_to_eights(const Block& block, const Found<Index>& found, Turn turn, Totals totals) {
  const Model& model = *block.model;
  const Value* all_values = static_cast<const Value*>(model.leaf_values);
  const int output = model.tree_outputs[found.first_tree + turn.first];
  Value* sums = static_cast<Value*>(block.sums) + output * block.padded_rows + found.first_row;
  const int n_rows = found.n_rows / 8 * 8;
  const int64_t* starts = model.leaf_starts + found.first_tree;
  const auto add = [&](int first, auto trees) {
    add_by_trees(trees, found.leaves + first * found.tree_step, turn.step * found.tree_step, sums,
                 n_rows, totals);
  };
  for (int first = turn.first, stop; first < found.n_trees; first = stop) {
    stop = smaller(first + kTreesPerAdd * turn.step, found.n_trees);
    if (model.leaves_per_tree) {
      add(first, SpacedTrees<Value>{all_values + starts[first], all_values + starts[stop],
                                    model.leaves_per_tree * turn.step});
      continue;
    }
    const Value *values[kTreesPerAdd], **last = values;
    for (int tree = first; tree < stop; tree += turn.step)
      *last++ = opaque(all_values + starts[tree]);
    add(first, ListedTrees<Value>{values, last});
  }
  return n_rows;
}

template <class Value>
constexpr int kMostInRegisters = sizeof(Value) == 4 ? kMostFloatsInRegisters
                                                    : kMostDoublesInRegisters;

// The same for whole vectors of rows and for all `period` turns, if the registers can hold the
// values of each tree. At the end of a block, its padding fills the last vector.
template <class Value, class Totals>
FF_NOINLINE int add_to_vectors(const Block& block, const Found<uint8_t>& found, int period,
                               Totals totals) {
  constexpr int kRoom = kMostInRegisters<Value>;
  const Model& model = *block.model;
  const int64_t* starts = model.leaf_starts + found.first_tree;
  int most_leaves = 0;
  for (int tree = 0; tree < found.n_trees; ++tree)
    most_leaves = larger(most_leaves, opaque(int(starts[tree + 1] - starts[tree])));
  if (most_leaves > kRoom) return 0;
  const bool is_last = found.first_row + found.n_rows == block.n_rows;
  const int n_rows = (is_last ? block.padded_rows - found.first_row : found.n_rows) /
                     kRowsPerLookup * kRowsPerLookup;

  const auto add = [&](const Value* values, int first_tree, int stop_tree) {
    for (int tree = first_tree; tree < smaller(first_tree + period, stop_tree); ++tree)
      add_from_registers(
          Addends<Value>{values, starts + tree, starts + stop_tree, period,
                         found.leaves + tree * found.tree_step, period * found.tree_step},
          most_leaves, n_rows, sums_for<Value>(block, found.first_tree + tree, found.first_row),
          totals);
  };

  // The last trees are read from a copy with room after it.
  const Value* all_values = static_cast<const Value*>(model.leaf_values);
  const int64_t end = model.leaf_starts[block.stop_tree];
  int n_direct = found.n_trees;
  while (n_direct && starts[n_direct - 1] + kRoom > end) --n_direct;
  add(all_values, 0, n_direct);
  if (n_direct < found.n_trees) {
    Value copy[2 * kRoom];
    memcpy(copy, all_values + starts[n_direct], (end - starts[n_direct]) * sizeof(Value));
    const uintptr_t origin = uintptr_t(copy) - starts[n_direct] * sizeof(Value);
    add(reinterpret_cast<const Value*>(origin), n_direct, found.n_trees);
  }
  return n_rows;
}

// Adds all the trees of a turn, for runs of `Rows` rows whose sums stay in registers. Returns the
// first row that is left over.
template <int Rows, class Value, class Index, class Totals>
FF_NOINLINE int add_by_rows(const Block& block, const Found<Index> found, Turn turn, int row,
                            Totals totals) {
  const Model& model = *block.model;
  const Value* all_values = static_cast<const Value*>(model.leaf_values);
  const int64_t* first_start = model.leaf_starts + found.first_tree + turn.first;
  const int64_t* stop_start = model.leaf_starts + found.first_tree + found.n_trees;
  const int output = model.tree_outputs[found.first_tree + turn.first];
  Value* sums = static_cast<Value*>(block.sums) + output * block.padded_rows + found.first_row;
  const ptrdiff_t leaf_step = turn.step * found.tree_step;
  constexpr int kStep = Totals::kPairsRows && sizeof(Value) == 8 ? 2 : 1;
  using Run = typename Values<Value, kStep>::Type;
  for (; row + Rows <= found.n_rows; row += Rows) {
    typename Totals::template Total<Run> running[Rows / kStep];
    FF_UNROLL
    for (int i = 0; i < Rows; i += kStep)
      running[i / kStep] = totals.template load<Run>(sums + row + i);
    const Index* leaves = found.leaves + row * found.row_step + turn.first * found.tree_step;
    // With a test at the top, GCC would take the sums through integer registers.
    const int64_t* start = first_start;
    do {
      const Value* values = opaque(all_values + *start);
      Value before = {};
      FF_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Value value = read_as<Value>(values + opaque(size_t(leaves[i * found.row_step])));
        auto& total = running[i / kStep];
        if constexpr (kStep == 1)
          total.add(value);
        else if (i % 2)
          total.add(Run{before, value});
        before = value;
        total.sum = opaque_real(total.sum);
      }
      start += turn.step, leaves += leaf_step;
    } while (start < stop_start);
    FF_UNROLL
    for (int i = 0; i < Rows; i += kStep) totals.store(sums + row + i, running[i / kStep]);
  }
  return row;
}

// Adds `Turns` adjacent turns for one row. Each add waits for the one before it in its turn.
template <int Turns, class Value, class Index, class Totals>
FF_NOINLINE void add_by_turns(const Block& block, const Found<Index>& found, Turn turn, int row,
                              Totals totals) {
  const Model& model = *block.model;
  const Value* values = static_cast<const Value*>(model.leaf_values);
  const int64_t* starts = model.leaf_starts + found.first_tree;
  const Index* leaves = found.leaves + row * found.row_step;
  const ptrdiff_t n_trees = found.n_trees, tree_step = found.tree_step;
  const auto sum_for = [&](int i) {
    return static_cast<Value*>(block.sums) + found.first_row + row +
           model.tree_outputs[found.first_tree + turn.first + i] * block.padded_rows;
  };
  typename Totals::template Total<Value> running[Turns];
  const auto add = [&](const Value* own, ptrdiff_t tree, int i) {
    running[i].add(read_as<Value>(own + opaque(size_t(leaves[tree * tree_step]))));
    running[i].sum = opaque_real(running[i].sum);
  };
  FF_UNROLL
  for (int i = 0; i < Turns; ++i) running[i] = totals.template load<Value>(sum_for(i));
  ptrdiff_t tree = turn.first;
  // Trees of one size need no load to find their values.
  if (const ptrdiff_t size = model.leaves_per_tree) {
    for (const Value* own = values + starts[tree]; tree + Turns <= n_trees;
         tree += turn.step, own += turn.step * size) {
      FF_UNROLL
      for (int i = 0; i < Turns; ++i) add(opaque(own + i * size), tree + i, i);
    }
  }
  for (; tree + Turns <= n_trees; tree += turn.step) {
    FF_UNROLL
    for (int i = 0; i < Turns; ++i) add(opaque(values + starts[tree + i]), tree + i, i);
  }
  FF_UNROLL
  for (int i = 0; i < Turns; ++i) {
    if (tree + i < n_trees) add(values + starts[tree + i], tree + i, i);
    totals.store(sum_for(i), running[i]);
  }
}

template <class Sum, int Width, class Index, class Totals>
void add_values(const Block& block, const Found<Index>& found, int period, Totals totals) {
  using Value = typename Values<Sum, Width>::Type;
  constexpr int kRows = Totals::kPairsRows && sizeof(Value) > 8 ? 4 : 8;
  const int n_turns = smaller(period, found.n_trees);
  int n_done = 0;
  if constexpr (kMostInRegisters<Sum> != 0 && sizeof(Index) == 1 && Width == 1 &&
                (kLooksUpForStd || !Totals::kPairsRows))
    if (found.row_step == 1 && is_worth_looking_up<Sum>(found.n_rows))
      n_done = add_to_vectors<Value>(block, found, period, totals);
  if (n_done >= found.n_rows) return;
  for (int first = 0; found.n_rows > 1 && first < n_turns; ++first) {
    const Turn turn = {first, period};
    int row = n_done;
    const auto add = [&](int n_rows, auto add_runs) {
      if (row + n_rows <= found.n_rows) row = add_runs(block, found, turn, row, totals);
    };
    if constexpr (FF_LITTLE_ENDIAN && !Totals::kPairsRows)
      if (row == 0 && found.row_step == 1 && found.n_rows >= 8)
        row = add_to_eights<Value>(block, found, turn, totals);
    add(kRows, add_by_rows<kRows, Value, Index, Totals>);
    add(4, add_by_rows<4, Value, Index, Totals>);
    add(2, add_by_rows<2, Value, Index, Totals>);
  }
  for (int first = 0, count; found.n_rows % 2 && first < n_turns; first += count) {
    count = n_turns - first == 4 ? 2 : smaller(n_turns - first, 3);
    const auto add = count == 1   ? add_by_turns<1, Value, Index, Totals>
                     : count == 2 ? add_by_turns<2, Value, Index, Totals>
                                  : add_by_turns<3, Value, Index, Totals>;
    add(block, found, {first, period}, found.n_rows - 1, totals);
  }
}

template <int Width, int Trees, class Sum, class Totals>
FF_INLINE void add_run(const Sum* const (&leaves)[Trees], ptrdiff_t k, Sum* sums, Totals totals) {
  using Run = typename Values<Sum, Width>::Type;
  auto total = totals.template load<Run>(sums + k);
  FF_UNROLL
  for (const Sum* leaf : leaves) total.add(read_as<Run>(leaf + k));
  totals.store(sums + k, total);
}

// Adds `Trees` trees that share their outputs, in runs of a vector's length and then of two and
// one.
template <int Trees, class Sum, class Index, class Totals>
FF_NOINLINE void add_wide_trees(const Block& block, const Found<Index> found, int first,
                                Totals totals) {
  constexpr int kRun = larger<int>(smaller(kVectorBytes, 32) / sizeof(Sum), 2);
  const ptrdiff_t width = block.model->leaf_width;
  const Sum *values[Trees], *leaves[Trees];
  FF_UNROLL
  for (int i = 0; i < Trees; ++i)
    values[i] = values_of<Sum>(*block.model, found.first_tree + first + i);
  Sum* sums = sums_for<Sum>(block, found.first_tree + first, found.first_row);
  for (int row = 0; row < found.n_rows; ++row, sums += width) {
    FF_UNROLL
    for (int i = 0; i < Trees; ++i)
      leaves[i] = opaque(values[i] + found.leaf(first + i, row) * width);
    ptrdiff_t k = 0;
    for (; k + kRun <= width; k += kRun) add_run<kRun>(leaves, opaque(k), sums, totals);
    for (; k + 2 <= width; k += 2) add_run<2>(leaves, opaque(k), sums, totals);
    if (k < width) add_run<1>(leaves, k, sums, totals);
  }
}

// Any leaves, in any order of outputs.
template <class Sum, class Index, class Totals>
void add_wide_values(const Block& block, const Found<Index>& found, Totals totals) {
  int tree = 0;
  for (; block.model->leaf_width > 1 && tree + 4 <= found.n_trees; tree += 4)
    add_wide_trees<4, Sum>(block, found, tree, totals);
  for (; tree < found.n_trees; ++tree) add_wide_trees<1, Sum>(block, found, tree, totals);
}

template <class Sum, class Index, class Totals>
void add_leaves(const Block& block, const Found<Index>& found, Totals totals) {
  const Model& model = *block.model;
  if (model.linear_constants) return add_linear(block, found, totals);
  if (model.combine != kAdd) return keep_extremes<Sum>(block, found);
  if (model.leaf_width == 1 && model.outputs_take_turns)
    return add_values<Sum, 1>(block, found, model.n_outputs, totals);
  if (model.leaf_width == 2) return add_values<Sum, 2>(block, found, 1, totals);
  add_wide_values<Sum>(block, found, totals);
}

}  // namespace

inline namespace FF_ISA {

template <class Index>
void collect(const Block& block, const Found<Index>& found) {
  if (block.leaves) return record_leaves(block, found);
  if (block.std_step && found.first_tree == block.origin_tree) set_origins(block, found);
  with_totals(block,
              [&](auto zero, auto totals) { add_leaves<decltype(zero)>(block, found, totals); });
}

template void collect(const Block&, const Found<uint8_t>&);
template void collect(const Block&, const Found<uint32_t>&);

}  // namespace FF_ISA
}  // namespace fastforest
