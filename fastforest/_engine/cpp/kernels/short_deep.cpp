// Takes a short block through large trees, with narrow masks; deep.hpp has the method.
#include "deep.hpp"

namespace fastforest {
namespace {

template <class Key>
struct ShortDeep {
  template <class Action>
  static void with_work(Arena& arena, const Block& block, Action action) {
    if (block.n_rows <= 64) return action(DeepBlock<8, Key>(arena, block));
    action(DeepBlock<16, Key>(arena, block));
  }

  static void scratch(Arena& arena, const Block& block) {
    with_work(arena, block, [](const auto&) {});
  }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    with_work(arena, block, [](const auto& work) { work.run(); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(short_deep, DeepTables, ShortDeep)
