// Takes a block of rows through every split of every tree, depth first. quadrature.hpp has the
// arithmetic.
//
// A part of a block is one output. The answer is [row][output][player], and is added to. With
// `Pairs` it is [row][output][player above][player below], with the SHAP values on the diagonal.
#pragma once

#include "quadrature.hpp"

namespace fastforest {
namespace {

struct DepthFirstTables {
  Players players;
  Rules rules;
  const double* left_shares;  // per split: the part of its training weight that went left
  const uint8_t* is_blank;    // [split][leaf value]: whether it is 0 in all the leaves below
  ptrdiff_t most_points, most_depth;
};

// A split on the path from the root. Above the root stands one that lets everything through.
struct Level {
  Fork fork;
  int64_t children[2];
  int32_t player;
  int32_t n_children_seen;
  bool is_leaf[2];
  double leaves[2];
  Level* earlier;  // the nearest split above of the same player
  // What this split and the earlier ones let through to the child being visited.
  double passed_share;
  double* passed_rows;  // 0 or 1
  // The factor that the splits below take for their pairs with this player, if the row passed.
  double rise[kPointsPerPass];

  double *reach, *means[2];
};

template <class Key, bool Pairs>
struct DepthFirstScratch {
  int64_t n_cells;
  Key* keys;       // [column][row]
  double* values;  // [cell of the answer][row]
  Level** latest;  // per player: its lowest split on the path
  int32_t* path_players;
  Level* levels;

  DepthFirstScratch(Arena& arena, const Model& model, const DepthFirstTables& tables, size_t n_rows)
      : n_cells(tables.players.count * (Pairs ? tables.players.count : 1)),
        keys(arena.take<Key>(model.n_columns * n_rows)),
        values(arena.take<double>(n_cells * n_rows)),
        latest(arena.take<Level*>(tables.players.count)),
        path_players(arena.take<int32_t>(tables.players.count)),
        levels(arena.take<Level>(size_t(tables.most_depth) + 1)) {
    const size_t n_points = smaller<size_t>(tables.most_points, kPointsPerPass);
    for (int depth = 0; depth <= tables.most_depth; ++depth) {
      Level unplaced;
      Level& level = levels ? levels[depth] : unplaced;
      level.fork.lean = arena.take<double>(n_rows);
      level.passed_rows = arena.take<double>(n_rows);
      level.reach = arena.take<double>(n_points * n_rows);
      for (double*& means : level.means) means = arena.take<double>(n_points * n_rows);
    }
  }
};

// One tree's part in one output, at some of its points, for `Rows` rows.
template <class Key, int Rows, bool Pairs>
class TreePass {
  using Steps = Quadrature<Rows>;

 public:
  TreePass(const Block& block, const DepthFirstScratch<Key, Pairs>& scratch, int64_t index,
           Points points)
      : tree(*block.model, index),
        tables(tables_of<DepthFirstTables>(block)),
        scratch(scratch),
        points(points),
        leaf_width(block.model->leaf_width),
        output(block.part - block.model->tree_outputs[index]),
        left_shares(tables.left_shares + first_split(*block.model, index)),
        is_blank(tables.is_blank + first_split(*block.model, index) * leaf_width + output) {
    for (int point = 0; Pairs && point < points.count; ++point)
      fall[point] = -1 / (1 - points.places[point]);
  }

  void run() {
    Level* const top = scratch.levels;
    Level* level = top + 1;
    for (int point = 0; point < points.count; ++point)
      for (int row = 0; row < Rows; ++row) level->reach[point * Rows + row] = points.weights[point];
    open(*level, 0);
    while (level != top) {
      if (level->n_children_seen == 2) {
        close(*level, level[-1].means[level[-1].n_children_seen - 1]);
        --level;
        continue;
      }
      const int side = level->n_children_seen++;
      if (level->is_leaf[side]) continue;
      if (side) turn_right(*level);
      if constexpr (Pairs) find_rise(*level);
      side
          ? Steps::template pass_down<true>(level->fork, points.count, level->reach, level[1].reach)
          : Steps::template pass_down<false>(level->fork, points.count, level->reach,
                                             level[1].reach);
      const int64_t child = level->children[side];
      open(*++level, child);
    }
  }

