// The walk: any forest, any number of rows.
//
// A lane is one row in one tree. Lanes step down eight at a time with no branch, so their loads
// overlap; every few steps those that have reached a leaf drop out, so one deep path holds up no
// other. A large batch fills the lanes with rows, which keeps one tree in cache; a small one fills
// them with trees.
#pragma once

#include "shared/collect.hpp"
#include "shared/keys.hpp"

namespace fastforest {
namespace {

constexpr int kWalkLanes = 512;
constexpr int kLanesInFlight = 8;
constexpr int kStepsPerRound = 3;

template <class Key>
struct Node {
  Key threshold, edge;
};

template <class Key>
struct Lane {
  const Node<Key>* node;
  uint32_t first_key, number;
};

// A row of keys has a slot per column and one for leaves. If the block has a missing value, a
// second such run follows, in which missing is the highest key, and an edge's missing flag selects
// it.
template <class Key>
struct Walker {
  const Key* keys;
  size_t slot_mask, offset_shift, row_step;
  Key leaf_edge, first_categorical, n_categorical;
  const uint8_t* category_sets;

  template <bool Categorical>
  FF_INLINE const Node<Key>* step(const Node<Key>* node, uint32_t first_key) const {
    const Key edge = node->edge;
    const uint32_t slot = uint32_t(edge & slot_mask);
    const Key key = keys[uint32_t(first_key + slot)];
    if constexpr (!Categorical) {
      return node + add_less(size_t(edge) >> offset_shift, node->threshold, key);
    } else {
      const Key is_category = slot - first_categorical < n_categorical;
      const Key bit = (node->threshold + key) & (Key(0) - is_category);
      const Key in_set = category_sets[bit / 8] >> (bit % 8) & is_category;
      const Key above = (node->threshold < key) & ~is_category;
      return node + opaque(size_t((edge >> offset_shift) + (in_set | above)));
    }
  }
};

template <class Key>
struct WalkScratch {
  Key* keys;
  Lane<Key>* lanes;
  uint32_t* leaves;
  bool* has_missing;

  WalkScratch(Arena& arena, const Model& model, int n_rows)
      : keys(arena.take<Key>(size_t(n_rows) * widest_row(model))),
        lanes(arena.take<Lane<Key>>(kWalkLanes + kLanesInFlight)),
        leaves(arena.take<uint32_t>(kWalkLanes + 1)),
        has_missing(arena.take<bool>(1)) {}

  static size_t widest_row(const Model& model) {
    return (size_t(1) << model.column_bits) + model.n_columns;
  }
};

// Moves the lanes down, keeps those that are not yet on a leaf, and returns how many those are.
template <bool Categorical, class Key>
FF_NOINLINE int advance_lanes(const Walker<Key> walker, Lane<Key>* lanes, int n_lanes, int n_steps,
                              uint32_t* leaves) {
  size_t kept = 0;
  for (Lane<Key>*flight = lanes, *stop = lanes + n_lanes; flight < stop; flight += kLanesInFlight) {
    const Node<Key>* nodes[kLanesInFlight];
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) nodes[i] = flight[i].node;
    FF_UNROLL_BY(1)
    for (int step = n_steps; step; --step) {
      // There are no registers to spare for the rows, and this keeps them in the lanes.
      flight = opaque(flight);
      FF_UNROLL
      for (int i = 0; i < kLanesInFlight; ++i)
        nodes[i] = walker.template step<Categorical>(nodes[i], flight[i].first_key);
    }
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) {
      leaves[flight[i].number] = uint32_t(nodes[i]->threshold);
      lanes[kept] = flight[i];
      lanes[kept].node = nodes[i];
      kept = add_less(kept, walker.leaf_edge, nodes[i]->edge);
    }
  }
  return int(kept);
}

