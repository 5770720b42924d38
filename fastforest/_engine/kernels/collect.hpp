// What happens to the leaves that a kernel has found. Callers keep the model's order of trees:
// that order is what makes the sums equal the source's, bit for bit.
#pragma once

#include "common.hpp"

namespace fastforest {
namespace {

// The leaves of consecutive rows of the block in consecutive trees: leaves[tree * tree_step + row].
template <class Index>
struct Found {
  int first_tree, n_trees, first_row, n_rows;
  const Index* leaves;
  ptrdiff_t tree_step;
};

template <class Sum>
FF_INLINE Sum* sums_for(const Block& block, int tree, int row) {
  const Model& model = *block.model;
  return static_cast<Sum*>(block.sums) + model.tree_outputs[tree] * block.padded_rows +
         ptrdiff_t(row) * model.leaf_width;
}

template <class Sum>
FF_INLINE const Sum* values_of(const Model& model, int tree) {
  return static_cast<const Sum*>(model.leaf_values) + first_leaf(model, tree) * model.leaf_width;
}

template <class Index>
void record_leaves(const Block block, const Found<Index> found) {
  for (int tree = 0; tree < found.n_trees; ++tree) {
    uint32_t* out = block.leaves + found.first_row * block.leaf_row_step +
                    (found.first_tree - block.first_tree + tree) * block.leaf_tree_step;
    for (int row = 0; row < found.n_rows; ++row)
      out[row * block.leaf_row_step] = found.leaves[tree * found.tree_step + row];
  }
}

double linear_value(const Model& model, const Table& table, int64_t row, int64_t leaf) {
  double total = model.linear_constants[leaf];
  for (int64_t term = model.linear_starts[leaf]; term < model.linear_starts[leaf + 1]; ++term) {
    const double x = value_at(strip_at(table, table.positions[model.linear_columns[term]]), row);
    if (x != x) return static_cast<const double*>(model.leaf_values)[leaf];
    total += model.linear_coefficients[term] * (fabs(x) <= model.zero_band ? 0.0 : x);
  }
  return total;
}

template <class Index>
void add_linear(const Block& block, int tree, int first_row, int n_rows, const Index* leaves) {
  double* sums = sums_for<double>(block, tree, first_row);
  const int64_t leaf = first_leaf(*block.model, tree), start = block.first_row + first_row;
  for (int row = 0; row < n_rows; ++row)
    sums[row] += linear_value(*block.model, *block.table, start + row, leaf + leaves[row]);
}

template <class Sum, class Index>
void keep_extremes(const Sum* values, int width, const Index* leaves, int n_rows, Sum* sums,
                   bool is_min) {
  for (ptrdiff_t row = 0; row < n_rows; ++row) {
    for (int k = 0; k < width; ++k) {
      const Sum value = values[ptrdiff_t(leaves[row]) * width + k], kept = sums[row * width + k];
      sums[row * width + k] = (is_min ? value < kept : value > kept) ? value : kept;
    }
  }
}

// `Width` is 0 when only `width` knows it.
template <int Width, class Sum, class Index>
void add_rows(const Sum* __restrict values, ptrdiff_t width, const Index* __restrict leaves,
              int n_rows, Sum* __restrict sums) {
  if (Width) width = Width;
#pragma GCC unroll 4
  for (ptrdiff_t row = 0; row < n_rows; ++row)
    for (ptrdiff_t k = 0; k < width; ++k) sums[row * width + k] += values[leaves[row] * width + k];
}

template <class Sum, class Index>
void add_tree(const Block& block, int tree, int first_row, int n_rows, const Index* leaves) {
  const Model& model = *block.model;
  const Sum* values = values_of<Sum>(model, tree);
  Sum* sums = sums_for<Sum>(block, tree, first_row);
  const int width = model.leaf_width;
  if (model.linear_constants) return add_linear(block, tree, first_row, n_rows, leaves);
  if (model.combine != kAdd)
    return keep_extremes(values, width, leaves, n_rows, sums, model.combine == kMin);
  switch (width) {
    case 1:
      return add_rows<1>(values, width, leaves, n_rows, sums);
    case 2:
      return add_rows<2>(values, width, leaves, n_rows, sums);
    case 3:
      return add_rows<3>(values, width, leaves, n_rows, sums);
    case 4:
      return add_rows<4>(values, width, leaves, n_rows, sums);
    default:
      return add_rows<0>(values, width, leaves, n_rows, sums);
  }
}

// One row through many trees, with the sums in registers.
template <int Width, class Sum, class Index>
void add_along_trees(const Block& block, const Found<Index> found) {
  const Model model = *block.model;
  const Sum* values = static_cast<const Sum*>(model.leaf_values);
  for (int row = 0; row < found.n_rows; ++row) {
    Sum* out = static_cast<Sum*>(block.sums) + ptrdiff_t(found.first_row + row) * Width;
    Sum sums[Width];
    for (int k = 0; k < Width; ++k) sums[k] = out[k];
    for (ptrdiff_t tree = 0; tree < found.n_trees; ++tree) {
      const int64_t leaf =
          first_leaf(model, found.first_tree + tree) + found.leaves[tree * found.tree_step + row];
      for (int k = 0; k < Width; ++k) sums[k] += values[leaf * Width + k];
    }
    for (int k = 0; k < Width; ++k) out[k] = sums[k];
  }
}

// One row through many trees that take turns among the outputs.
template <class Sum, class Index>
void add_along_outputs(const Block& block, const Found<Index> found) {
  const Model model = *block.model;
  const Sum* values = static_cast<const Sum*>(model.leaf_values);
  const int64_t padded_rows = block.padded_rows;
  for (int row = 0; row < found.n_rows; ++row) {
    Sum* sums = static_cast<Sum*>(block.sums) + found.first_row + row;
    for (ptrdiff_t i = 0, tree = found.first_tree; i < found.n_trees; ++i, ++tree)
      sums[model.tree_outputs[tree] * padded_rows] +=
          values[first_leaf(model, tree) + found.leaves[i * found.tree_step + row]];
  }
}

template <class Sum, class Index>
void add_leaves(const Block& block, const Found<Index>& found) {
  constexpr int kFewRows = 6;
  const Model& model = *block.model;
  if (found.n_rows <= kFewRows && model.combine == kAdd && !model.linear_constants) {
    if (model.n_outputs == 1) return add_along_trees<1, Sum>(block, found);
    if (model.leaf_width == 1) return add_along_outputs<Sum>(block, found);
    if (model.leaf_width == 2) return add_along_trees<2, Sum>(block, found);
    if (model.leaf_width == 3) return add_along_trees<3, Sum>(block, found);
  }
  for (int i = 0; i < found.n_trees; ++i)
    add_tree<Sum>(block, found.first_tree + i, found.first_row, found.n_rows,
                  found.leaves + i * found.tree_step);
}

template <class Index>
FF_NOINLINE void collect(const Block& block, const Found<Index>& found) {
  if (block.leaves) return record_leaves(block, found);
  block.model->float32_sums ? add_leaves<float>(block, found) : add_leaves<double>(block, found);
}

}  // namespace
}  // namespace fastforest
