// For large trees: the sweep takes rows through the top of each, and the walk goes on from there.
// A top is the splits with the most leaves below them, which spares the longest walks most.
#include "deep.hpp"

#include "exits.hpp"
#include "walk.hpp"

namespace fastforest {
namespace {

template <int Size>
FF_NOINLINE FF_FLATTEN void find_exits(const SweptSplits& tops, int tree, Mask<Size>* masks,
                                       const SweptMasks<Size> scratch, uint8_t* exits) {
  const SweptTree<JoinedDigits, Size> swept(tops, tree, MaskArray<Size>(masks), scratch.start(),
                                            scratch.entered);
  number_leaves<8>(swept.low, scratch.entered, int(swept.entered - scratch.entered), exits);
}

// For each tree of a group, the node from which each row's walk sets out.
struct ExitStarts {
  const DeepTables& tables;
  const uint8_t* exits;
  ptrdiff_t tree_step, first_tree;

  FF_INLINE auto operator()(int tree) const {
    return [nodes = tables.exit_nodes + tables.exit_starts[tree],
            own = exits + (tree - first_tree) * tree_step](size_t row) { return nodes[own[row]]; };
  }
};

template <int Size, class Key>
struct DeepBlock {
  const Block& block;
  const DeepTables& tables = tables_of<DeepTables>(block);
  const WalkScratch<Key> walk;
  const Exits<Size, Key> exits;
  const SweptMasks<Size> swept;

  DeepBlock(Arena& arena, const Block& block)
      : block(block),
        walk(arena, block, block.n_rows),
        exits(arena, block, tables.conditions),
        swept(arena, tables.tops) {}

  void run() const {
    const Walker<Key> walker = prepare_walk(block, walk);
    const auto sweep = [&](int tree, Mask<Size>* masks, uint8_t* out) {
      find_exits(tables.tops, tree, masks, swept, out);
    };
    exits.for_each_group(block, sweep, [&](int first, int stop) {
      walk_trees(block, first, stop, walker, walk, int(tables.usual_depth),
                 ExitStarts{tables, exits.of(0), exits.padded_rows, first});
    });
  }
};

template <class Key>
struct Deep {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) { DeepBlock<sizeof mask, Key>(arena, block); });
  }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    with_mask_for(block.n_rows,
                  [&](auto mask) { DeepBlock<sizeof mask, Key>(arena, block).run(); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(deep, DeepTables, Deep)
