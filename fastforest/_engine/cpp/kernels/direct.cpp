// The walk for a few trees over wide rows. It makes a key only for a cell that a split asks for.
#include "walk.hpp"

namespace fastforest {
namespace {

struct DirectTables {
  ptrdiff_t usual_depth;
};

// Takes each lane one step. Its `first_keys` is its row in the block, and it is not on a leaf.
template <class Key, class Read>
FF_NOINLINE void step_lanes(const Block& block, const Walker<Key> walker, const KeyMaker<Key> maker,
                            const Lanes lanes, size_t n_lanes, Read read) {
  const Key column_mask = Key(walker.slot_mask / 2);
  const Key first_zero_missing = block.model->first_zero_missing;
  const int32_t* positions = block.table->positions;
  // Three loops, so that the loads of the first overlap and the second is vectorised.
  Key keys[kWalkLanes], edges[kWalkLanes];
  FF_UNROLL_BY(2)
  for (size_t i = 0; i < n_lanes; ++i) {
    const Key edge = edges[i] = opaque(walker.nodes[lanes.nodes[i]].edge);
    keys[i] = bits_of<Key>(read(positions[edge & column_mask], lanes.first_keys[i]));
  }
  for (size_t i = 0; i < n_lanes; ++i) {
    const Key key = maker(keys[i]), if_missing = edges[i] & (column_mask + 1) ? ~Key(0) : 0;
    const bool zero_is_missing = (edges[i] & column_mask) >= first_zero_missing;
    keys[i] = (key == 0) | ((key == kZeroKey<Key>)&zero_is_missing) ? if_missing : key;
  }
  FF_UNROLL_BY(2)
  for (size_t i = 0; i < n_lanes; ++i) {
    const auto key_at = [&](size_t) { return keys[i]; };
    lanes.nodes[i] = uint32_t(walker.template step<false>(lanes.nodes[i], key_at));
  }
}

template <class Key, class Read>
void walk_directly(const Block& block, const Lanes lanes, Read read) {
  const Model& model = *block.model;
  const Walker<Key> walker = walker_of<Key>(block, nullptr, true);
  const KeyMaker<Key> maker(model);
  for (int row = 0; row < block.n_rows; row += kWalkLanes) {
    const int n_rows = smaller(kWalkLanes, block.n_rows - row), trees_at_once = kWalkLanes / n_rows;
    for (int tree = block.first_tree; tree < block.stop_tree; tree += trees_at_once) {
      const int n_trees = smaller(trees_at_once, block.stop_tree - tree);
      int n_lanes = 0;
      for (int t = tree; t < tree + n_trees; ++t) {
        for (int r = row; r < row + n_rows; ++r, ++n_lanes) {
          lanes.nodes[n_lanes] = uint32_t(model.node_starts[t]);
          lanes.first_keys[n_lanes] = r, lanes.numbers[n_lanes] = n_lanes;
        }
      }
      while ((n_lanes = drop_lanes(walker, lanes, n_lanes)))
        step_lanes(block, walker, maker, lanes, n_lanes, read);
      collect<uint32_t>(block, {tree, n_trees, row, n_rows, lanes.leaves, n_rows, 1});
    }
  }
}

template <class Key>
struct Direct {
  using Real = typename KeyFormat<Key>::Real;

  static void scratch(Arena& arena, const Block& block) { WalkScratch<Key>(arena, block, 0); }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    const Lanes lanes = WalkScratch<Key>(arena, block, 0).lanes;
    const Table table = *block.table;
    const int64_t first_row = block.first_row;
    const bool rounds = block.model->float32_inputs;
    const auto rounded = [=](double value) { return rounds ? Real(float(value)) : Real(value); };
    if (table.views)
      return walk_directly<Key>(block, lanes, [=](ptrdiff_t position, ptrdiff_t row) {
        return rounded(value_at(table.views[position], first_row + row));
      });
    const auto cell_at = [cells = table.first.data + first_row * table.first.stride,
                          row_step = table.first.stride,
                          step = table.column_stride](ptrdiff_t position, ptrdiff_t row) {
      return cells + row * row_step + position * step;
    };
    if (table.first.is_double)
      return walk_directly<Key>(block, lanes, [=](ptrdiff_t position, ptrdiff_t row) {
        return rounded(read_as<double>(cell_at(position, row)));
      });
    walk_directly<Key>(block, lanes, [=](ptrdiff_t position, ptrdiff_t row) {
      return Real(read_as<float>(cell_at(position, row)));
    });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(direct, DirectTables, Direct)
