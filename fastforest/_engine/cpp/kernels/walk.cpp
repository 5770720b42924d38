// Walks whole trees; walk.hpp has the method.
#include "walk.hpp"

namespace fastforest {
namespace {

struct WalkTables {
  ptrdiff_t usual_depth;  // how far lanes go before the first look for those that are done
};

template <class Key>
struct Walk {
  static void scratch(Arena& arena, const Block& block) {
    WalkScratch<Key>(arena, block, block.n_rows);
  }

  static void run(const Block& block) {
    const Model& model = *block.model;
    Arena arena{block.scratch};
    const WalkScratch<Key> scratch(arena, block, block.n_rows);
    const auto root_of = [&](int tree) {
      return [root = model.node_starts[tree]](int) { return root; };
    };
    walk_trees(block, block.first_tree, block.stop_tree, prepare_walk(block, scratch), scratch,
               int(tables_of<WalkTables>(block).usual_depth), root_of);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(walk, WalkTables, Walk)
