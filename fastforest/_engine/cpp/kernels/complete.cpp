// Sweeps shallow trees whole, as complete trees; tops.hpp has the method.
#include "leaf_queue.hpp"
#include "tops.hpp"

namespace fastforest {
namespace {

struct CompleteTables {
  TopTables tops;
  const uint8_t* exit_leaves;  // [tree][exit]
};

// Replaces each exit by its leaf's number.
template <int Exits = 16>
FF_INLINE void number_exits(const uint8_t* leaves, int n_exits, uint8_t* exits, int n_rows) {
#if FF_HAS_BYTE_SHUFFLE
  if constexpr (Exits < 256)
    if (n_exits > Exits) return number_exits<2 * Exits>(leaves, n_exits, exits, n_rows);
  // A copy, which the stores below cannot alias.
  uint8_t table[Exits];
  memcpy(table, leaves, Exits);
  for (int row = 0; row < n_rows; row += kVectorBytes) {
    const Bytes exit = load_bytes(exits + row);
    Bytes found = {};
    FF_UNROLL
    for (int chunk = 0; chunk < Exits / 16; ++chunk)
      found |= shuffle(repeat_16_bytes(table + 16 * chunk), index_in_chunk(exit, chunk));
    write_as(exits + row, found);
  }
#else
  for (int row = 0; row < n_rows; ++row)
    write_scalar(exits + row, leaves[exits[row] & (n_exits - 1)]);
#endif
}

template <int Size, class Key>
void sweep_complete(const Block& block) {
  const CompleteTables& tables = tables_of<CompleteTables>(block);
  Arena arena{block.scratch};
  const ConditionScratch<Size, Key> scratch(arena, *block.model, tables.tops.conditions);
  LeafQueue queue(arena, block, 8 * Size, 1 << tables.tops.depth);
  RowPrefetcher next_rows(block);
  if (!block.is_prepared) test_conditions(block, tables.tops.conditions, scratch, next_rows);
  const int n_exits = 1 << tables.tops.depth;
  for (int tree = block.first_tree; tree < block.stop_tree; ++tree) {
    next_rows.step();
    uint8_t* exits = queue.place_for(tree);
    sweep_top(tables.tops, tree, scratch.masks, exits);
    const int n_leaves = leaf_count(*block.model, tree);
    if (n_leaves < n_exits)
      number_exits(tables.exit_leaves + tables.tops.tree_places[tree] * n_exits, n_exits, exits,
                   8 * Size);
    queue.push(tree);
  }
}

template <class Key>
struct Complete {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) {
      ConditionScratch<sizeof mask, Key>(arena, *block.model,
                                         tables_of<CompleteTables>(block).tops.conditions);
      LeafQueue(arena, block, 8 * sizeof mask, 1 << tables_of<CompleteTables>(block).tops.depth);
    });
  }

  static void run(const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) { sweep_complete<sizeof mask, Key>(block); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(complete, CompleteTables, Complete)
