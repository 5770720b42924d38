// The terms of a tree, and the patterns in which rows fail to reach them.
//
// A tree is its last leaf plus one term for each split. The term applies to the rows that reach the
// left child, and is the last leaf below that child less the last leaf below the right one. Each
// player on the way to a term has a bit, and a row's pattern has the bits of those whose splits
// turn it away. A term's SHAP values depend only on the row's pattern, and on how many rows of the
// background have each pattern (Nadel and Wettenstein's Woodelf does the same for leaves).
#pragma once

#include "tree.hpp"

namespace fastforest {
namespace {

// Up to so many players all sums are of whole numbers, and so do not depend on their order.
constexpr int kMostExactPlayers = 16;

struct BackgroundTables {
  Players players;
  const void* keys;  // [column][row]
  ptrdiff_t n_rows;
  const int32_t* mask_bits;  // per tree: 32, 64, or 0 if it is too deep for patterns
  // A tree with room here keeps the Patterns of its terms, in their order.
  const int64_t* kept_starts;
  uint64_t* kept;
  ptrdiff_t most_players, most_depth;  // on a path of the trees that have patterns
};

// Distinct patterns and their counts, stored after their number. kScanPatterns more can be read.
template <class Mask>
struct Patterns {
  const Mask* stored;

  int64_t size() const { return int64_t(stored[0]); }
  const Mask* masks() const { return stored + 1; }
  const Mask* counts() const { return masks() + size(); }
  int64_t n_words() const { return 1 + 2 * size(); }
};

// Finds the rows that share a pattern.
class Grouper {
 public:
  Grouper(Arena& arena, int64_t most_rows)
      : last_rows(arena.take<uint32_t>(size_t(1) << bits_for(most_rows))),
        leaders(arena.take<uint32_t>(most_rows)),
        work(arena.take<uint32_t>(most_rows)) {}

  // Returns, for each row, the last row that has its pattern.
  template <class Mask>
  FF_NOINLINE const uint32_t* find_leaders(const Mask* failed, uint32_t n_rows, int n_players) {
    const int bits = bits_for(n_rows);
    if (n_players <= bits) {
      for (uint32_t row = 0; row < n_rows; ++row) last_rows[failed[row]] = row;
      for (uint32_t row = 0; row < n_rows; ++row)
        write_scalar(leaders + row, last_rows[failed[row]]);
      return leaders;
    }
    const auto cell = [&](uint32_t row) {
      return failed[row] * 0x9e3779b97f4a7c15ull >> (64 - bits);
    };
    for (uint32_t row = 0; row < n_rows; ++row) work[row] = row;
    // The rows that lost their cell to another pattern try again.
    for (uint32_t n_left = n_rows, n_lost; n_left; n_left = n_lost) {
      for (uint32_t i = 0; i < n_left; ++i) last_rows[cell(work[i])] = work[i];
      n_lost = 0;
      for (uint32_t i = 0; i < n_left; ++i) {
        const uint32_t row = work[i], leader = leaders[row] = last_rows[cell(row)];
        work[n_lost] = row;
        n_lost += failed[leader] != failed[row];
      }
    }
    return leaders;
  }

  // There is at least one row.
  template <class Mask>
  FF_NOINLINE Patterns<Mask> count(const Mask* failed, uint32_t n_rows, int n_players, Mask* out) {
    uint32_t size = 0;
    const auto tally = [&](const auto* cells, uint32_t n_cells, auto mask_of) {
      memset(work, 0, n_cells * sizeof *work);
      for (uint32_t row = 0; row < n_rows; ++row) ++work[cells[row]];
      for (uint32_t cell = 0; cell < n_cells; ++cell) {
        const uint32_t count = work[cell];
        out[1 + size] = mask_of(cell), work[size] = count;
        size += count != 0;
      }
    };
    if (n_players <= kMostExactPlayers && 1u << n_players <= n_rows)
      tally(failed, 1u << n_players, [](uint32_t cell) { return Mask(cell); });
    else
      tally(find_leaders(failed, n_rows, n_players), n_rows,
            [&](uint32_t row) { return failed[row]; });
    out[0] = size;
    for (uint32_t i = 0; i < size; ++i) out[1 + size + i] = work[i];
    return {out};
  }

