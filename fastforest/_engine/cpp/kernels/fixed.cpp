// The walk for nearly complete trees, filled out to one depth.
//
// All the trees form one heap. With n of them, tree t has its root at n + t, and
//
//     node = 2 * node + (key > threshold)
//
// needs no child's place and no test for a leaf. Many rows set out from where the sweep leaves
// them.
#include "shared/collect.hpp"
#include "exits.hpp"
#include "tops.hpp"

namespace fastforest {
namespace {

constexpr int kLanes = 8, kMaskBytes = kSweepRows / 8;
constexpr int kLeafRoom = 2048;

struct FixedTables {
  TopTables tops;
  const void* thresholds;
  // Where the node's column starts in a tile of keys. The second table is for blocks with a missing
  // value, and adds `missing_flag` where those go right: masking that off would slow every step.
  const uint16_t *slots, *flagged_slots;
  const uint16_t* left_leaves;  // of the last level's nodes
  ptrdiff_t n_trees, depth, missing_flag, sweep_from;
};

// A tile has kKeyTileRows keys of each column. If the block has a missing value, a second such
// set lies `missing_flag` further on, in which missing is the highest key.
template <class Key>
struct KeyTiles {
  Key *keys, *row;
  bool* has_missing;

  KeyTiles(Arena& arena, const Block& block, const FixedTables& tables)
      : keys(arena.take<Key>(round_up(block.n_rows, kKeyTileRows) / kKeyTileRows * 2 *
                             tables.missing_flag)),
        row(arena.take<Key>(block.model->n_columns)),
        has_missing(arena.take<bool>(1)) {}

  FF_INLINE ptrdiff_t tile_step(const Block& block, const FixedTables& tables) const {
    return block.model->n_columns * kKeyTileRows + *has_missing * tables.missing_flag;
  }

  void load(const Block& block, const FixedTables& tables) const {
    const Model& model = *block.model;
    const ptrdiff_t size = model.n_columns * kKeyTileRows;
    const int n_whole = block.n_rows / kKeyTileRows, n_left = block.n_rows % kKeyTileRows;
    Key n_missing = 0;
    for (int tile = 0; tile < n_whole; ++tile) {
      Key* own = keys + tile * size;
      load_keys<Key>(model, *block.table,
                     {block.first_row + tile * kKeyTileRows, kKeyTileRows, 0, model.n_columns, own,
                      1, kKeyTileRows});
      for (ptrdiff_t i = 0; i < size; ++i) n_missing |= own[i] == 0;
    }
    for (int lane = 0; lane < n_left; ++lane) {
      load_keys<Key>(
          model, *block.table,
          {block.first_row + n_whole * kKeyTileRows + lane, 1, 0, model.n_columns, row, 0, 1});
      Key* out = keys + n_whole * size + lane;
      for (int column = 0; column < model.n_columns; ++column) {
        n_missing |= row[column] == 0;
        write_scalar(out + column * kKeyTileRows, row[column]);
      }
    }
    *has_missing = n_missing;
    for (ptrdiff_t tile = n_whole - !n_left; n_missing && tile >= 0; --tile) {
      Key* first = keys + tile * tile_step(block, tables);
      memmove(first, keys + tile * size, size * sizeof(Key));
      for (ptrdiff_t i = 0; i < size; ++i)
        first[tables.missing_flag + i] = first[i] ? first[i] : ~Key(0);
    }
  }
};

template <class Key>
struct Heap {
  const Key* thresholds;
  const uint16_t *slots, *left_leaves;
  size_t first_of_last_level;

