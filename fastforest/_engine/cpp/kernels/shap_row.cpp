// Path-dependent SHAP values, a row at a time. shap/quadrature.hpp has the arithmetic.
//
// A walk through a tree would spend its time on wrongly guessed branches. So the splits are listed
// ahead, once parents first and once children first, and loops over the lists have no branch.
// The loops are short, so that the processor has several splits in flight.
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

// What the way up needs of the way down.
struct Kept {
  Arrival arrival;
  Doubles reach;
};

template <class Key>
struct RowScratch {
  Key* keys;
  uint32_t* passed;        // per place: 1 if the row passed all the splits of the player above
  Doubles *reach, *means;  // [place][vector]
  double* leans;           // per split
  Kept* kept;              // [split][vector]
  double* terms;           // [join][point]

  RowScratch(Arena& arena, const Model& model, const RowTables& tables) {
    const size_t n_places = 2 * tables.most_depth + 2;
    const size_t n_vectors =
        round_up(smaller<int64_t>(tables.most_points, kPointsPerPass), kDoubles) / kDoubles;
    keys = arena.take<Key>(size_t(2) << model.column_bits);
    passed = arena.take<uint32_t>(n_places);
    reach = arena.take<Doubles>(n_places * n_vectors);
    means = arena.take<Doubles>(n_places * n_vectors);
    leans = arena.take<double>(tables.most_splits);
    kept = arena.take<Kept>(tables.most_splits * n_vectors);
    terms = arena.take<double>(tables.most_splits * n_vectors * kDoubles);
  }
};

template <int Vectors, bool HasCategories, class Key>
FF_NOINLINE void pass_down(const Model& model, const RowTables& tables,
                           const RowScratch<Key> scratch, int64_t index, Points points) {
  const Tree<Key> tree(model, index);
  const int64_t first = first_split(model, index), count = leaf_count(model, index) - 1;
  const Descent* descents = tables.descents + first;
  const double *left_shares = tables.left_shares + first,
               *passed_shares = tables.passed_shares + first;
  Doubles t[Vectors];
  for (int i = 0; i < Vectors; ++i) {
    t[i] = load(points.places, i * kDoubles);
    scratch.reach[Vectors + i] = load(points.weights, i * kDoubles);
  }
  for (int64_t split = 0; split < count; ++split) {
    const int64_t left = (descents[split].place | 1) + 1;
    const uint32_t arrived = scratch.passed[descents[split].earlier];
    const uint32_t went_right =
        arrived & tree.template goes_right<HasCategories>(descents[split].node, scratch.keys);
    scratch.passed[left] = arrived ^ went_right, scratch.passed[left + 1] = went_right;
    // Loading a number costs less than converting it.
    static constexpr double kAsDouble[2] = {0, 1};
    scratch.leans[split] =
        kAsDouble[arrived ^ went_right] - kAsDouble[arrived] * left_shares[split];
    const double passed_share = passed_shares[split];
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i)
      scratch.kept[split * Vectors + i].arrival = condition_on_arrival(t[i], passed_share);
  }
  for (int64_t split = 0; split < count; ++split) {
    const int64_t place = descents[split].place, left = (place | 1) + 1;
    const Doubles share = left_shares[split] - Doubles{};
    const double lean = scratch.leans[split];
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      Kept& kept = scratch.kept[split * Vectors + i];
      const Doubles reach = scratch.reach[place * Vectors + i], shift = lean * kept.arrival.known;
      scratch.reach[left * Vectors + i] = reach * (share + shift);
      scratch.reach[(left + 1) * Vectors + i] = reach * ((1 - share) - shift);
      kept.reach = reach;
    }
  }
}

template <int Vectors, class Key>
FF_NOINLINE void pass_up(const Model& model, const RowTables& tables, const RowScratch<Key> scratch,
                         int64_t index, int output, double* values) {
  constexpr int kPoints = Vectors * kDoubles;
  const Descent* descents = tables.descents + first_split(model, index);
  const double* left_shares = tables.left_shares + first_split(model, index);
  const int64_t* bounds = tables.join_starts + index * model.leaf_width + output;
  const Join* joins = tables.joins + bounds[0];
  const double* leaves = tables.join_leaves + 2 * bounds[0];
  const int64_t count = bounds[1] - bounds[0];
  for (int i = 0; i < Vectors; ++i) scratch.means[i] = Doubles{};
  for (int64_t at = 0; at < count; ++at) {
    const int64_t split = joins[at].split, place = joins[at].place;
    const int64_t left = joins[at].left, right = joins[at].right;
    const double share = left_shares[split], lean = scratch.leans[split];
    const double left_leaf = leaves[2 * at], right_leaf = leaves[2 * at + 1];
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const Kept& kept = scratch.kept[split * Vectors + i];
      const Doubles right_mean = scratch.means[right * Vectors + i] + right_leaf;
      const Doubles gap = (scratch.means[left * Vectors + i] + left_leaf) - right_mean;
      scratch.means[place * Vectors + i] =
          mean_below(right_mean, gap, share, lean, kept.arrival.known);
      write_as(scratch.terms + at * kPoints + i * kDoubles,
               kept.reach * (kept.arrival.slope * gap));
    }
  }
  for (int64_t at = 0; at < count; ++at) {
    const double* terms = scratch.terms + at * kPoints;
    double integral = terms[0];
    FF_UNROLL
    for (int point = 1; point < kPoints; ++point) integral = opaque_real(integral + terms[point]);
    values[descents[joins[at].split].player] += scratch.leans[joins[at].split] * integral;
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
