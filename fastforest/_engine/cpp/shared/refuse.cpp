// Looks for the NaN or infinity that a source refuses, in every column, used by a split or not.
#include "keys.hpp"

namespace fastforest {
namespace {

struct Seen {
  bool nan = false, infinity = false;
};

// Reads `Streams` stretches of `count` cells side by side.
template <class Cell, class Rounded, int Streams = 1>
FF_INLINE void scan_cells(const char* cells, ptrdiff_t stride, int64_t count, Seen& seen) {
  uint32_t nan = 0, infinity = 0;
  for (int64_t i = 0; i < count; ++i) {
    FF_UNROLL
    for (int stream = 0; stream < Streams; ++stream) {
      const Rounded value = Rounded(read_as<Cell>(cells + (stream * count + i) * stride));
      nan |= value != value;
      infinity |= (value == Rounded(INFINITY)) | (value == -Rounded(INFINITY));
    }
  }
  seen.nan |= nan;
  seen.infinity |= infinity;
}

template <class Cell, class Rounded>
void scan_run(const ColumnView& run, int64_t count, Seen& seen) {
  if (run.stride != sizeof(Cell))
    return scan_cells<Cell, Rounded>(run.data, run.stride, count, seen);
  // The constant stride lets the compiler vectorise. Memory serves several streams faster than one.
  constexpr int kStreams = 4, kLongRun = 8192;
  const int64_t share = count < kLongRun ? 0 : count / kStreams, done = kStreams * share;
  scan_cells<Cell, Rounded, kStreams>(run.data, sizeof(Cell), share, seen);
  scan_cells<Cell, Rounded>(run.data + done * sizeof(Cell), sizeof(Cell), count - done, seen);
}

void scan(const Model& model, const ColumnView& run, int64_t count, Seen& seen) {
  if (!run.is_double) return scan_run<float, float>(run, count, seen);
  if (model.float32_inputs) return scan_run<double, float>(run, count, seen);
  scan_run<double, double>(run, count, seen);
}

}  // namespace

bool FF_ISA::has_refused_value(const Block* block) {
  const Model& model = *block->model;
  const Table& table = *block->table;
  Seen seen;
  if (lies_by_rows(table)) {
    const bool is_one_run = table.first.stride == table.width * table.column_stride;
    for (int64_t row = 0; row < (is_one_run ? 1 : block->n_rows); ++row) {
      const char* cells = table.first.data + (block->first_row + row) * table.first.stride;
      const int64_t count = is_one_run ? table.width * block->n_rows : table.width;
      scan(model, {cells, table.column_stride, table.first.is_double}, count, seen);
    }
  } else {
    for (int64_t position = 0; position < table.width; ++position) {
      ColumnView view = view_at(table, position);
      view.data += block->first_row * view.stride;
      scan(model, view, block->n_rows, seen);
    }
  }
  return (model.refuse_nan && seen.nan) || (model.refuse_infinity && seen.infinity);
}

}  // namespace fastforest
