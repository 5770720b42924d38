// For large trees: the sweep takes rows through the top of each, and the walk goes on from there.
// A top is the splits with the most leaves below them, so the walks that are left are much alike.
#include "exits.hpp"
#include "swept_trees.hpp"
#include "walk.hpp"

namespace fastforest {
namespace {

struct DeepTables {
  ConditionTables conditions;
  SweptSplits tops;            // whose leaves are the exits
  const int64_t* exit_starts;  // per tree
  const uint32_t* exit_nodes;
  ptrdiff_t usual_depth;  // below the exits
};

constexpr int kMaskBytes = sizeof(FullMask);

FF_NOINLINE FF_FLATTEN void find_exits(const SweptSplits& tops, int tree, FullMask* masks,
                                       const SweptMasks<kMaskBytes> scratch, uint8_t* exits) {
  const SweptTree<JoinedDigits, kMaskBytes> swept(tops, tree, MaskArray<kMaskBytes>(masks),
                                                  scratch.start(), scratch.entered);
  number_leaves<8>(swept.low, scratch.entered, int(swept.entered - scratch.entered), exits);
}

template <class Key>
struct Deep {
  static void scratch(Arena& arena, const Block& block) {
    const DeepTables& tables = tables_of<DeepTables>(block);
    WalkScratch<Key>(arena, block, block.n_rows);
    Exits<Key>(arena, block, tables.conditions);
    SweptMasks<kMaskBytes>(arena, tables.tops);
  }

  static void run(const Block& block) {
    const DeepTables& tables = tables_of<DeepTables>(block);
    Arena arena{block.scratch};
    const WalkScratch<Key> scratch(arena, block, block.n_rows);
    const Exits<Key> exits(arena, block, tables.conditions);
    const SweptMasks<kMaskBytes> swept(arena, tables.tops);
    const auto sweep = [&](int tree, FullMask* masks, uint8_t* out) {
      find_exits(tables.tops, tree, masks, swept, out);
    };
    const Walker<Key> walker = prepare_walk(block, scratch);
    exits.for_each_group(block, sweep, [&](int first, int stop) {
      walk_trees(block, first, stop, walker, scratch, int(tables.usual_depth), [&](int tree) {
        const uint32_t* nodes = tables.exit_nodes + tables.exit_starts[tree];
        return
            [nodes, of_tree = exits.of(tree - first)](size_t row) { return nodes[of_tree[row]]; };
      });
    });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(deep, DeepTables, Deep)
