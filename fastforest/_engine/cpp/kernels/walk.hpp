// The walk: any forest, any number of rows.
//
// A lane is one row in one tree. Lanes step down eight at a time with no branch, so their loads
// overlap; every few steps those that have reached a leaf drop out, so one deep path holds up no
// other. A large batch fills the lanes with rows, which keeps one tree in cache; a small one fills
// them with trees. Where those outgrow the cache, all lanes take one step before any takes the
// next, and each asks for its next node that long before it needs it.
#pragma once

#include "shared/collect.hpp"
#include "shared/keys.hpp"
#include "shared/prefetch.hpp"

namespace fastforest {
namespace {

constexpr int kWalkLanes = 512;
constexpr int kLanesInFlight = 8;
constexpr int kStepsPerRound = 3, kStepsPerWaitingRound = 2;
constexpr int kMostStepsInFlight = 5;
constexpr size_t kCacheBytes = 1 << 21, kCachedTreeBytes = 1 << 18;
constexpr int kMostWaitingRows = 2048;  // more rows read a tree into the cache first

template <class Key>
struct Node {
  Key threshold, edge;

  struct Fields {
    Key threshold;
    size_t edge;
  };

  FF_INLINE Fields read() const {
    if constexpr (sizeof(Key) == 8) return {threshold, opaque(size_t(edge))};
    const auto [first, second] = read_two_words(this);
    return {Key(first), second};
  }
};

struct Lanes {
  uint32_t *nodes, *first_keys, *numbers, *leaves;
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
    const auto [threshold, edge] = node.read();
    const size_t slot = edge & slot_mask;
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

template <class Key>
struct WalkScratch {
  Key* keys;
  Lanes lanes;
  bool* has_missing;

  WalkScratch(Arena& arena, const Model& model, int n_rows)
      : keys(arena.take<Key>(size_t(n_rows) * widest_row(model))),
        lanes{arena.take<uint32_t>(kWalkLanes + 16), arena.take<uint32_t>(kWalkLanes + 16),
              arena.take<uint32_t>(kWalkLanes + 16), arena.take<uint32_t>(kWalkLanes + 16)},
        has_missing(arena.take<bool>(1)) {}