 private:
  // In a forest with many classes, most of a tree holds nothing of any one class.
  FF_INLINE bool counts_as_leaf(int64_t node) const {
    return tree.is_leaf(node) || is_blank[tree.left_child(node) / 2 * leaf_width];
  }

  FF_INLINE void open(Level& level, int64_t node) {
    const int64_t column = tree.column(node), left = tree.left_child(node);
    const bool is_leaf[2] = {counts_as_leaf(left), counts_as_leaf(left + 1)};
    const int is_mirrored = is_leaf[0] && !is_leaf[1];
    for (int side = 0; side < 2; ++side) {
      const int64_t child = level.children[side] = left + (side ^ is_mirrored);
      level.is_leaf[side] = is_leaf[side ^ is_mirrored];
      level.leaves[side] = tree.is_leaf(child) ? tree.leaf_value(child, output) : 0;
    }
    level.n_children_seen = 0;
    level.player = tables.players.of_column[column];
    const Level& earlier = *(level.earlier = scratch.latest[level.player]);
    scratch.latest[level.player] = &level;
    if (Pairs && &earlier == scratch.levels) scratch.path_players[n_path_players++] = level.player;

    const double share = is_mirrored ? 1 - left_shares[left / 2] : left_shares[left / 2];
    level.fork.left_share = share;
    level.passed_share = earlier.passed_share * share;
    level.fork.arrived_share = earlier.passed_share;
    for (int at = 0; at < points.count; at += kDoubles)
      write_as(level.fork.known + at, chance_known(load(points.odds, at), earlier.passed_share));

    const Key* keys = scratch.keys + column * Rows;
    Key goes_right[Rows];
    tree.with_test(node, [&](auto test) {
      for (int row = 0; row < Rows; ++row) goes_right[row] = test(keys[row]) ^ is_mirrored;
    });
    divide_rows(goes_right, share, earlier.passed_rows, level.passed_rows, level.fork.lean);
  }

  static FF_INLINE void divide_rows(const Key* goes_right, double left_share, const double* arrived,
                                    double* __restrict went_left, double* __restrict lean) {
    for (int row = 0; row < Rows; ++row) {
      went_left[row] = arrived[row] * (1 - int32_t(goes_right[row]));
      lean[row] = went_left[row] - arrived[row] * left_share;
    }
  }

  static FF_INLINE void complement(const double* whole, double* __restrict part) {
    for (int row = 0; row < Rows; ++row) part[row] = whole[row] - part[row];
  }

  static FF_INLINE void turn_right(Level& level) {
    level.passed_share = level.earlier->passed_share * (1 - level.fork.left_share);
    complement(level.earlier->passed_rows, level.passed_rows);
  }

  FF_INLINE void find_rise(Level& level) const {
    const double share = level.passed_share;
    for (int at = 0; at < points.count; at += kDoubles) {
      const Doubles t = load(points.places, at);
      write_as(level.rise + at, (1 - share) / (t + share * (1 - t)));
    }
  }

  FF_INLINE void close(const Level& level, double* mean) {
    const int64_t cell = level.player * (Pairs ? tables.players.count + 1 : 1);
    const auto join = [&](auto left, auto right) {
      Steps::template pass_up<Pairs>(level.fork, points.count, level.reach, left, right, mean,
                                     scratch.values + cell * Rows);
    };
    if (level.is_leaf[0])
      join(level.leaves[0], level.leaves[1]);
    else
      level.is_leaf[1] ? join(level.means[0], level.leaves[1])
                       : join(level.means[0], level.means[1]);
    scratch.latest[level.player] = level.earlier;
    if constexpr (Pairs) {
      n_path_players -= level.earlier == scratch.levels;
      add_pairs(level);
    }
  }

