// Planes for the kernels that have a row in each byte lane. A plane is a byte for each row, and
// most are a window of 254 ranks of one column.
#pragma once

#include "shared/ranks.hpp"
#include "shared/totals.hpp"

namespace fastforest {
namespace {

struct Window {
  int32_t column;
  uint16_t first_rank, if_missing;
};

// The windows are the first planes, by column.
struct WindowTables {
  RankTables ranks;
  const Window* windows;
  ptrdiff_t n_ranked, n_windows;
};

// Planes and thresholds are stored XORed with this, which makes them signed and reverses their
// order: x86 can then compare straight from memory.
constexpr int kReversed = kPlaneBias - 1;
// Planes are filled in multiples of this many rows.
constexpr int kRunRows = 32;

#if FF_HAS_BYTE_SHUFFLE
// An empty vector of the width that suits `Rows` rows.
template <int Rows>
FF_INLINE auto vector_for() {
  if constexpr (Rows <= kRunRows)
    return ShortBytes{};
  else
    return Bytes{};
}
#endif

struct WindowScratch {
  static constexpr int kColumns = 48;
  ptrdiff_t step = 0;
  uint8_t *low_ranks = nullptr, *high_ranks = nullptr;

  WindowScratch() = default;

  // An odd number of cache lines, so that the columns do not all compete for the same sets.
  WindowScratch(Arena& arena, int n_rows)
      : step(round_up(n_rows, 64) | 64),
        low_ranks(arena.take<uint8_t>(kColumns * step)),
        high_ranks(arena.take<uint8_t>(kColumns * step)) {}
};

FF_INLINE uint8_t in_window(const Window window, int rank) {
  const int value = rank ? smaller(larger(rank - window.first_rank, 0), 255) : window.if_missing;
  return uint8_t(value ^ kReversed);
}

// Writes the windows of `count` rows from `first_row` on, to planes that are `step` apart.
inline void fill_windows(const Block& block, const WindowTables& tables,
                         const WindowScratch scratch, int64_t first_row, int count, uint8_t* planes,
                         ptrdiff_t step) {
  const Window *next = tables.windows, *last = next + tables.n_windows;
  for (int first = 0; first < tables.n_ranked; first += scratch.kColumns) {
    const int n_columns = smaller<int>(scratch.kColumns, tables.n_ranked - first);
    rank_rows(
        block, tables.ranks,
        {first_row, count, first, n_columns, scratch.low_ranks, scratch.high_ranks, scratch.step});
    for (; next < last && next->column < first + n_columns; ++next, planes += step) {
      const Window window = *next;
      const bool has_high = tables.ranks.levels[window.column] > 8;
      for (ptrdiff_t row = 0; row < count; row += kRunRows) {
        const ptrdiff_t at = (window.column - first) * scratch.step + row;
        const uint8_t *low = scratch.low_ranks + at, *high = scratch.high_ranks + at;
        uint8_t run[kRunRows];
        if (has_high || window.first_rank) {
          FF_UNROLL_BY(1)
          for (int i = 0; i < kRunRows; ++i) {
            const uint16_t rank = uint16_t(low[i] | (high[i] & -has_high) << 8);
            const uint16_t origin = window.first_rank;
            const uint16_t value = smaller<uint16_t>(larger(rank, origin) - origin, 255);
            run[i] = uint8_t((rank ? value : window.if_missing) ^ kReversed);
          }
        } else {
          FF_UNROLL_BY(1)
          for (int i = 0; i < kRunRows; ++i)
            run[i] = (low[i] ? low[i] : uint8_t(window.if_missing)) ^ kReversed;
        }
        memcpy(planes + row, run, kRunRows);
      }
    }
  }
}

}  // namespace
}  // namespace fastforest