  static size_t widest_row(const Model& model) {
    return (size_t(1) << model.column_bits) + model.n_columns;
  }
};

// Notes a lane's leaf, and keeps the lane unless it is on one. Returns how many are then kept.
template <class Key>
FF_INLINE size_t settle_lane(const Walker<Key>& walker, const Lanes& lanes, size_t lane,
                             size_t node, size_t kept) {
  const uint32_t number = lanes.numbers[lane];
  lanes.leaves[number] = uint32_t(walker.nodes[node].threshold);
  lanes.nodes[kept] = uint32_t(node), lanes.first_keys[kept] = lanes.first_keys[lane],
  lanes.numbers[kept] = number;
  return add_both_less(kept, 0, walker.leaf_edge, walker.nodes[node].edge);
}

// Settles all the lanes, and returns how many are kept. So do the two ways to move them, below.
template <class Key>
FF_NOINLINE int drop_lanes(const Walker<Key> walker, const Lanes lanes, size_t n_lanes) {
  size_t kept = 0;
  FF_UNROLL_BY(2)
  for (size_t i = 0; i < n_lanes; ++i) kept = settle_lane(walker, lanes, i, lanes.nodes[i], kept);
  return int(kept);
}

template <bool Categorical, class Key>
FF_NOINLINE int fly_lanes(const Walker<Key> walker, const Lanes lanes, size_t n_lanes,
                          int n_steps) {
  // Spare lanes that sit on a leaf fill the last flight.
  for (size_t i = n_lanes; i < n_lanes + kLanesInFlight; ++i)
    lanes.nodes[i] = walker.some_leaf, lanes.first_keys[i] = 0, lanes.numbers[i] = kWalkLanes;
  size_t kept = 0;
  for (size_t n_flown = 0; n_flown < n_lanes; n_flown += kLanesInFlight) {
    // Pointers, since an index would take a register for its base.
    const Node<Key>* nodes[kLanesInFlight];
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i)
      nodes[i] = opaque(walker.nodes + lanes.nodes[n_flown + i]);
    const uint32_t* first_keys = lanes.first_keys + n_flown;
    const auto step = [&] {
      // There are no registers to spare for the rows, and this keeps them in the lanes.
      first_keys = opaque(first_keys);
      FF_UNROLL
      for (int i = 0; i < kLanesInFlight; ++i)
        nodes[i] += walker.template past<Categorical>(
            *nodes[i], 0, [&](size_t slot) { return walker.keys[uint32_t(slot + first_keys[i])]; });
    };
    for (int left = n_steps; left; left = opaque(left - 1)) step();
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i)
      kept = settle_lane(walker, lanes, n_flown + i, nodes[i] - walker.nodes, kept);
  }
  return int(kept);
}

template <bool Categorical, class Key>
FF_NOINLINE int advance_lanes(const Walker<Key> walker, const Lanes lanes, size_t n_lanes,
                              int n_steps) {
  // In the cache, lanes are better kept in registers from step to step.
  if (!walker.waits_for_memory) return fly_lanes<Categorical>(walker, lanes, n_lanes, n_steps);
  for (; n_steps; --n_steps) {
    FF_UNROLL_BY(4)
    for (size_t i = 0; i < n_lanes; ++i) {
      const auto key_at = [&](size_t slot) {
        return walker.keys[uint32_t(slot + lanes.first_keys[i])];
      };
      const size_t node = walker.template step<Categorical>(lanes.nodes[i], key_at);
      lanes.nodes[i] = uint32_t(node);
      FF_PREFETCH_NEAR(walker.nodes + node);
    }
  }
  return drop_lanes(walker, lanes, n_lanes);
}

// Takes consecutive rows a few steps down one tree that is in the cache, eight at a time in
// registers. Returns whether they are all on leaves.
template <class Key, class Start>
FF_NOINLINE bool fly_rows(const Walker<Key> walker, const Lanes lanes, size_t first_row,
                          size_t n_rows, int n_steps, Start start_of) {
  Key edges = 0;
  for (size_t row = 0; row < n_rows; row += kLanesInFlight) {
    size_t nodes[kLanesInFlight];
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i)
      nodes[i] = opaque(size_t(start_of(first_row + row + i)));
    FF_UNROLL_BY(1)
    for (int step = n_steps; step; --step) {
      const Key* keys = walker.keys + (first_row + row) * walker.row_step;
      FF_UNROLL
      for (size_t& node : nodes) {
        keys = opaque(keys);
        node = walker.template step<false>(node, [=](size_t slot) { return keys[slot]; });
        keys += walker.row_step;
      }
    }
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) {
      write_scalar(lanes.nodes + row + i, uint32_t(nodes[i]));
      write_scalar(lanes.leaves + row + i, uint32_t(walker.nodes[nodes[i]].threshold));
      edges = opaque(edges | walker.nodes[nodes[i]].edge);
    }
  }
  return edges == walker.leaf_edge;
}

