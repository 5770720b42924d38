// Path-dependent SHAP values, a row at a time. shap/quadrature.hpp has the arithmetic.
//
// A walk through a tree would spend its time on wrongly guessed branches. So the splits are listed
// ahead, once parents first and once children first, and each list is one loop without a branch.
// What flows between a split and its parent lies at a place: 1 for the root, and 2d or 2d + 1 for a
// left or right child at depth d. Place 0 lets everything through, and its mean is 0.
//
// A part of a block is the outputs of a leaf. The answer is [row][output][player], and is added to.
#include "shap/quadrature.hpp"

namespace fastforest {
namespace {

struct Descent {
  int32_t node, place;
  int32_t earlier;  // the place below the nearest split above of the same player
  int32_t player;
};

// A child's mean is that at its place plus its leaf value, one of which is 0.
struct Join {
  int32_t split, place, left, right;
};

struct RowTables {
  Players players;
  Rules rules;
  const double* left_shares;
  const double* passed_shares;  // per split: what the earlier splits of its player let through
  const Descent* descents;
  // Per tree and leaf value. Splits below which it is always 0 are left out.
  const int64_t* join_starts;
  const Join* joins;
  const double* join_leaves;
  ptrdiff_t most_points, most_depth, most_splits;
};

template <class Key>
struct RowScratch {
  Key* keys;
  uint32_t* passed;        // per place: 1 if the row passed all the splits of the player above
  Doubles *reach, *means;  // [place][vector]
  double* leans;           // per split
  Doubles* kept;           // [split][vector][reach, known or slope]

  RowScratch(Arena& arena, const Model& model, const RowTables& tables) {
    const size_t n_places = 2 * tables.most_depth + 2;
    const size_t n_vectors =
        round_up(smaller<int64_t>(tables.most_points, kPointsPerPass), kDoubles) / kDoubles;
    keys = arena.take<Key>(size_t(2) << model.column_bits);
    passed = arena.take<uint32_t>(n_places);
    reach = arena.take<Doubles>(n_places * n_vectors);
    means = arena.take<Doubles>(n_places * n_vectors);
    leans = arena.take<double>(tables.most_splits);
    kept = arena.take<Doubles>(tables.most_splits * 3 * n_vectors);
  }
};

FF_INLINE Doubles repeat(double value) { return value - Doubles{}; }

template <int Vectors, bool HasCategories, class Key>
FF_NOINLINE void pass_down(const Model& model, const RowTables& tables,
                           const RowScratch<Key> scratch, int64_t index, Points points) {
  const Tree<Key> tree(model, index);
  const Descent* descents = tables.descents + first_split(model, index);
  const double* left_shares = tables.left_shares + first_split(model, index);
  const double* passed_shares = tables.passed_shares + first_split(model, index);
  Doubles t[Vectors];
  for (int i = 0; i < Vectors; ++i) {
    t[i] = load(points.places, i * kDoubles);
    scratch.reach[Vectors + i] = load(points.weights, i * kDoubles);
  }
  for (int64_t split = 0, count = leaf_count(model, index) - 1; split < count; ++split) {
    const int64_t place = descents[split].place, left = (place | 1) + 1;
    const uint32_t arrived = scratch.passed[descents[split].earlier];
    const uint32_t went_right =
        arrived & tree.template goes_right<HasCategories>(descents[split].node, scratch.keys);
    scratch.passed[left] = arrived ^ went_right, scratch.passed[left + 1] = went_right;
    // Loading a number into every lane costs less than converting it.
    static constexpr double kAsDouble[2] = {0, 1};
    const Doubles share = repeat(left_shares[split]);
    const Doubles lean =
        repeat(kAsDouble[arrived ^ went_right]) - repeat(kAsDouble[arrived]) * share;
    const double passed_share = passed_shares[split];
    scratch.leans[split] = read_as<double>(&lean);
    Doubles* kept = scratch.kept + split * 3 * Vectors;
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const Arrival arrival = condition_on_arrival(t[i], passed_share);
      const Doubles reach = scratch.reach[place * Vectors + i], shift = lean * arrival.known;
      scratch.reach[left * Vectors + i] = reach * (share + shift);
      scratch.reach[(left + 1) * Vectors + i] = reach * ((1 - share) - shift);
      kept[3 * i] = reach, kept[3 * i + 1] = arrival.known, kept[3 * i + 2] = arrival.slope;
    }
  }
}

template <int Vectors, class Key>
FF_NOINLINE void pass_up(const Model& model, const RowTables& tables, const RowScratch<Key> scratch,
                         int64_t index, int output, double* values) {
  const Descent* descents = tables.descents + first_split(model, index);
  const double* left_shares = tables.left_shares + first_split(model, index);
  const int64_t* bounds = tables.join_starts + index * model.leaf_width + output;
  const double* leaves = tables.join_leaves + 2 * bounds[0];
  for (int i = 0; i < Vectors; ++i) scratch.means[i] = Doubles{};
  for (const Join *join = tables.joins + bounds[0], *stop = tables.joins + bounds[1]; join != stop;
       ++join, leaves += 2) {
    const int64_t split = join->split, place = join->place, left = join->left, right = join->right;
    const double share = left_shares[split], lean = scratch.leans[split];
    const double left_leaf = leaves[0], right_leaf = leaves[1];
    const Doubles* kept = scratch.kept + split * 3 * Vectors;
    double terms[Vectors * kDoubles];
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const Doubles right_mean = scratch.means[right * Vectors + i] + right_leaf;
      const Doubles gap = (scratch.means[left * Vectors + i] + left_leaf) - right_mean;
      scratch.means[place * Vectors + i] =
          mean_below(right_mean, gap, share, lean, kept[3 * i + 1]);
      write_as(terms + i * kDoubles, kept[3 * i] * (kept[3 * i + 2] * gap));
    }
    double integral = terms[0];
    FF_UNROLL
    for (int point = 1; point < Vectors * kDoubles; ++point) integral += terms[point];
    values[descents[split].player] += lean * integral;
  }
}

