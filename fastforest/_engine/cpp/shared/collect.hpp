// What happens to the leaves that a kernel has found. Callers keep the model's order of trees:
// that order is what makes the sums equal the source's, bit for bit.
#pragma once

#include "isa.hpp"
#include "totals.hpp"

namespace fastforest {
inline namespace FF_ISA {

// Of bytes with a row step of 1, this many trees for each output are added fastest.
constexpr int kTreesPerAdd = 8;

// The leaves of consecutive rows of the block in consecutive trees.
template <class Index>
struct Found {
  int first_tree, n_trees, first_row, n_rows;
  const Index* leaves;
  ptrdiff_t tree_step, row_step;

  FF_INLINE ptrdiff_t leaf(ptrdiff_t tree, ptrdiff_t row) const {
    return leaves[tree * tree_step + row * row_step];
  }
};

// Adds the leaves' values to the block's sums, or writes their numbers if it wants those.
template <class Index>
void collect(const Block& block, const Found<Index>& found);

}  // namespace FF_ISA

namespace {

FF_INLINE bool adds_constants(const Model& model) {
  return model.combine == kAdd && !model.linear_constants;
}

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

}  // namespace
}  // namespace fastforest
