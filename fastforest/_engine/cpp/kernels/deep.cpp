// For large trees: the sweep takes rows through the top of each, and the walk goes on from there.
#include "tops.hpp"
#include "walk.hpp"

namespace fastforest {
namespace {

struct DeepTables {
  TopTables tops;
  const uint32_t* exit_nodes;  // [tree][exit]
  ptrdiff_t usual_depth;       // below the exits
};

template <class Key>
struct Deep {
  static void scratch(Arena& arena, const Block& block) {
    WalkScratch<Key>(arena, *block.model, block.n_rows);
    Exits<Key>(arena, block, tables_of<DeepTables>(block).tops);
  }

  static void run(const Block& block) {
    const DeepTables& tables = tables_of<DeepTables>(block);
    Arena arena{block.scratch};
    const WalkScratch<Key> scratch(arena, *block.model, block.n_rows);
    const Exits<Key> exits(arena, block, tables.tops);
    const Walker<Key> walker = prepare_walk(block, scratch);
    exits.for_each_group(block, tables.tops, [&](int first, int stop) {
      walk_trees(block, first, stop, walker, scratch, int(tables.usual_depth), [&](int tree) {
        const uint32_t* nodes =
            tables.exit_nodes + (tables.tops.tree_places[tree] << tables.tops.depth);
        return
            [nodes, of_tree = exits.of(tree - first)](size_t row) { return nodes[of_tree[row]]; };
      });
    });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(deep, DeepTables, Deep)
