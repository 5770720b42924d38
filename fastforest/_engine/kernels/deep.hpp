// The sweep for deep forests: it takes rows through the top of each tree, and the walk goes on
// from there.
#pragma once

#include "sweep.hpp"
#include "walk.hpp"

namespace fastforest {
namespace {

// The sweep wants few rows and all trees, the walk one tree and all rows. A table of exits, for
// this many trees at a time, joins the two.
constexpr int kTopsAtOnce = 128;
// Exits are numbered by a byte.
constexpr int kTopDepth = 8;

template <class Key>
struct DeepScratch {
  WalkScratch<Key> walk;
  SweepScratch<64, Key> sweep;
  ptrdiff_t padded_rows;
  uint8_t* exits;

  DeepScratch(Arena& arena, const Model& model, int n_rows)
      : walk(arena, model, n_rows),
        sweep(arena, model),
        padded_rows(round_up(n_rows, kSweepRows) + 64),
        exits(arena.take<uint8_t>(kTopsAtOnce * padded_rows)) {}
};

template <class Key>
void find_exits(const Block& block, const DeepScratch<Key>& scratch) {
  for (int row = 0; row < block.n_rows; row += kSweepRows) {
    Block part = block;
    part.first_row += row;
    part.n_rows = smaller(kSweepRows, block.n_rows - row);
    const RowPrefetcher next_rows = test_conditions(part, scratch.sweep.columns);
    sweep_trees(part, scratch.sweep.columns.masks, scratch.sweep.trees, next_rows,
                [&](int tree, int n_exits) {
                  uint8_t* exits =
                      scratch.exits + (tree - block.first_tree) * scratch.padded_rows + row;
                  number_leaves<kTopDepth>(scratch.sweep.trees.from, n_exits, exits);
                });
  }
}

template <class Key>
void sweep_then_walk(const Block& block) {
  const Model& model = *block.model;
  Arena arena{block.scratch};
  const DeepScratch<Key> scratch(arena, model, block.n_rows);
  const Walker<Key> walker = prepare_walk(block, scratch.walk);
  for (Block part = block; part.first_tree < block.stop_tree; part.first_tree += kTopsAtOnce) {
    part.stop_tree = smaller(block.stop_tree, part.first_tree + kTopsAtOnce);
    find_exits(part, scratch);
    walk_trees(block, part.first_tree, part.stop_tree, walker, scratch.walk,
               larger(1, model.usual_depth - kTopDepth), [&](int tree) {
                 const uint32_t* nodes = model.sweep.exit_nodes + model.sweep.leaf_starts[tree];
                 const uint8_t* exits =
                     scratch.exits + (tree - part.first_tree) * scratch.padded_rows;
                 return [=](int row) { return nodes[exits[row]]; };
               });
  }
}

}  // namespace
}  // namespace fastforest
