// A step of the walk, and the rows of keys that it reads.
#pragma once

#include "shared/keys.hpp"
#include "shared/prefetch.hpp"

namespace fastforest {
namespace {

constexpr int kLanesInFlight = 8;
constexpr size_t kCacheBytes = 1 << 20;

template <class Key>
struct Node {
  Key threshold, edge;

  // A copy, for loops that loads limit.
  FF_INLINE Node read() const {
    if constexpr (sizeof(Key) == 8) return *this;
    const auto [first, second] = read_two_words(this);
    return {Key(first), Key(second)};
  }
};

// A row of keys has a slot per column and one for leaves. If the block has a missing value, a
// second such run follows, in which missing is the highest key, and an edge's missing flag selects
// it.
template <class Key>
struct Walker {
  const Node<Key>* nodes;
  const Key* keys;
  size_t slot_mask, offset_shift, row_step;
  Key leaf_edge, first_categorical, n_categorical;
  const uint8_t* category_sets;
  bool waits_for_memory;
  uint32_t some_leaf;

  // Returns `start` plus the distance from `node` to its child. `key_at(slot)` is the row's key.
  template <bool Categorical, class KeyAt>
  FF_INLINE size_t past(const Node<Key>& node, size_t start, KeyAt key_at) const {
    const Key& threshold = node.threshold;
    const size_t edge = opaque(size_t(node.edge)), slot = edge & slot_mask;
    const Key key = key_at(slot);
    if constexpr (!Categorical) {
      return add_both_less(edge >> offset_shift, start, threshold, key);
    } else {
      const Key is_category = slot - first_categorical < n_categorical;
      const Key bit = (threshold + key) & (Key(0) - is_category);
      const Key in_set = category_sets[bit / 8] >> (bit % 8) & is_category;
      const Key above = (threshold < key) & ~is_category;
      return opaque(start + (edge >> offset_shift) + (in_set | above));
    }
  }

  template <bool Categorical, class KeyAt>
  FF_INLINE size_t step(size_t node, KeyAt key_at) const {
    return past<Categorical>(nodes[node], node, key_at);
  }
};

inline size_t widest_key_row(const Model& model) {
  return (size_t(1) << model.column_bits) + model.n_columns;
}

// Fills the block's rows of keys, and returns whether they need the second run.
template <class Key>
bool load_key_rows(const Block& block, Key* keys) {
  const Model& model = *block.model;
  const ptrdiff_t n_columns = model.n_columns, n_numeric = model.first_categorical;
  const ptrdiff_t narrow = n_columns + 1, wide = widest_key_row(model);
  load_keys<Key>(model, *block.table,
                 {block.first_row, block.n_rows, 0, model.n_columns, keys, narrow, 1});
  Key has_missing = 0;
  for (ptrdiff_t row = 0; row < block.n_rows; ++row) {
    keys[row * narrow + n_columns] = 0;
    for (ptrdiff_t column = 0; column < n_numeric; ++column)
      has_missing |= keys[row * narrow + column] == 0;
  }
  if (!has_missing) return false;
  for (ptrdiff_t row = block.n_rows - 1; row >= 0; --row) {
    Key* first_run = keys + row * wide;
    Key* second_run = first_run + (wide - n_columns);
    memmove(first_run, keys + row * narrow, narrow * sizeof(Key));
    for (ptrdiff_t column = 0; column < n_numeric; ++column)
      second_run[column] = first_run[column] ? first_run[column] : ~Key(0);
  }
  return true;
}

template <class Key>
Walker<Key> walker_of(const Block& block, const Key* keys, bool has_missing) {
  const Model& model = *block.model;
  const size_t bytes = model.node_starts[block.stop_tree] * sizeof(Node<Key>);
  return {
      static_cast<const Node<Key>*>(model.nodes),
      keys,
      (size_t(1) << (model.column_bits + has_missing)) - 1,
      size_t(model.column_bits) + 1,
      has_missing ? widest_key_row(model) : model.n_columns + 1,
      Key(model.n_columns),
      Key(model.first_categorical),
      Key(model.n_columns - model.first_categorical),
      model.category_sets,
      bytes > kCacheBytes && bytes > kWarmedBytesPerRow * block.n_rows * block.stop_tree,
      uint32_t(model.node_starts[block.stop_tree] - 1),
  };
}

}  // namespace
}  // namespace fastforest