  FF_INLINE void add_pairs(const Level& level) const {
    double if_failed[Rows];
    Steps::integrate(level.reach, fall, points.count,
                     [&](int row, auto sum) { write_as(if_failed + row, sum); });
    for (int i = 0; i < n_path_players; ++i) {
      const int64_t player = scratch.path_players[i];
      if (player == level.player) continue;
      const Level& above = *scratch.latest[player];
      const double* passed_rows = above.passed_rows;
      double* values = scratch.values + (player * tables.players.count + level.player) * Rows;
      Steps::integrate(level.reach, above.rise, points.count, [&](int row, auto if_passed) {
        const auto passed = Steps::get(passed_rows, row);
        const auto pair = passed * if_passed + (1 - passed) * Steps::get(if_failed, row);
        write_as(values + row, Steps::get(values, row) + pair);
      });
    }
  }

  const Tree<Key> tree;
  const DepthFirstTables tables;
  const DepthFirstScratch<Key, Pairs> scratch;
  const Points points;
  const int leaf_width, output;
  const double* const left_shares;
  const uint8_t* const is_blank;
  double fall[kPointsPerPass];
  int n_path_players = 0;
};

// `n_rows` is at most `Rows`; spare lanes explain a row of missing values, which is dropped.
template <class Key, int Rows, bool Pairs>
FF_NOINLINE void explain_rows(const Block& block, int64_t first_row, int n_rows) {
  const Model& model = *block.model;
  const auto& tables = tables_of<DepthFirstTables>(block);
  Arena arena{block.scratch};
  const DepthFirstScratch<Key, Pairs> scratch(arena, model, tables, Rows);
  if (n_rows < Rows) {
    memset(scratch.keys, 0, sizeof(Key) * Rows * model.n_columns);
    memset(scratch.values, 0, sizeof(double) * Rows * scratch.n_cells);
  }
  load_keys<Key>(model, *block.table,
                 {first_row, n_rows, 0, model.n_columns, scratch.keys, 1, Rows});

  Level& top = scratch.levels[0];
  top.n_children_seen = 1;
  top.passed_share = 1;
  for (int row = 0; row < Rows; ++row) top.passed_rows[row] = 1;
  for (int64_t player = 0; player < tables.players.count; ++player) scratch.latest[player] = &top;

  const int64_t row_step = model.n_outputs * scratch.n_cells;
  const AnswerTile tile{
      static_cast<double*>(block.out) + first_row * row_step + block.part * scratch.n_cells,
      row_step, scratch.n_cells, n_rows};
  tile.copy_to(scratch.values, Rows);
  for (int64_t tree = block.first_tree; tree < block.stop_tree; ++tree)
    if (model.leaf_width > 1 || model.tree_outputs[tree] == block.part)
      for_each_pass(tables.rules, tree, [&](Points points) {
        TreePass<Key, Rows, Pairs>(block, scratch, tree, points).run();
      });
  tile.copy_from(scratch.values, Rows);
}

template <class Key, bool Pairs>
struct DepthFirst {
  static constexpr int lanes_for(int n_rows) {
    return n_rows > 2 * kFewShapRows ? kMostShapRows : n_rows > 1 ? kFewShapRows : 1;
  }

  static void scratch(Arena& arena, const Block& block) {
    DepthFirstScratch<Key, Pairs>(arena, *block.model, tables_of<DepthFirstTables>(block),
                                  lanes_for(block.n_rows));
  }

  static void run(const Block& block) {
    for (int done = 0; done < block.n_rows;) {
      const int lanes = lanes_for(block.n_rows - done);
      const auto explain = lanes == 1              ? explain_rows<Key, 1, Pairs>
                           : lanes == kFewShapRows ? explain_rows<Key, kFewShapRows, Pairs>
                                                   : explain_rows<Key, kMostShapRows, Pairs>;
      explain(block, block.first_row + done, smaller(lanes, block.n_rows - done));
      done += lanes;
    }
  }
};

}  // namespace
}  // namespace fastforest
