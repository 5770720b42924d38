// What the SHAP kernels share: a view of one tree, vectors of doubles, and the players.
#pragma once

#include "shared/keys.hpp"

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

template <class Lanes = Doubles>
FF_INLINE Lanes load(const double* array, int64_t at) {
  return read_as<Lanes>(array + at);
}

// A player is what gets a SHAP value: the columns that are known or left out together.
struct Players {
  const int32_t* of_column;
  ptrdiff_t count;
};

template <class Key>
class Tree {
 public:
  Tree(const Model& model, int64_t tree)
      : model(model),
        nodes(static_cast<const Key*>(model.nodes) + 2 * model.node_starts[tree]),
        first_value(first_leaf(model, tree) * model.leaf_width),
        column_bits(model.column_bits),
        first_categorical(model.first_categorical),
        category_sets(model.category_sets) {}

  // A leaf is its own child. The children of the i-th split are nodes 2i + 1 and 2i + 2.
  FF_INLINE int64_t left_child(int64_t node) const {
    return node + (nodes[2 * node + 1] >> (column_bits + 1));
  }

  FF_INLINE bool is_leaf(int64_t node) const { return left_child(node) == node; }

  FF_INLINE int64_t column(int64_t node) const {
    return nodes[2 * node + 1] & ((Key(1) << column_bits) - 1);
  }

  FF_INLINE double leaf_value(int64_t node, int output) const {
    const int64_t at = first_value + int64_t(nodes[2 * node]) * model.leaf_width + output;
    return model.float32_sums ? static_cast<const float*>(model.leaf_values)[at]
                              : static_cast<const double*>(model.leaf_values)[at];
  }

  // Hands `use` the function from a key to 1 if it goes right, and else to 0.
  template <class Use>
  FF_INLINE auto with_test(int64_t node, Use use) const {
    const Key threshold = nodes[2 * node], missing_right = nodes[2 * node + 1] >> column_bits & 1;
    if (column(node) < first_categorical)
      return use([=](Key key) { return Key(key > threshold) | (Key(key == 0) & missing_right); });
    const uint8_t* set = category_sets + threshold / 8;
    return use([=](Key key) { return Key(set[key / 8] >> key % 8 & 1); });
  }

 private:
  const Model& model;
  const Key* const nodes;
  const int64_t first_value;
  const int column_bits, first_categorical;
  const uint8_t* const category_sets;
};

// The tests of one row, where a branch on the kind of split would be guessed wrong.
template <class Key>
class RowTests {
 public:
  // Writes a key for each column, and again from 2^column_bits on, where a missing number has the
  // highest key.
  static void read(const Block& block, int64_t row, Key* keys) {
    const Model& model = *block.model;
    load_keys<Key>(model, *block.table, {row, 1, 0, model.n_columns, keys, model.n_columns, 1});
    Key* missing_right = keys + (size_t(1) << model.column_bits);
    for (int column = 0, n_columns = model.n_columns; column < n_columns; ++column)
      missing_right[column] = keys[column] - (!keys[column] & (column < model.first_categorical));
  }

  RowTests(const Model& model, const Key* keys)
      : keys(keys),
        column_mask((uint32_t(1) << model.column_bits) - 1),
        first_categorical(model.first_categorical),
        category_sets(model.category_sets) {}

  template <bool HasCategories>
  FF_INLINE int32_t goes_right(uint32_t place, Key threshold) const {
    const Key key = keys[place];
    if constexpr (!HasCategories) return key > threshold;
    const Key is_category = opaque(Key(0) - Key((place & column_mask) >= first_categorical));
    const Key bit = (threshold + key) & is_category;
    const uint32_t byte = category_sets[bit / 8];
    return int32_t(((byte >> bit % 8 & is_category) | (Key(key > threshold) & ~is_category)) & 1);
  }

 private:
  const Key* const keys;
  const uint32_t column_mask, first_categorical;
  const uint8_t* const category_sets;
};

// Copies between the answer, whose rows are `row_step` apart, and scratch that is [cell][row].
// Carrying on from the earlier trees' sums makes the answer the same wherever trees are cut.
struct AnswerTile {
  double* answer;
  int64_t row_step, n_cells;
  int n_rows;

  void copy_to(double* values, int64_t cell_step) const {
    for (int64_t cell = 0; cell < n_cells; ++cell)
      for (int row = 0; row < n_rows; ++row)
        values[cell * cell_step + row] = answer[row * row_step + cell];
  }

  void copy_from(const double* values, int64_t cell_step) const {
    for (int64_t cell = 0; cell < n_cells; ++cell)
      for (int row = 0; row < n_rows; ++row)
        answer[row * row_step + cell] = values[cell * cell_step + row];
  }
};

}  // namespace
}  // namespace fastforest
