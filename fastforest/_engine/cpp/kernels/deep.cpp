// The sweep for deep forests: it takes rows through the top of each tree, and the walk goes on
// from there.
#include "sweep.hpp"
#include "walk.hpp"

namespace fastforest {
namespace {

// The sweep wants few rows and all trees, the walk one tree and all rows. A table of exits, for
// this many trees at a time, joins the two.
constexpr int kTopsAtOnce = 128;

struct DeepTables {
  SweepTables tops;
  const uint32_t* exit_nodes;
  ptrdiff_t usual_depth;  // below the exits
};

template <class Key>
struct DeepScratch {
  WalkScratch<Key> walk;
  SweepScratch<64, Key> sweep;
  ptrdiff_t padded_rows;
  uint8_t* exits;

  DeepScratch(Arena& arena, const Block& block)
      : walk(arena, *block.model, block.n_rows),
        sweep(arena, *block.model, tables_of<DeepTables>(block).tops),
        padded_rows(round_up(block.n_rows, kSweepRows) + 64),
        exits(arena.take<uint8_t>(kTopsAtOnce * padded_rows)) {}
};

template <class Key>
void find_exits(const Block& block, const DeepScratch<Key>& scratch) {
  for (int row = 0; row < block.n_rows; row += kSweepRows) {
    Block part = block;
    part.first_row += row;
    part.n_rows = smaller(kSweepRows, block.n_rows - row);
    part.is_prepared &= block.n_rows <= kSweepRows;
    sweep_trees(part, tables_of<DeepTables>(block).tops, scratch.sweep, [&](int tree, int n_exits) {
      uint8_t* exits = scratch.exits + (tree - block.first_tree) * scratch.padded_rows + row;
      number_leaves<kTopDepth>(scratch.sweep.from, n_exits, exits);
    });
  }
}

template <class Key>
struct Deep {
  static void scratch(Arena& arena, const Block& block) { DeepScratch<Key>(arena, block); }

  static void run(const Block& block) {
    const DeepTables& tables = tables_of<DeepTables>(block);
    Arena arena{block.scratch};
    const DeepScratch<Key> scratch(arena, block);
    const Walker<Key> walker = prepare_walk(block, scratch.walk);
    for (Block part = block; part.first_tree < block.stop_tree; part.first_tree += kTopsAtOnce) {
      part.stop_tree = smaller(block.stop_tree, part.first_tree + kTopsAtOnce);
      find_exits(part, scratch);
      walk_trees(
          block, part.first_tree, part.stop_tree, walker, scratch.walk, int(tables.usual_depth),
          [&](int tree) {
            const uint32_t* nodes = tables.exit_nodes + tables.tops.split_starts[tree] + tree;
            const uint8_t* exits = scratch.exits + (tree - part.first_tree) * scratch.padded_rows;
            return [=](int row) { return nodes[exits[row]]; };
          });
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(deep, DeepTables, Deep)
