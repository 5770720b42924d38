// Brings data into the cache before it is needed.
#pragma once

#include "common.hpp"

namespace fastforest {
namespace {

constexpr size_t kWarmedBytesPerRow = 256;

// Reads part of a tree into the cache, if the rows will need much of it. In order, that is several
// times faster than at random; prefetch hints are dropped when they come this thick.
inline void warm_up(const void* items, size_t size, size_t n_rows) {
  constexpr size_t kLeastBytes = 2048;
  if (size < kLeastBytes || size > n_rows * kWarmedBytesPerRow) return;
  const volatile char* bytes = static_cast<const char*>(items);
  for (size_t i = 0; i < size; i += 64) [[maybe_unused]] const char touched = bytes[i];
}

inline void warm_up_leaves(const Block& block, int tree) {
  const Model& model = *block.model;
  const size_t leaf_bytes = model.leaf_width * (model.float32_sums ? 4 : 8);
  const char* values = static_cast<const char*>(model.leaf_values);
  if (!block.leaves)
    warm_up(values + first_leaf(model, tree) * leaf_bytes, leaf_count(model, tree) * leaf_bytes,
            block.n_rows);
}

// Asks for the next block's rows a little at a time, while columns and trees keep the processor
// busy.
struct RowPrefetcher {
  uintptr_t next = 0, stop = 0, bytes_per_step = 0;

  explicit RowPrefetcher(const Block& block) {
    constexpr ptrdiff_t kWidestRow = 512, kMostPerStep = 4096;
    const ColumnView& rows = block.table->first;
    if (block.table->views || block.n_rows < kSweepRows || rows.stride < 16 ||
        rows.stride > kWidestRow)
      return;
    const ptrdiff_t size = kSweepRows * rows.stride;
    next = uintptr_t(rows.data) + block.first_row * rows.stride + size;
    stop = next + size;
    bytes_per_step = smaller(
        size / (block.stop_tree - block.first_tree + block.model->n_columns + 1) + 1, kMostPerStep);
  }

  FF_INLINE void step() {
    for (const uintptr_t end = smaller(stop, next + bytes_per_step); next < end; next += 64)
      FF_PREFETCH(reinterpret_cast<const void*>(next));
  }
};

}  // namespace
}  // namespace fastforest