template <int Vectors = 1, class Key>
void explain_tree(const Model& model, const RowTables& tables, const RowScratch<Key>& scratch,
                  int64_t tree, Points points, double* values) {
  if constexpr (Vectors * kDoubles < kPointsPerPass)
    if (points.count > Vectors * kDoubles)
      return explain_tree<Vectors + 1>(model, tables, scratch, tree, points, values);
  has_categories(model) ? pass_down<Vectors, true>(model, tables, scratch, tree, points)
                        : pass_down<Vectors, false>(model, tables, scratch, tree, points);
  for (int output = 0; output < model.leaf_width; ++output)
    pass_up<Vectors>(model, tables, scratch, tree, output, values + output * tables.players.count);
}

template <class Key>
struct ShapRow {
  static void scratch(Arena& arena, const Block& block) {
    RowScratch<Key>(arena, *block.model, tables_of<RowTables>(block));
  }

  static void run(const Block& block) {
    const Model& model = *block.model;
    const auto& tables = tables_of<RowTables>(block);
    Arena arena{block.scratch};
    const RowScratch<Key> scratch(arena, model, tables);
    scratch.passed[0] = 1;
    for (int64_t row = block.first_row; row < block.first_row + block.n_rows; ++row) {
      load_keys<Key>(model, *block.table,
                     {row, 1, 0, model.n_columns, scratch.keys, model.n_columns, 1});
      Key* missing_right = scratch.keys + (size_t(1) << model.column_bits);
      for (int column = 0; column < model.n_columns; ++column) {
        const Key key = scratch.keys[column];
        missing_right[column] = key == 0 && column < model.first_categorical ? ~Key(0) : key;
      }
      double* values = static_cast<double*>(block.out) +
                       (row * model.n_outputs + block.part) * tables.players.count;
      for (int64_t tree = block.first_tree; tree < block.stop_tree; ++tree)
        if (model.tree_outputs[tree] == block.part)
          for_each_pass(tables.rules, tree, [&](Points points) {
            explain_tree(model, tables, scratch, tree, points, values);
          });
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_row, RowTables, ShapRow)
