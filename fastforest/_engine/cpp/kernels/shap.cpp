// Takes a block of rows through every split of every tree, depth first. quadrature.hpp has the
// arithmetic.
//
// A part of a block is one output. The answer is [row][output][slot], and is added to.
#include "quadrature.hpp"
#include "shared/keys.hpp"

namespace fastforest {
namespace {

// What the kernel needs beyond the Model. _explain/tables.py derives it.
struct ShapTables {
  const double* left_shares;    // per split: the part of its training weight that went left
  const uint8_t* is_blank;      // [split][leaf value]: whether it is 0 in all the leaves below
  const int32_t* column_slots;  // per column: its feature's place among the used features
  const int32_t* rule_starts;   // per tree: where its quadrature rule is in `points` and `weights`
  const int32_t* rule_sizes;
  const double* points;
  const double* weights;
  ptrdiff_t n_slots, most_points, most_depth;
};

// A split on the path from the root. Above the root stands one that lets everything through.
struct Level {
  Fork fork;
  int64_t left_child;
  int32_t slot;
  int32_t n_children_seen;
  bool is_leaf[2];
  double leaves[2];
  Level* earlier;  // the nearest split above on the same feature
  // What this split and the earlier ones let through to the child being visited.
  double passed_share;
  double* passed_rows;  // 0 or 1

  double *reach, *means[2];
};

template <class Key>
struct ShapScratch {
  Key* keys;       // [column][row]
  double* values;  // [slot][row]
  Level** latest;  // per slot: the lowest split on the path with that feature
  Level* levels;

  ShapScratch(Arena& arena, const Model& model, const ShapTables& tables, size_t n_rows)
      : keys(arena.take<Key>(model.n_columns * n_rows)),
        values(arena.take<double>(tables.n_slots * n_rows)),
        latest(arena.take<Level*>(tables.n_slots)),
        levels(arena.take<Level>(size_t(tables.most_depth) + 1)) {
    const size_t n_points = round_up(tables.most_points, kPointPadding);
    for (int depth = 0; depth <= tables.most_depth; ++depth) {
      Level level{};
      level.fork.lean = arena.take<double>(n_rows);
      level.passed_rows = arena.take<double>(n_rows);
      level.fork.known = arena.take<double>(n_points);
      level.fork.slope = arena.take<double>(n_points);
      level.reach = arena.take<double>(n_points * n_rows);
      for (double*& means : level.means) means = arena.take<double>(n_points * n_rows);
      if (levels) levels[depth] = level;
    }
  }
};

// One tree's part in one output, for `Rows` rows.
template <class Key, int Rows>
class TreePass {
 public:
  TreePass(const Block& block, const ShapScratch<Key>& scratch, int64_t tree)
      : model(*block.model),
        scratch(scratch),
        nodes(static_cast<const Key*>(model.nodes) + 2 * model.node_starts[tree]),
        left_shares(tables_of<ShapTables>(block).left_shares + first_split(model, tree)),
        is_blank(tables_of<ShapTables>(block).is_blank +
                 first_split(model, tree) * model.leaf_width + block.part -
                 model.tree_outputs[tree]),
        column_slots(tables_of<ShapTables>(block).column_slots),
        points(tables_of<ShapTables>(block).points +
               tables_of<ShapTables>(block).rule_starts[tree]),
        weights(tables_of<ShapTables>(block).weights +
                tables_of<ShapTables>(block).rule_starts[tree]),
        n_points(tables_of<ShapTables>(block).rule_sizes[tree]),
        first_value(first_leaf(model, tree) * model.leaf_width + block.part -
                    model.tree_outputs[tree]) {}

  void run() const {
    Level* const top = scratch.levels;
    Level* level = top + 1;
    for (int point = 0; point < (Rows == 1 ? round_up(n_points, kDoubles) : n_points); ++point)
      for (int row = 0; row < Rows; ++row) level->reach[point * Rows + row] = weights[point];
    open(*level, 0);
    while (level != top) {
      if (level->n_children_seen == 2) {
        close(*level, level[-1].means[level[-1].n_children_seen - 1]);
        --level;
        continue;
      }
      const int side = level->n_children_seen++;
      const int64_t child = level->left_child + side;
      const int64_t grandchild = left_child_of(child);
      level->is_leaf[side] = true;
      if (grandchild == child) {
        level->leaves[side] = leaf_value(nodes[2 * child]);
        continue;
      }
      // In a forest with many classes, most of a tree holds nothing of any one class.
      if (is_blank[grandchild / 2 * model.leaf_width]) {
        level->leaves[side] = 0;
        continue;
      }
      level->is_leaf[side] = false;
      if (side) turn_right(*level);
      pass_down<Rows>(level->fork, n_points, side, level->reach, level[1].reach);
      open(*++level, child);
    }
  }

 private:
  // A leaf is its own child.
  FF_INLINE int64_t left_child_of(int64_t node) const {
    return node + (nodes[2 * node + 1] >> (model.column_bits + 1));
  }

  FF_INLINE double leaf_value(int64_t leaf) const {
    const int64_t at = first_value + leaf * model.leaf_width;
    return model.float32_sums ? static_cast<const float*>(model.leaf_values)[at]
                              : static_cast<const double*>(model.leaf_values)[at];
  }

