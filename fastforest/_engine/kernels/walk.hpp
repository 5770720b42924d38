// The walk: any forest, any number of rows.
//
// A lane is one row in one tree. Lanes step down eight at a time with no branch, so their loads
// overlap; every few steps those that have reached a leaf drop out, so one deep path holds up no
// other. A large batch fills the lanes with rows, which keeps one tree in cache; a small one fills
// them with trees.
#pragma once

#include "collect.hpp"
#include "keys.hpp"

namespace fastforest {
namespace {

constexpr int kWalkLanes = 512;
constexpr int kLanesInFlight = 8;
constexpr int kStepsPerRound = 3;

template <class Key>
struct Node {
  Key threshold, link;
};

template <class Key>
struct Lane {
  const Node<Key>* node;
  const Key* keys;
};

// A row of keys has a slot per column and one for leaves. If the block has a missing value, a
// second such run follows, in which missing is the highest key, and a link's missing flag selects
// it.
template <class Key>
struct Walker {
  Key slot_mask, leaf_link, first_categorical, n_categorical;
  int offset_shift;
  const uint8_t* category_sets;

  template <bool Categorical>
  FF_INLINE const Node<Key>* step(const Node<Key>* node, const Key* keys) const {
    const Key link = node->link, slot = link & slot_mask;
    if constexpr (!Categorical) {
      return node + Key((link >> offset_shift) + (node->threshold < keys[slot]));
    } else {
      const Key is_category = slot - first_categorical < n_categorical;
      const Key bit = (node->threshold + keys[slot]) & (Key(0) - is_category);
      const Key in_set = category_sets[bit / 8] >> (bit % 8) & is_category;
      const Key above = (node->threshold < keys[slot]) & ~is_category;
      return node + ((link >> offset_shift) + (in_set | above));
    }
  }
};

template <class Key>
struct WalkScratch {
  Key* keys;
  Lane<Key>* lanes;
  uint16_t* active;
  uint32_t* leaves;

  WalkScratch(Arena& arena, const Model& model, int n_rows)
      : keys(arena.take<Key>(size_t(n_rows) * widest_row(model))),
        lanes(arena.take<Lane<Key>>(kWalkLanes + 1)),
        active(arena.take<uint16_t>(kWalkLanes + kLanesInFlight)),
        leaves(arena.take<uint32_t>(kWalkLanes)) {}

  static size_t widest_row(const Model& model) {
    return (size_t(1) << model.column_bits) + model.n_columns;
  }
};

// Moves every active lane a few steps down and returns how many are still active.
template <bool Categorical, class Key>
FF_NOINLINE int advance_lanes(const Walker<Key> walker, Lane<Key>* lanes, uint16_t* active,
                              int n_active) {
  size_t kept = 0;
  for (int first = 0; first < n_active; first += kLanesInFlight) {
    const Node<Key>* nodes[kLanesInFlight];
    const Key* keys[kLanesInFlight];
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) {
      nodes[i] = lanes[active[first + i]].node;
      keys[i] = lanes[active[first + i]].keys;
    }
    for (int step = 0; step < kStepsPerRound; ++step) {
      FF_UNROLL
      for (int i = 0; i < kLanesInFlight; ++i)
        nodes[i] = walker.template step<Categorical>(nodes[i], keys[i]);
    }
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) {
      const uint16_t lane = active[first + i];
      lanes[lane].node = nodes[i];
      active[kept] = lane;
      kept += nodes[i]->link != walker.leaf_link;
    }
  }
  return int(kept);
}

template <class Key>
void walk_lanes(const Walker<Key>& walker, const WalkScratch<Key>& scratch, int n_lanes) {
  // The spare lane sits on a leaf, and fills the last flight.
  const Node<Key> parked = {0, walker.leaf_link};
  scratch.lanes[kWalkLanes] = {&parked, scratch.keys};
  for (int lane = 0; lane < n_lanes; ++lane) scratch.active[lane] = uint16_t(lane);
  for (int n_active = n_lanes; n_active;) {
    for (int i = 0; i < kLanesInFlight; ++i) scratch.active[n_active + i] = kWalkLanes;
    n_active = walker.n_categorical
                   ? advance_lanes<true>(walker, scratch.lanes, scratch.active, n_active)
                   : advance_lanes<false>(walker, scratch.lanes, scratch.active, n_active);
  }
  for (int lane = 0; lane < n_lanes; ++lane)
    scratch.leaves[lane] = uint32_t(scratch.lanes[lane].node->threshold);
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
void walk(const Block& block) {
  const Model& model = *block.model;
  Arena arena{block.scratch};
  const WalkScratch<Key> scratch(arena, model, block.n_rows);
  const bool has_missing = load_key_rows(block, scratch.keys);
  const ptrdiff_t row_step =
      has_missing ? WalkScratch<Key>::widest_row(model) : model.n_columns + 1;
  const Walker<Key> walker = {
      Key((Key(1) << (model.column_bits + has_missing)) - 1),
      Key(model.n_columns),
      Key(model.first_categorical),
      Key(model.n_columns - model.first_categorical),
      model.column_bits + 1,
      model.category_sets,
  };
  const Node<Key>* nodes = static_cast<const Node<Key>*>(model.nodes);
  const int trees_at_once =
      smaller(kWalkLanes, larger(block.trees_per_pass, kWalkLanes / block.n_rows));
  const int rows_at_once = kWalkLanes / trees_at_once;
  for (int tree = block.first_tree; tree < block.stop_tree; tree += trees_at_once) {
    const int n_trees = smaller(trees_at_once, block.stop_tree - tree);
    for (int row = 0; row < block.n_rows; row += rows_at_once) {
      const int n_rows = smaller(rows_at_once, block.n_rows - row);
      Lane<Key>* lane = scratch.lanes;
      for (int t = 0; t < n_trees; ++t) {
        const Node<Key>* root = nodes + model.node_starts[tree + t];
        for (int r = 0; r < n_rows; ++r) *lane++ = {root, scratch.keys + (row + r) * row_step};
      }
      walk_lanes(walker, scratch, n_trees * n_rows);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, scratch.leaves, n_rows});
    }
  }
}

}  // namespace
}  // namespace fastforest
