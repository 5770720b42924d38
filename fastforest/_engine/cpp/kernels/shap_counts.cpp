// Counts the background's patterns, for the trees that keep them. A part of the block is a tree.
#include "shap/patterns.hpp"

namespace fastforest {
namespace {

template <class Key>
struct CountScratch {
  int32_t* positions;
  Trail<Key> trail;
  Grouper grouper;

  CountScratch(Arena& arena, const BackgroundTables& tables)
      : positions(arena.take<int32_t>(tables.players.count)),
        trail(arena, static_cast<const Key*>(tables.keys), tables.n_rows, tables.most_depth),
        grouper(arena, tables.n_rows) {}
};

template <class Key, class Mask>
struct Counter {
  const Tree<Key>& tree;
  CountScratch<Key>& scratch;
  Mask* out;

  bool follow(Edge edge) {
    scratch.trail.template follow<Mask>(tree, edge);
    return true;
  }

  void add_term(int64_t, int depth, int n_players) {
    const Mask* failed = scratch.trail.template failed<Mask>(depth);
    out += scratch.grouper.count(failed, scratch.trail.size(depth), n_players, out).n_words();
  }

  void release(int, int32_t) {}
};

template <class Key>
struct ShapCounts {
  static void scratch(Arena& arena, const Block& block) {
    CountScratch<Key>(arena, tables_of<BackgroundTables>(block));
  }

  template <class Mask>
  static void count(const Block& block, int64_t index) {
    const auto& tables = tables_of<BackgroundTables>(block);
    Arena arena{block.scratch};
    CountScratch<Key> scratch(arena, tables);
    memset(scratch.positions, -1, tables.players.count * sizeof(int32_t));
    scratch.trail.start();
    const Tree<Key> tree(*block.model, index);
    void* out = tables.kept + tables.kept_starts[index];
    Counter<Key, Mask> counter{tree, scratch, static_cast<Mask*>(out)};
    visit_terms(tree, tables.players, scratch.positions, counter);
  }

  static void run(const Block& block) {
    const auto& tables = tables_of<BackgroundTables>(block);
    const int64_t tree = block.first_tree + block.part;
    if (tables.kept_starts[tree] == tables.kept_starts[tree + 1]) return;
    tables.mask_bits[tree] == 32 ? count<uint32_t>(block, tree) : count<uint64_t>(block, tree);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_counts, BackgroundTables, ShapCounts)
