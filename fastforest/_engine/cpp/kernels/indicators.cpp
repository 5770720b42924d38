// The walk for trees with few distinct sets of categories. A row has a key for each set, which is 1
// if its category is a member, so that every step is a plain comparison.
#include "walk.hpp"

namespace fastforest {
namespace {

struct IndicatorTables {
  const void* nodes;           // the forest's, with edges of `slot_bits`
  const int64_t* code_starts;  // per code of each categorical column
  const int64_t* slots;        // of the sets that hold each code
  ptrdiff_t n_slots, slot_bits, usual_depth;

  // A second run holds the numeric columns with missing values as the highest key.
  size_t row_step(const Model& model) const {
    return (size_t(1) << slot_bits) + model.first_categorical;
  }
};

template <class Key>
void load_indicators(const Block& block, const IndicatorTables& tables, Key* keys) {
  const Model& model = *block.model;
  const ptrdiff_t n_columns = model.n_columns, n_numeric = model.first_categorical;
  const ptrdiff_t step = tables.row_step(model);
  load_keys<Key>(model, *block.table,
                 {block.first_row, block.n_rows, 0, model.n_columns, keys, step, 1});
  for (Key* row = keys; row < keys + block.n_rows * step; row += step) {
    for (ptrdiff_t column = 0; column < n_numeric; ++column)
      row[step - n_numeric + column] = row[column] ? row[column] : ~Key(0);
    memset(row + n_columns, 0, (tables.n_slots - n_columns) * sizeof(Key));
    for (ptrdiff_t k = 0; k < n_columns - n_numeric; ++k) {
      const int64_t* bounds =
          tables.code_starts + model.category_starts[k] + 2 * k + row[n_numeric + k];
      for (int64_t i = bounds[0], stop = bounds[1]; i < stop; ++i) row[tables.slots[i]] = 1;
    }
  }
}

template <class Key>
struct Indicators {
  static Key* take_keys(Arena& arena, const Block& block) {
    return arena.take<Key>(block.n_rows * tables_of<IndicatorTables>(block).row_step(*block.model));
  }

  static void scratch(Arena& arena, const Block& block) {
    take_keys(arena, block);
    WalkScratch<Key>(arena, block, 0);
  }

  static void run(const Block& block) {
    const Model& model = *block.model;
    const IndicatorTables& tables = tables_of<IndicatorTables>(block);
    Arena arena{block.scratch};
    Key* keys = take_keys(arena, block);
    const WalkScratch<Key> scratch(arena, block, 0);
    if (!block.is_prepared) load_indicators(block, tables, keys);
    Walker<Key> walker = walker_of<Key>(block, keys, true);
    walker.nodes = static_cast<const Node<Key>*>(tables.nodes);
    walker.slot_mask = (size_t(2) << tables.slot_bits) - 1;
    walker.offset_shift = tables.slot_bits + 1;
    walker.row_step = tables.row_step(model);
    walker.n_categorical = 0;
    const auto root_of = [&](int tree) {
      return [root = model.node_starts[tree]](int) { return root; };
    };
    walk_trees(block, block.first_tree, block.stop_tree, walker, scratch, int(tables.usual_depth),
               root_of);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(indicators, IndicatorTables, Indicators)