  // Takes lanes, whose keys are `KeyStep` apart, `n_steps` down to their leaves.
  template <int KeyStep, class Start>
  FF_INLINE void descend(const Key* keys, int n_steps, Start start_of, uint32_t* leaves,
                         ptrdiff_t leaf_step) const {
    size_t nodes[kLanes];
    FF_UNROLL
    for (int i = 0; i < kLanes; ++i) nodes[i] = opaque(size_t(start_of(i)));
    const auto key_of = [&](int i) { return keys[opaque(size_t(slots[nodes[i]])) + i * KeyStep]; };
    const auto step = [&] {
      FF_UNROLL
      for (int i = 0; i < kLanes; ++i)
        nodes[i] = double_and_add_less(nodes[i], thresholds[nodes[i]], key_of(i));
    };
    for (int left = n_steps - 1; left; left = opaque(left - 1)) step();
    const uint16_t* lefts = opaque(left_leaves - first_of_last_level);
    FF_UNROLL
    for (int i = 0; i < kLanes; ++i)
      write_scalar(leaves + i * leaf_step,
                   uint32_t(add_both_less(lefts[nodes[i]], 0, thresholds[nodes[i]], key_of(i))));
  }
};

// Rows `first_row` on of one tree, in whole flights. They start at `node` plus their exit.
template <bool HasExits, class Key>
FF_NOINLINE void descend_rows(const Heap<Key> heap, const Key* keys, ptrdiff_t tile_step,
                              size_t node, const uint8_t* exits, int n_steps, int n_rows,
                              uint32_t* leaves) {
  ptrdiff_t step = kLanes;
  for (const uint32_t* stop = leaves + n_rows; leaves < stop; leaves += kLanes) {
    heap.template descend<1>(
        keys, n_steps, [&](int i) { return node + (HasExits ? exits[i] : 0); }, leaves, 1);
    if (HasExits) exits += kLanes;
    // A tile is two flights.
    keys += step, step = tile_step - step;
  }
}

// One row through the trees whose roots are `root` on. The last flight overlaps the one before.
template <class Key>
FF_NOINLINE void descend_trees(const Heap<Key> heap, const Key* keys, size_t root, int depth,
                               int n_trees, uint32_t* leaves, ptrdiff_t tree_step) {
  for (int tree = 0; tree < n_trees; tree += kLanes) {
    const size_t last = root + n_trees - 1;
    heap.template descend<0>(
        keys, depth, [&](int i) { return smaller(root + tree + i, last); },
        leaves + tree * tree_step, tree_step);
  }
}

template <class Key>
struct Fixed {
  static void scratch(Arena& arena, const Block& block) {
    const FixedTables& tables = tables_of<FixedTables>(block);
    KeyTiles<Key>(arena, block, tables);
    arena.take<uint32_t>(kLeafRoom);
    if (block.n_rows >= tables.sweep_from)
      Exits<kMaskBytes, Key>(arena, block, tables.tops.conditions);
  }

  static void run(const Block& block) {
    const FixedTables& tables = tables_of<FixedTables>(block);
    Arena arena{block.scratch};
    const KeyTiles<Key> tiles(arena, block, tables);
    uint32_t* leaves = arena.take<uint32_t>(kLeafRoom);
    if (!block.is_prepared) tiles.load(block, tables);
    if (block.n_rows < tables.sweep_from)
      return walk(block, tiles, block.first_tree, block.stop_tree, nullptr, leaves);
    const Exits<kMaskBytes, Key> exits(arena, block, tables.tops.conditions);
    const auto sweep = [&](int tree, Mask<kMaskBytes>* masks, uint8_t* out) {
      sweep_top(tables.tops, tree, masks, out);
    };
    exits.for_each_group(block, sweep, [&](int first, int stop) {
      walk(block, tiles, first, stop, &exits, leaves);
    });
  }

  static void walk(const Block& block, const KeyTiles<Key>& tiles, int first_tree, int stop_tree,
                   const Exits<kMaskBytes, Key>* exits, uint32_t* leaves) {
    const FixedTables& tables = tables_of<FixedTables>(block);
    const Heap<Key> heap = {static_cast<const Key*>(tables.thresholds),
                            *tiles.has_missing ? tables.flagged_slots : tables.slots,
                            tables.left_leaves, size_t(tables.n_trees) << (tables.depth - 1)};
    const ptrdiff_t tile_step = tiles.tile_step(block, tables);
    const int depth = int(tables.depth), swept = exits ? int(tables.tops.depth) : 0;
    const int rows_at_once = smaller(block.n_rows, exits ? kSweepRows : 64);
    const int trees_at_once =
        exits ? kLeafRoom / kSweepRows : smaller(kLeafRoom / rows_at_once, 128) / kLanes * kLanes;
    for (int tree = first_tree; tree < stop_tree; tree += trees_at_once) {
      const int n_trees = smaller(trees_at_once, stop_tree - tree);
      const size_t root = tables.n_trees + tables.tops.tree_places[tree];
      for (int t = 0; exits && t < n_trees; ++t) warm_up_leaves(block, tree + t);
      for (int level = swept; exits && level < depth; ++level) {
        warm_up(heap.thresholds + (root << level), n_trees * sizeof(Key) << level, block.n_rows);
        warm_up(heap.slots + (root << level), n_trees * sizeof(uint16_t) << level, block.n_rows);
      }
      for (int row = 0; row < block.n_rows; row += rows_at_once) {
        const int n_rows = smaller(rows_at_once, block.n_rows - row),
                  n_whole = n_rows / kLanes * kLanes;
        const Key* keys = tiles.keys + row / kKeyTileRows * tile_step;
        for (int t = 0; n_whole && t < n_trees; ++t) {
          if (exits)
            descend_rows<true>(heap, keys, tile_step, (root + t) << swept,
                               exits->of(tree + t - first_tree) + row, depth - swept, n_whole,
                               leaves + t * n_rows);
          else
            descend_rows<false>(heap, keys, tile_step, root + t, nullptr, depth, n_whole,
                                leaves + t * n_rows);
        }
        for (int r = n_whole; r < n_rows; ++r)
          descend_trees(heap, keys + r / kKeyTileRows * tile_step + r % kKeyTileRows, root, depth,
                        n_trees, leaves + r, n_rows);
        collect<uint32_t>(block, {tree, n_trees, row, n_rows, leaves, n_rows, 1});
      }
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(fixed, FixedTables, Fixed)