template <class Key>
void walk_lanes(const Walker<Key>& walker, const Lanes& lanes, int n_lanes, int n_steps) {
  for (int i = 0; i < n_lanes; ++i) lanes.numbers[i] = i;
  for (; n_lanes; n_steps = walker.waits_for_memory ? kStepsPerWaitingRound : kStepsPerRound) {
    n_lanes = (walker.n_categorical ? advance_lanes<true, Key>
                                    : advance_lanes<false, Key>)(walker, lanes, n_lanes, n_steps);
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

// For `n_rows` of the block at a time.
template <class Key>
Walker<Key> walker_of(const Block& block, int n_rows, const Key* keys, bool has_missing) {
  const Model& model = *block.model;
  const size_t bytes = model.node_starts[block.stop_tree] * sizeof(Node<Key>);
  return {
      static_cast<const Node<Key>*>(model.nodes),
      keys,
      (size_t(1) << (model.column_bits + has_missing)) - 1,
      size_t(model.column_bits) + 1,
      has_missing ? WalkScratch<Key>::widest_row(model) : model.n_columns + 1,
      Key(model.n_columns),
      Key(model.first_categorical),
      Key(model.n_columns - model.first_categorical),
      model.category_sets,
      bytes > kCacheBytes && (n_rows < kWalkLanes || (n_rows < kMostWaitingRows &&
                                                      bytes > kCachedTreeBytes * block.stop_tree)),
      uint32_t(model.node_starts[block.stop_tree] - 1),
  };
}

template <class Key>
Walker<Key> prepare_walk(const Block& block, const WalkScratch<Key>& scratch) {
  if (!block.is_prepared) *scratch.has_missing = load_key_rows(block, scratch.keys);
  return walker_of(block, block.n_rows, scratch.keys, *scratch.has_missing);
}

// Puts consecutive rows of one tree in the lanes from `first` on.
template <class Start>
FF_INLINE void start_rows(const Lanes lanes, size_t first, size_t first_row, size_t n_rows,
                          uint32_t row_step, bool sets_nodes, Start start_of) {
  uint32_t first_key = uint32_t(first_row * row_step);
  for (size_t i = 0; i < n_rows; ++i, first_key += row_step)
    lanes.first_keys[first + i] = first_key;
  if (!sets_nodes) return;
  FF_UNROLL_BY(4)
  for (size_t i = 0; i < n_rows; ++i)
    write_scalar(lanes.nodes + first + i, uint32_t(start_of(first_row + i)));
}

// `start_in(tree)(row)` is the index of the node from which that row sets out.
template <class Key, class Start>
void walk_trees(const Block& block, int first_tree, int stop_tree, const Walker<Key> walker,
                const WalkScratch<Key> scratch, int usual_depth, Start start_in) {
  const Model& model = *block.model;
  const Lanes lanes = scratch.lanes;
  const int trees_at_once =
      smaller(kWalkLanes, larger(block.trees_per_pass, kWalkLanes / block.n_rows));
  const int rows_at_once = kWalkLanes / trees_at_once;
  for (int tree = first_tree; tree < stop_tree; tree += trees_at_once) {
    const int n_trees = smaller(trees_at_once, stop_tree - tree);
    if (trees_at_once == 1) {
      warm_up_leaves(block, tree);
      const int64_t* bounds = model.node_starts + tree;
      warm_up(walker.nodes + bounds[0], (bounds[1] - bounds[0]) * sizeof(Node<Key>), block.n_rows);
    }
    for (int row = 0; row < block.n_rows; row += rows_at_once) {
      const int n_rows = smaller(rows_at_once, block.n_rows - row);
      const bool flies = n_trees == 1 && n_rows % kLanesInFlight == 0 &&
                         usual_depth <= kMostStepsInFlight && !walker.n_categorical;
      if (!flies || !fly_rows(walker, lanes, row, n_rows, usual_depth, start_in(tree))) {
        // The longer loop is the inner one.
        for (int r = 0; n_rows < n_trees && r < n_rows; ++r) {
          for (int t = 0; t < n_trees; ++t) {
            const int lane = opaque(t * n_rows + r);
            lanes.nodes[lane] = uint32_t(start_in(tree + t)(row + r));
            lanes.first_keys[lane] = uint32_t((row + r) * walker.row_step);
          }
        }
        for (int t = 0; n_rows >= n_trees && t < n_trees; ++t)
          start_rows(lanes, t * n_rows, row, n_rows, uint32_t(walker.row_step), !flies,
                     start_in(tree + t));
        walk_lanes(walker, lanes, n_trees * n_rows, flies ? 0 : usual_depth);
      }
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, lanes.leaves, n_rows, 1});
    }
  }
}

}  // namespace
}  // namespace fastforest
