// The sweep: up to 512 rows at once, one bit each, through every split of a tree.
#include "conditions.hpp"
#include "set_rings.hpp"
#include "swept_trees.hpp"

namespace fastforest {
namespace {

struct SweepTables {
  ConditionTables conditions;
  RingTables rings;
  SweptSplits splits;
  ptrdiff_t joins_digits;
};

template <int Size, class Key>
struct SweepScratch {
  ConditionScratch<Size, Key> conditions;
  SetRings<Size, Key> rings;
  SweptTrees<Size> trees;

  SweepScratch(Arena& arena, const Block& block, const SweepTables& tables)
      : conditions(arena, *block.model, tables.conditions, tables.rings.n_masks),
        rings(arena, block, tables.rings),
        trees(arena, block, tables.splits) {}
};

template <int Size, class Key>
void sweep(const Block& block) {
  const SweepTables& tables = tables_of<SweepTables>(block);
  Arena arena{block.scratch};
  SweepScratch<Size, Key> scratch(arena, block, tables);
  RowPrefetcher next_rows(block);
  if (!block.is_prepared) {
    test_conditions(block, tables.conditions, scratch.conditions, next_rows);
    scratch.rings.read_codes();
  }
  Mask<Size>* masks = scratch.conditions.masks;
  Mask<Size>* ring_masks = masks + tables.conditions.condition_starts[block.model->n_columns];
  const auto prepare = [=, rings = scratch.rings](int tree) mutable {
    next_rows.step(), rings.fill_for(tree, ring_masks);
  };
  if (tables.joins_digits)
    scratch.trees.template run<JoinedDigits>(masks, prepare);
  else
    scratch.trees.template run<OneMask<ShortSplit>>(masks, prepare);
}

template <class Key>
struct Sweep {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) {
      SweepScratch<sizeof mask, Key>(arena, block, tables_of<SweepTables>(block));
    });
  }

  static void run(const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) { sweep<sizeof mask, Key>(block); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sweep, SweepTables, Sweep)
