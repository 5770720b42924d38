// The walk of many rows through one tree that is in the cache.
//
// Eight consecutive rows take the usual number of steps in registers. Those that are not then on a
// leaf join a list of stragglers, which goes a few steps further while their keys are still near.
#pragma once

#include "shared/collect.hpp"
#include "walker.hpp"

namespace fastforest {
namespace {

struct Straggler {
  uint32_t node, row;
};

// Notes a row's leaf, and lists the row unless it is on one. Returns the list's new length.
template <class Key>
FF_INLINE size_t settle_row(const Walker<Key>& walker, size_t node, size_t row, uint32_t* leaf,
                            Straggler* list, size_t length) {
  write_scalar(leaf, uint32_t(walker.nodes[opaque(node)].threshold));
  write_scalar(&list[opaque(length)].node, uint32_t(node));
  write_scalar(&list[opaque(length)].row, uint32_t(row));
  return add_both_less(length, 0, opaque(walker.leaf_edge), walker.nodes[opaque(node)].edge);
}

// Takes rows `row:stop` in whole flights. Returns the end of the list, which was at `end`.
template <bool Categorical, class Key, class Start>
FF_NOINLINE Straggler* fly_rows(const Walker<Key> walker, size_t row, size_t stop, int n_steps,
                                Start start_of, uint32_t* leaves, Straggler* end) {
  for (; row < stop; row += kLanesInFlight) {
    size_t nodes[kLanesInFlight], n_listed = 0;
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i) nodes[i] = opaque(size_t(start_of(row + i)));
    FF_UNROLL_BY(1)
    for (int step = n_steps; step; --step) {
      const Key* keys = walker.keys + row * walker.row_step;
      FF_UNROLL
      for (size_t& node : nodes) {
        keys = opaque(keys);
        node = walker.template step<Categorical>(node, [=](size_t slot) { return keys[slot]; });
        keys += walker.row_step;
      }
    }
    uint32_t* own_leaves = opaque(leaves + row);
    FF_UNROLL
    for (int i = 0; i < kLanesInFlight; ++i)
      n_listed = settle_row(walker, nodes[i], row + i, own_leaves + i, end, n_listed);
    end = opaque(end + n_listed);
  }
  return end;
}

// Returns the end of those that are left. The list needs room for three more.
template <bool Categorical, class Key>
FF_NOINLINE Straggler* move_stragglers(const Walker<Key> walker, Straggler* list, Straggler* end,
                                       int n_steps, uint32_t* leaves) {
  const auto step = [&, row_bytes = walker.row_step * sizeof(Key)](size_t node, size_t row) {
    const Key* keys = opaque(
        reinterpret_cast<const Key*>(reinterpret_cast<const char*>(walker.keys) + row * row_bytes));
    return walker.template step<Categorical>(node, [=](size_t slot) { return keys[slot]; });
  };
  for (int i = 0; i < 3; ++i) end[i] = {walker.some_leaf, 0};
  while (--n_steps) {
    FF_UNROLL_BY(1)
    for (Straggler* four = list; four < end; four += 4) {
      FF_UNROLL
      for (int i = 0; i < 4; ++i) four[i].node = uint32_t(step(four[i].node, four[i].row));
    }
  }
  size_t n_left = 0;
  FF_UNROLL_BY(2)
  for (const Straggler* each = list; each < end; ++each) {
    const size_t row = each->row;
    n_left = settle_row(walker, step(each->node, row), row, leaves + row, list, n_left);
  }
  return list + n_left;
}

// Collects the tree for all the block's rows, which set out from nodes `start_of(row)`.
template <class Key, class Start>
void walk_rows(const Block& block, int tree, const Walker<Key>& walker, int usual_depth,
               Start start_of, uint32_t* leaves) {
  constexpr int kRowsAtOnce = 128, kMostCarried = 32;
  const auto fly = walker.n_categorical ? fly_rows<true, Key, Start> : fly_rows<false, Key, Start>;
  const auto move = walker.n_categorical ? move_stragglers<true, Key> : move_stragglers<false, Key>;
  const int64_t* bounds = block.model->node_starts + tree;
  warm_up(walker.nodes + bounds[0], (bounds[1] - bounds[0]) * sizeof(Node<Key>), block.n_rows);

  const int n_flown = block.n_rows / kLanesInFlight * kLanesInFlight;
  const int further = smaller(larger(usual_depth / 3 + 1, 2), 4);
  Straggler list[kMostCarried + kRowsAtOnce + 3], *end = list;
  for (int row = n_flown; row < block.n_rows; ++row)
    *end++ = {uint32_t(start_of(row)), uint32_t(row)};
  for (int row = 0; row < n_flown; row += kRowsAtOnce) {
    end = fly(walker, row, smaller(row + kRowsAtOnce, n_flown), usual_depth, start_of, leaves, end);
    // A few would wait for their loads, so they go on with the next rows' stragglers.
    while (end - list > kMostCarried) end = move(walker, list, end, further, leaves);
  }
  while (end > list) end = move(walker, list, end, further, leaves);

  warm_up_leaves(block, tree);
  collect<uint32_t>(block, {tree, 1, 0, block.n_rows, leaves, 0, 1});
}

}  // namespace
}  // namespace fastforest