template <class Key>
void walk_lanes(const Walker<Key>& walker, const WalkScratch<Key>& scratch, int n_lanes,
                int n_steps) {
  const Node<Key> parked = {0, walker.leaf_edge};
  for (; n_lanes; n_steps = kStepsPerRound) {
    // Spare lanes that sit on a leaf fill the last flight.
    for (int i = 0; i < kLanesInFlight; ++i) scratch.lanes[n_lanes + i] = {&parked, 0, kWalkLanes};
    const auto advance =
        walker.n_categorical ? advance_lanes<true, Key> : advance_lanes<false, Key>;
    n_lanes = advance(walker, scratch.lanes, n_lanes, n_steps, scratch.leaves);
  }
}

// Fills the block's rows of keys, and returns whether they need the second run.
template <class Key>
bool load_key_rows(const Block& block, Key* keys) {
  const Model& model = *block.model;
  const ptrdiff_t n_columns = model.n_columns, n_numeric = model.first_categorical;
  const ptrdiff_t narrow = n_columns + 1, wide = WalkScratch<Key>::widest_row(model);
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
Walker<Key> prepare_walk(const Block& block, const WalkScratch<Key>& scratch) {
  const Model& model = *block.model;
  if (!block.is_prepared) *scratch.has_missing = load_key_rows(block, scratch.keys);
  const bool has_missing = *scratch.has_missing;
  return {
      scratch.keys,
      (size_t(1) << (model.column_bits + has_missing)) - 1,
      size_t(model.column_bits) + 1,
      has_missing ? WalkScratch<Key>::widest_row(model) : model.n_columns + 1,
      Key(model.n_columns),
      Key(model.first_categorical),
      Key(model.n_columns - model.first_categorical),
      model.category_sets,
  };
}

// Reads a tree's part of an array into the cache, if the rows will need much of it. In order, that
// is several times faster than at random; prefetch hints are dropped when they come this thick.
inline void warm_up(const void* items, const int64_t* bounds, size_t item_bytes, size_t n_rows) {
  constexpr size_t kLeastBytes = 8192, kMostBytesPerRow = 2048;
  const size_t size = (bounds[1] - bounds[0]) * item_bytes;
  if (size < kLeastBytes || size > n_rows * kMostBytesPerRow) return;
  const volatile char* bytes = static_cast<const char*>(items) + bounds[0] * item_bytes;
  for (size_t i = 0; i < size; i += 64) [[maybe_unused]]
    const char touched = bytes[i];
}

// `start_in(tree)(row)` is the index of the node from which that row sets out.
template <class Key, class Start>
void walk_trees(const Block& block, int first_tree, int stop_tree, const Walker<Key> walker,
                const WalkScratch<Key> scratch, int usual_depth, Start start_in) {
  const Model& model = *block.model;
  const Node<Key>* nodes = static_cast<const Node<Key>*>(model.nodes);
  const size_t leaf_bytes = model.leaf_width * (model.float32_sums ? 4 : 8);
  const int trees_at_once =
      smaller(kWalkLanes, larger(block.trees_per_pass, kWalkLanes / block.n_rows));
  const int rows_at_once = kWalkLanes / trees_at_once;
  for (int tree = first_tree; tree < stop_tree; tree += trees_at_once) {
    const int n_trees = smaller(trees_at_once, stop_tree - tree);
    if (trees_at_once == 1) {
      if (!block.leaves)
        warm_up(model.leaf_values, model.leaf_starts + tree, leaf_bytes, block.n_rows);
      warm_up(nodes, model.node_starts + tree, sizeof *nodes, block.n_rows);
    }
    for (int row = 0; row < block.n_rows; row += rows_at_once) {
      const int n_rows = smaller(rows_at_once, block.n_rows - row);
      uint32_t n_lanes = 0;
      for (int t = 0; t < n_trees; ++t) {
        const auto start_of = start_in(tree + t);
        for (int r = row; r < row + n_rows; ++r, n_lanes = opaque(n_lanes + 1))
          scratch.lanes[n_lanes] = {nodes + start_of(r), uint32_t(r * walker.row_step), n_lanes};
      }
      walk_lanes(walker, scratch, n_lanes, usual_depth);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, scratch.leaves, n_rows, 1});
    }
  }
}

}  // namespace
}  // namespace fastforest
