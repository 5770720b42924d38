// What happens to the leaves that a kernel has found. Callers keep the model's order of trees:
// that order is what makes the sums equal the source's, bit for bit.
#pragma once

#include "isa.hpp"
#include "totals.hpp"

namespace fastforest {
inline namespace FF_ISA {

// Of bytes with a row step of 1, up to this many trees share a load and a store of the sums.
constexpr int kTreesPerAdd = 64;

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

// Stops the compiler from moving loads and stores across this point.
FF_INLINE void keep_order() {
#if defined(__GNUC__)
  asm volatile("" : : : "memory");
#endif
}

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
  if (at) word = opaque(word >> kBits >> kBits);
  first = opaque(size_t(Index(word))), second = opaque(size_t(Index(word >> kBits)));
}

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
