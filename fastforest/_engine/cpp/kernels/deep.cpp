// Takes a batch through large trees; deep.hpp has the method.
#include "deep.hpp"

namespace fastforest {
namespace {

template <class Key>
struct Deep {
  using Work = DeepBlock<kSweepRows / 8, Key>;

  static void scratch(Arena& arena, const Block& block) { Work(arena, block); }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    Work(arena, block).run();
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(deep, DeepTables, Deep)
