// Gathers the kernels into one instruction set's table. A file in simd/ defines its vector
// operations, and says by FF_HAS_BYTE_SHUFFLE and FF_HAS_VECTOR_SEARCH what it can do, then
// includes this.
#pragma once

#include "deep.hpp"
#include "refuse.hpp"
#include "sweep.hpp"
#include "walk.hpp"
#if FF_HAS_BYTE_SHUFFLE
#include "across.hpp"
#endif

namespace fastforest {
namespace {

template <class Key>
size_t scratch_bytes_with(const Model& model, Kernel kernel, int n_rows) {
  Arena arena{nullptr};
  if (kernel == kWalk) WalkScratch<Key>(arena, model, n_rows);
  if (kernel == kSweep && model.sweep.exit_nodes) DeepScratch<Key>(arena, model, n_rows);
  if (kernel == kSweep && !model.sweep.exit_nodes)
    with_mask_for(n_rows, [&](auto mask) { SweepScratch<sizeof mask, Key>(arena, model); });
#if FF_HAS_BYTE_SHUFFLE
  if (kernel == kAcross) AcrossScratch<Key>(arena, model, n_rows);
#endif
  return arena.used;
}

size_t scratch_bytes(const Model* model, Kernel kernel, int32_t n_rows) {
  return model->wide_keys ? scratch_bytes_with<uint64_t>(*model, kernel, n_rows)
                          : scratch_bytes_with<uint32_t>(*model, kernel, n_rows);
}

template <class Key, template <int> class Planes>
void run_with(Kernel kernel, const Block& block) {
  if (kernel == kWalk) walk<Key>(block);
  if (kernel == kSweep)
    block.model->sweep.exit_nodes ? sweep_then_walk<Key>(block) : sweep<Key>(block);
#if FF_HAS_BYTE_SHUFFLE
  if (kernel == kAcross) across<Key, Planes>(block);
#endif
}

template <template <int> class Planes>
void run(Kernel kernel, const Block* block) {
  block->model->wide_keys ? run_with<uint64_t, Planes>(kernel, *block)
                          : run_with<uint32_t, Planes>(kernel, *block);
}

void add_found_leaves(const Block* block, const uint32_t* leaves, int64_t tree_step) {
  const int n_trees = block->stop_tree - block->first_tree;
  collect<uint32_t>(*block, {block->first_tree, n_trees, 0, block->n_rows, leaves, tree_step, 1});
}

template <int>
struct NoPlanes;

// `Planes<Chunks>` looks up bytes in a table of 16 * Chunks.
template <template <int> class Planes = NoPlanes>
constexpr Kernels kernels_with() {
  return {scratch_bytes, has_refused_value, run<Planes>, add_found_leaves, FF_HAS_BYTE_SHUFFLE};
}

}  // namespace
}  // namespace fastforest
