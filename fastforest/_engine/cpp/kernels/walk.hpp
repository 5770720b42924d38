// The walk: any forest, any number of rows.
//
// A lane is one row in one tree. Lanes step down eight at a time with no branch, so their loads
// overlap; every few steps those that have reached a leaf drop out, so one deep path holds up no
// other. A batch goes through one tree at a time, as in walk_rows.hpp. A few rows fill the lanes
// with trees. Where those outgrow the cache, all lanes take one step before any takes the next, and
// each asks for its next node that long before it needs it.
#pragma once

#include "shared/collect.hpp"
#include "walk_rows.hpp"
#include "walker.hpp"

namespace fastforest {
namespace {

constexpr int kWalkLanes = 512;
constexpr int kLeastWalkedRows = 64;
constexpr int kStepsPerRound = 3, kStepsPerWaitingRound = 2;

struct Lanes {
  uint32_t *nodes, *first_keys, *numbers, *leaves;
};

template <class Key>
struct WalkScratch {
  Key* keys;
  Lanes lanes;
  bool* has_missing;

  WalkScratch(Arena& arena, const Block& block, int n_key_rows)
      : keys(arena.take<Key>(n_key_rows * widest_key_row(*block.model))),
        lanes{arena.take<uint32_t>(kWalkLanes + 16), arena.take<uint32_t>(kWalkLanes + 16),
              arena.take<uint32_t>(kWalkLanes + 16),
              arena.take<uint32_t>(larger(kWalkLanes, block.n_rows) + 16)},
        has_missing(arena.take<bool>(1)) {}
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
      size_t node = lanes.nodes[i];
      node = walker.template past<Categorical>(walker.nodes[node].read(), node, key_at);
      lanes.nodes[i] = uint32_t(node);
      FF_PREFETCH_NEAR(walker.nodes + node);
    }
  }
  return drop_lanes(walker, lanes, n_lanes);
}

template <class Key>
void walk_lanes(const Walker<Key>& walker, const Lanes& lanes, int n_lanes, int n_steps) {
  for (int i = 0; i < n_lanes; ++i) lanes.numbers[i] = i;
  for (; n_lanes; n_steps = walker.waits_for_memory ? kStepsPerWaitingRound : kStepsPerRound) {
    n_lanes = (walker.n_categorical ? advance_lanes<true, Key>
                                    : advance_lanes<false, Key>)(walker, lanes, n_lanes, n_steps);
  }
}

template <class Key>
Walker<Key> prepare_walk(const Block& block, const WalkScratch<Key>& scratch) {
  if (!block.is_prepared) *scratch.has_missing = load_key_rows(block, scratch.keys);
  return walker_of(block, scratch.keys, *scratch.has_missing);
}

// Puts consecutive rows of one tree in the lanes from `first` on.
template <class Start>
FF_INLINE void start_rows(const Lanes lanes, size_t first, size_t first_row, size_t n_rows,
                          uint32_t row_step, Start start_of) {
  uint32_t first_key = uint32_t(first_row * row_step);
  for (size_t i = 0; i < n_rows; ++i, first_key += row_step)
    lanes.first_keys[first + i] = first_key;
  FF_UNROLL_BY(4)
  for (size_t i = 0; i < n_rows; ++i)
    write_scalar(lanes.nodes + first + i, uint32_t(start_of(first_row + i)));
}

// `start_in(tree)(row)` is the index of the node from which that row sets out.
template <class Key, class Start>
void walk_trees(const Block& block, int first_tree, int stop_tree, const Walker<Key> walker,
                const WalkScratch<Key> scratch, int usual_depth, Start start_in) {
  const Lanes lanes = scratch.lanes;
  if (block.n_rows >= kLeastWalkedRows && block.trees_per_pass == 1 && !walker.waits_for_memory) {
    for (int tree = first_tree; tree < stop_tree; ++tree)
      walk_rows(block, tree, walker, usual_depth, start_in(tree), lanes.leaves);
    return;
  }
  const int trees_at_once =
      smaller(kWalkLanes, larger(block.trees_per_pass, kWalkLanes / block.n_rows));
  const int rows_at_once = kWalkLanes / trees_at_once;
  for (int tree = first_tree; tree < stop_tree; tree += trees_at_once) {
    const int n_trees = smaller(trees_at_once, stop_tree - tree);
    for (int row = 0; row < block.n_rows; row += rows_at_once) {
      const int n_rows = smaller(rows_at_once, block.n_rows - row);
      // The longer loop is the inner one.
      for (int r = 0; n_rows < n_trees && r < n_rows; ++r) {
        for (int t = 0; t < n_trees; ++t) {
          const int lane = opaque(t * n_rows + r);
          lanes.nodes[lane] = uint32_t(start_in(tree + t)(row + r));
          lanes.first_keys[lane] = uint32_t((row + r) * walker.row_step);
        }
      }
      for (int t = 0; n_rows >= n_trees && t < n_trees; ++t)
        start_rows(lanes, t * n_rows, row, n_rows, uint32_t(walker.row_step), start_in(tree + t));
      walk_lanes(walker, lanes, n_trees * n_rows, usual_depth);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, lanes.leaves, n_rows, 1});
    }
  }
}

}  // namespace
}  // namespace fastforest
