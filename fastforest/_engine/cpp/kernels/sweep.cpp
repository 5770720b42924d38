// Sweeps whole trees; sweep.hpp has the method.
//
// Needs from the instruction set: kMostBytesInRegisters and, unless that is 0, add_from_registers.
#include "sweep.hpp"

namespace fastforest {
namespace {

// Trees whose leaves wait to be added together, which spares loads and stores of the sums. Their
// values must fit the level-1 cache.
FF_INLINE int trees_per_add(const Model& model, const SweepTables& tables) {
  const int per_output = tables.most_leaves * model.leaf_width <= 128 ? 16 : 8;
  if (model.leaf_width > 1 || model.n_outputs == 1) return per_output;
  return smaller(8 * model.n_outputs, 256);
}

template <int Size>
struct LeafScratch {
  int most_waiting;
  uint8_t* leaf_bytes;
  uint32_t* leaves;

  LeafScratch(Arena& arena, const Block& block)
      : most_waiting(trees_per_add(*block.model, tables_of<SweepTables>(block))),
        leaf_bytes(arena.take<uint8_t>(most_waiting * 8 * Size)),
        leaves(arena.take<uint32_t>(8 * Size)) {}
};

FF_INLINE bool is_small_tree(const Block& block, int tree, int n_leaves) {
  const Model& model = *block.model;
  const bool sets_origins = block.std_step && tree == block.origin_tree;
  return n_leaves * (model.float32_sums ? 4 : 8) <= kMostBytesInRegisters && !block.leaves &&
         model.leaf_width == 1 && adds_constants(model) && !sets_origins;
}

FF_INLINE void add_small_tree(const Block& block, int tree, int n_leaves, const uint8_t* leaves) {
  with_totals(block, [&](auto zero, auto totals) {
    using Sum = decltype(zero);
    if constexpr (sizeof(Sum) <= kMostBytesInRegisters)
      add_from_registers(values_of<Sum>(*block.model, tree), n_leaves, leaves, block.n_rows,
                         sums_for<Sum>(block, tree, 0), totals);
  });
}

// The leaves of the trees from `first_waiting` up to `tree` have been numbered but not collected.
template <int Size>
FF_INLINE void collect_swept(const Block& block, const LeafScratch<Size>& scratch,
                             const Mask<Size>* from, int tree, int n_leaves, int& first_waiting) {
  const auto collect_up_to = [&](int stop) {
    if (first_waiting < stop)
      collect<uint8_t>(block, {first_waiting, stop - first_waiting, 0, block.n_rows,
                               scratch.leaf_bytes, 8 * Size, 1});
    first_waiting = tree + 1;
  };
  if (n_leaves > 256) {
    collect_up_to(tree);
    uint8_t* bytes = scratch.leaf_bytes;
    number_leaves<16>(from, n_leaves, bytes);
    for (int row = 0; row < 8 * Size; ++row)
      scratch.leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
    return collect<uint32_t>(block, {tree, 1, 0, block.n_rows, scratch.leaves, 0, 1});
  }
  uint8_t* bytes = scratch.leaf_bytes + (tree - first_waiting) * 8 * Size;
  if (n_leaves <= 16)
    number_leaves<4>(from, n_leaves, bytes);
  else if (n_leaves <= 32)
    number_leaves<5>(from, n_leaves, bytes);
  else
    number_leaves<8>(from, n_leaves, bytes);
  if (is_small_tree(block, tree, n_leaves)) {
    collect_up_to(tree);
    add_small_tree(block, tree, n_leaves, bytes);
  } else if (tree + 1 - first_waiting == scratch.most_waiting || tree + 1 == block.stop_tree) {
    collect_up_to(tree + 1);
  }
}

// Calls `action` with the narrowest mask that holds the rows: narrow masks stay in cache.
template <class Action>
void with_mask_for(int n_rows, Action action) {
  if (n_rows <= 64) return action(Mask<8>{});
  if (n_rows <= 128) return action(Mask<16>{});
  if (n_rows <= 256) return action(Mask<32>{});
  action(Mask<64>{});
}

template <class Key>
struct Sweep {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) {
      SweepScratch<sizeof mask, Key>(arena, *block.model, tables_of<SweepTables>(block));
      LeafScratch<sizeof mask>(arena, block);
    });
  }

  static void run(const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) {
      const SweepTables& tables = tables_of<SweepTables>(block);
      Arena arena{block.scratch};
      const SweepScratch<sizeof mask, Key> scratch(arena, *block.model, tables);
      sweep_trees(block, tables, scratch,
                  [&block, leaves = LeafScratch<sizeof mask>(arena, block), from = scratch.from,
                   first_waiting = block.first_tree](int tree, int n_leaves) mutable {
                    collect_swept(block, leaves, from, tree, n_leaves, first_waiting);
                  });
    });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sweep, SweepTables, Sweep)
