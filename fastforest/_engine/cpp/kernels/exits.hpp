// The sweep wants few rows and all trees, and a walk that goes on from it one tree and all rows.
// This table of the places where rows leave each tree's top joins the two.
#pragma once

#include "conditions.hpp"

namespace fastforest {
namespace {

template <int Size, class Key>
struct Exits {
  static constexpr int kTreesAtOnce = 128, kRows = 8 * Size;
  const ConditionTables& tables;
  ConditionScratch<Size, Key> conditions;
  ptrdiff_t padded_rows;
  uint8_t* exits;

  Exits(Arena& arena, const Block& block, const ConditionTables& tables)
      : tables(tables),
        conditions(arena, *block.model, tables),
        padded_rows(round_up(block.n_rows, kRows) | 64),
        exits(arena.take<uint8_t>(kTreesAtOnce * padded_rows)) {}

  FF_INLINE uint8_t* of(int tree_in_group) const { return exits + tree_in_group * padded_rows; }

  // Finds the exits of a group of trees at a time with `sweep(tree, masks, exits)`, and then calls
  // `use(first_tree, stop_tree)`.
  template <class Sweep, class Use>
  void for_each_group(const Block& block, Sweep sweep, Use use) const {
    for (Block part = block; part.first_tree < block.stop_tree; part.first_tree = part.stop_tree) {
      part.stop_tree = smaller(block.stop_tree, part.first_tree + kTreesAtOnce);
      for (int row = 0; row < block.n_rows; row += kRows) {
        part.first_row = block.first_row + row;
        part.n_rows = smaller(kRows, block.n_rows - row);
        RowPrefetcher next_rows(part);
        if (!part.is_prepared || block.n_rows > kRows)
          test_conditions(part, tables, conditions, next_rows);
        for (int tree = part.first_tree; tree < part.stop_tree; ++tree) {
          next_rows.step();
          sweep(tree, conditions.masks, of(tree - part.first_tree) + row);
        }
      }
      part.is_prepared = true;
      use(part.first_tree, part.stop_tree);
    }
  }
};

}  // namespace
}  // namespace fastforest
