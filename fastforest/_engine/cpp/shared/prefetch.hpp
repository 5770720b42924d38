// Asks for the next block's rows a little at a time, while columns and trees keep the processor
// busy.
#pragma once

#include "common.hpp"

namespace fastforest {
namespace {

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