 private:
  static int bits_for(int64_t n_rows) {
    int bits = 8;
    while (int64_t(1) << bits < 8 * n_rows) ++bits;
    return bits;
  }

  uint32_t *last_rows, *leaders, *work;
};

// From a split to one of its children.
struct Edge {
  int64_t node;
  int depth, position;  // of the split, and of its player's bit
  bool to_right;
};

// The patterns of some rows at each depth of a path.
template <class Key>
class Trail {
 public:
  Trail(Arena& arena, const Key* keys, int64_t n_rows, int64_t most_depth)
      : keys(keys),
        n_rows(n_rows),
        masks(arena.take<uint64_t>(n_rows * (most_depth + 1))),
        row_lists(arena.take<uint32_t>(n_rows * (most_depth + 1))),
        stages(arena.take<Stage>(most_depth + 1)) {}

  void start() {
    memset(masks, 0, n_rows * sizeof *masks);
    stages[0] = {nullptr, uint32_t(n_rows)};
  }

  uint32_t size(int depth) const { return stages[depth].size; }

  template <class Mask>
  Mask* failed(int depth) const {
    return static_cast<Mask*>(static_cast<void*>(masks)) + depth * n_rows;
  }

  template <class Mask>
  FF_INLINE void follow(const Tree<Key>& tree, Edge edge) {
    const Stage stage = stages[edge.depth + 1] = stages[edge.depth];
    const Key* column = keys + tree.column(edge.node) * n_rows;
    const Mask *from = failed<Mask>(edge.depth), bit = Mask(1) << edge.position;
    const Key wanted = edge.to_right;
    tree.with_test(edge.node, [&](auto goes_right) {
      const auto mark = [&](Mask* __restrict to, auto key_of) {
        for (size_t i = 0; i < stage.size; ++i)
          to[i] = from[i] | (bit & (Mask(0) - Mask(goes_right(key_of(i)) ^ wanted)));
      };
      Mask* to = failed<Mask>(edge.depth + 1);
      stage.rows ? mark(to, [&](size_t i) { return column[stage.rows[i]]; })
                 : mark(to, [&](size_t i) { return column[i]; });
    });
  }

  // Drops, from this depth down, the rows that fail on any of some players.
  template <class Mask>
  void drop(int depth, Mask players) {
    const Stage stage = stages[depth];
    Mask* patterns = failed<Mask>(depth);
    uint32_t *rows = row_lists + depth * n_rows, size = 0;
    for (uint32_t i = 0; i < stage.size; ++i) {
      const Mask pattern = patterns[i];
      patterns[size] = pattern, rows[size] = stage.rows ? stage.rows[i] : i;
      size += (pattern & players) == 0;
    }
    stages[depth] = {rows, size};
  }

 private:
  struct Stage {
    const uint32_t* rows;  // null for all
    uint32_t size;
  };

  const Key* keys;
  int64_t n_rows;
  uint64_t* masks;
  uint32_t* row_lists;
  Stage* stages;
};

// Takes a visitor through a tree's terms. It has these functions:
//
//   follow(edge)                       returns whether anything below the edge matters
//   add_term(left, depth, n_players)   for the left child that was just reached
//   release(position, player)          when the bit at `position` no longer stands for the player
//
// `positions` has -1 for each player that is not on the path.
template <class Key, class Visitor>
void visit_terms(const Tree<Key>& tree, const Players& players, int32_t* positions,
                 Visitor& visitor, int64_t node = 0, int depth = 0, int n_players = 0) {
  const int32_t player = players.of_column[tree.column(node)];
  const bool is_new = positions[player] < 0;
  if (is_new) positions[player] = n_players++;
  const int64_t left = tree.left_child(node);
  if (visitor.follow({node, depth, positions[player], false})) {
    visitor.add_term(left, depth + 1, n_players);
    if (!tree.is_leaf(left))
      visit_terms(tree, players, positions, visitor, left, depth + 1, n_players);
  }
  if (!tree.is_leaf(left + 1) && visitor.follow({node, depth, positions[player], true}))
    visit_terms(tree, players, positions, visitor, left + 1, depth + 1, n_players);
  if (is_new) {
    visitor.release(positions[player], player);
    positions[player] = -1;
  }
}

}  // namespace
}  // namespace fastforest