  FF_INLINE void open(Level& level, int64_t node) const {
    const Key threshold = nodes[2 * node], edge = nodes[2 * node + 1];
    const int64_t column = edge & ((Key(1) << model.column_bits) - 1);
    level.left_child = left_child_of(node);
    level.n_children_seen = 0;
    level.slot = column_slots[column];
    const Level& earlier = *(level.earlier = scratch.latest[level.slot]);
    scratch.latest[level.slot] = &level;

    const double share = level.fork.left_share = left_shares[level.left_child / 2];
    level.passed_share = earlier.passed_share * share;
    condition_on_arrival(level.fork, points, n_points, earlier.passed_share);

    const Key* keys = scratch.keys + column * Rows;
    Key goes_right[Rows];
    if (column < model.first_categorical) {
      const Key missing_right = edge >> model.column_bits & 1;
      for (int row = 0; row < Rows; ++row)
        goes_right[row] = Key(keys[row] > threshold) | (Key(keys[row] == 0) & missing_right);
    } else {
      const uint8_t* set = model.category_sets + threshold / 8;
      for (int row = 0; row < Rows; ++row)
        goes_right[row] = set[keys[row] / 8] >> keys[row] % 8 & 1;
    }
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

  FF_INLINE void close(const Level& level, double* mean) const {
    double* values = scratch.values + int64_t(level.slot) * Rows;
    const auto join = [&](auto left, auto right) {
      pass_up<Rows>(level.fork, n_points, level.reach, left, right, mean, values);
    };
    if (level.is_leaf[0])
      level.is_leaf[1] ? join(level.leaves[0], level.leaves[1])
                       : join(level.leaves[0], level.means[1]);
    else
      level.is_leaf[1] ? join(level.means[0], level.leaves[1])
                       : join(level.means[0], level.means[1]);
    scratch.latest[level.slot] = level.earlier;
  }

  const Model& model;
  const ShapScratch<Key> scratch;
  const Key* const nodes;
  const double* const left_shares;
  const uint8_t* const is_blank;
  const int32_t* const column_slots;
  const double *const points, *const weights;
  const int n_points;
  const int64_t first_value;
};

// `n_rows` is at most `Rows`; spare lanes explain a row of missing values, which is dropped.
template <class Key, int Rows>
FF_NOINLINE void explain_rows(const Block& block, int64_t first_row, int n_rows) {
  const Model& model = *block.model;
  const int64_t n_slots = tables_of<ShapTables>(block).n_slots;
  Arena arena{block.scratch};
  const ShapScratch<Key> scratch(arena, model, tables_of<ShapTables>(block), Rows);
  if (n_rows < Rows) {
    memset(scratch.keys, 0, sizeof(Key) * Rows * model.n_columns);
    memset(scratch.values, 0, sizeof(double) * Rows * n_slots);
  }
  load_keys<Key>(model, *block.table,
                 {first_row, n_rows, 0, model.n_columns, scratch.keys, 1, Rows});

  Level& top = scratch.levels[0];
  top.n_children_seen = 1;
  top.passed_share = 1;
  for (int row = 0; row < Rows; ++row) top.passed_rows[row] = 1;
  for (int64_t slot = 0; slot < n_slots; ++slot) scratch.latest[slot] = &top;

  // Carrying on from the earlier trees' sums makes the answer the same wherever trees are cut.
  const int64_t row_step = model.n_outputs * n_slots;
  double* const values =
      static_cast<double*>(block.out) + first_row * row_step + block.part * n_slots;
  for (int row = 0; row < n_rows; ++row)
    for (int64_t slot = 0; slot < n_slots; ++slot)
      scratch.values[slot * Rows + row] = values[row * row_step + slot];
  for (int64_t tree = block.first_tree; tree < block.stop_tree; ++tree) {
    const bool feeds_output = model.leaf_width > 1 || model.tree_outputs[tree] == block.part;
    if (feeds_output && leaf_count(model, tree) > 1)
      TreePass<Key, Rows>(block, scratch, tree).run();
  }
  for (int row = 0; row < n_rows; ++row)
    for (int64_t slot = 0; slot < n_slots; ++slot)
      values[row * row_step + slot] = scratch.values[slot * Rows + row];
}

constexpr int lanes_for(int n_rows) {
  return n_rows > 2 * kFewShapRows ? kMostShapRows : n_rows > 1 ? kFewShapRows : 1;
}

template <class Key>
struct Shap {
  static void scratch(Arena& arena, const Block& block) {
    ShapScratch<Key>(arena, *block.model, tables_of<ShapTables>(block), lanes_for(block.n_rows));
  }

  static void run(const Block& block) {
    for (int done = 0; done < block.n_rows;) {
      const int lanes = lanes_for(block.n_rows - done);
      const auto explain = lanes == 1              ? explain_rows<Key, 1>
                           : lanes == kFewShapRows ? explain_rows<Key, kFewShapRows>
                                                   : explain_rows<Key, kMostShapRows>;
      explain(block, block.first_row + done, smaller(lanes, block.n_rows - done));
      done += lanes;
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap, ShapTables, Shap)
