// Interventional SHAP values. shap/patterns.hpp has the idea, and shap/gains.hpp the arithmetic.
//
// A row adds a term's gains as vectors, with a lane for each player on the path. A lane goes to its
// player's value only when the walk leaves that player's first split.
//
// A part of a block is the outputs of a leaf. The answer is [row][output][player], and is added to.
#include "shap/gains.hpp"
#include "shap/row_pairs.hpp"

namespace fastforest {
namespace {

constexpr int lanes_for(int64_t n_players) {
  const int step = n_players <= 16 ? 4 : n_players <= 32 ? 8 : 64;
  return int(round_up(n_players, larger(step, kDoubles)));
}

// The rows' sums over the terms of the path being walked.
class PathSums {
 public:
  PathSums(Arena& arena, const BackgroundTables& tables, int n_outputs, int n_rows)
      : n_outputs(n_outputs),
        n_rows(n_rows),
        n_lanes(lanes_for(tables.most_players)),
        sums(arena.take<double>(n_sums())),
        gains(arena.take<double>(size_t(n_rows) * n_lanes)),
        wanted(arena.take<uint32_t>(n_rows)),
        worths(arena.take<double>(n_outputs)),
        grouper(arena, n_rows),
        subsets(arena, tables.most_players) {}

  void start() { memset(sums, 0, n_sums() * sizeof *sums); }

  // Where the caller puts the next term's worth for each output.
  double* term_worths() { return worths; }

  template <int Width = lanes_for(1), class Mask>
  FF_NOINLINE void add_term(const Mask* failed, Patterns<Mask> background, int n_players) {
    if constexpr (Width < 8 * sizeof(Mask))
      if (n_players > Width) return add_term<lanes_for(Width + 1)>(failed, background, n_players);
    if (n_players <= kMostExactPlayers && 2 << n_players <= n_rows) {
      find_gains<Width>(
          background, n_players, 1 << n_players, [](int i) { return uint32_t(i); },
          [](uint32_t place) { return Mask(place); });
      return add_gains<Width>(failed);
    }
    const uint32_t* leaders = grouper.find_leaders(failed, n_rows, n_players);
    int n_wanted = 0;
    for (uint32_t row = 0; row < uint32_t(n_rows); ++row) {
      wanted[n_wanted] = row;
      n_wanted += leaders[row] == row;
    }
    find_gains<Width>(
        background, n_players, n_wanted, [&](int i) { return wanted[i]; },
        [&](uint32_t row) { return failed[row]; });
    add_gains<Width>(leaders);
  }

  // Moves one lane to `values`, whose outputs are `output_step` apart.
  FF_NOINLINE void release(int position, double* values, int64_t output_step) {
    for (int output = 0; output < n_outputs; ++output, values += output_step) {
      double* lane = sums_of(output, position / kDoubles) + position % kDoubles;
      for (int64_t row = 0; row < n_rows; ++row) {
        values[row] += opaque_real(lane[row * kDoubles]);
        lane[row * kDoubles] = 0;
      }
    }
  }

 private:
  size_t n_sums() const { return size_t(n_outputs) * n_lanes * n_rows; }

  double* sums_of(int64_t output, int vector) const {
    return sums + (output * n_lanes + vector * kDoubles) * n_rows;
  }

  template <int Width, class Mask, class PlaceOf, class MaskOf>
  FF_INLINE void find_gains(Patterns<Mask> background, int n_players, int n_wanted,
                            PlaceOf place_of, MaskOf mask_of) {
    if constexpr (Width <= kMostExactPlayers) {
      if (prefers_subsets(n_players, n_wanted, background.size())) {
        subsets.fill(background, n_players);
        const SubsetSums table = subsets;
        for (int i = 0; i < n_wanted; ++i)
          table.look_up<Width>(uint32_t(mask_of(place_of(i))), gains + place_of(i) * Width);
        return;
      }
    }
    for (int i = 0; i < n_wanted; ++i)
      scan_patterns<Width>(background, mask_of(place_of(i)), gains + place_of(i) * Width);
  }

  template <int Width, class Place>
  FF_NOINLINE void add_gains(const Place* places) {
    const int64_t count = n_rows;
    const double* const table = gains;
    for (int output = 0; output < n_outputs; ++output) {
      const double worth = worths[output];
      if (worth == 0) continue;
      double* first = sums_of(output, 0);
      for (int64_t row = 0; row < count; ++row) {
        const double* own = table + size_t(places[row]) * Width;
        FF_UNROLL
        for (int lane = 0; lane < Width; lane += kDoubles) {
          double* sum = first + lane * count + row * kDoubles;
          write_as(sum, load(sum, 0) + worth * load(own, lane));
        }
      }
    }
  }

  const int n_outputs, n_rows, n_lanes;
  double* const sums;   // [output][vector][row][lane]
  double* const gains;  // [place of a pattern][lane]
  uint32_t* const wanted;
  double* const worths;
  Grouper grouper;
  SubsetSums subsets;
};

template <class Key>
struct BackgroundScratch {
  const BackgroundTables& tables;
  const int n_outputs, n_rows;
  Key* keys;       // [column][row]
  double* values;  // [output][player][row]
  int32_t* positions;
  Trail<Key> rows, background;
  Grouper grouper;
  uint64_t* counted;
  PathSums sums;
  RowPairs<Key> pairs;

  BackgroundScratch(Arena& arena, const Block& block)
      : tables(tables_of<BackgroundTables>(block)),
        n_outputs(block.model->leaf_width),
        n_rows(block.n_rows),
        keys(arena.take<Key>(size_t(block.model->n_columns) * n_rows)),
        values(arena.take<double>(n_outputs * tables.players.count * n_rows)),
        positions(arena.take<int32_t>(tables.players.count)),
        rows(arena, keys, n_rows, tables.most_depth),
        background(arena, static_cast<const Key*>(tables.keys), tables.n_rows, tables.most_depth),
        grouper(arena, tables.n_rows),
        counted(arena.take<uint64_t>(1 + 2 * tables.n_rows + kScanPatterns)),
        sums(arena, tables, n_outputs, n_rows),
        pairs(arena, tables.players) {}
};

template <class Key, class Mask>
struct TermAdder {
  const Tree<Key>& tree;
  BackgroundScratch<Key>& scratch;
  const Mask* kept;  // null if the background is counted on the way

  bool follow(Edge edge) {
    scratch.rows.template follow<Mask>(tree, edge);
    if (kept) return true;
    scratch.background.template follow<Mask>(tree, edge);
    // A background row that fails where all the rows do adds nothing from here down. For one row
    // that leaves little of a large tree.
    const Mask* failed = scratch.rows.template failed<Mask>(edge.depth + 1);
    Mask shared = Mask(1) << edge.position;
    for (int row = 0; shared && row < scratch.n_rows; ++row) shared &= failed[row];
    if (shared) scratch.background.drop(edge.depth + 1, shared);
    return scratch.background.size(edge.depth + 1);
  }

  void add_term(int64_t left, int depth, int n_players) {
    const int64_t ends[2] = {last_leaf(left), last_leaf(left + 1)};
    const double whole = kWhole * scratch.tables.n_rows;
    for (int output = 0; output < scratch.n_outputs; ++output)
      scratch.sums.term_worths()[output] =
          (tree.leaf_value(ends[0], output) - tree.leaf_value(ends[1], output)) / whole;
    scratch.sums.add_term(scratch.rows.template failed<Mask>(depth),
                          next_patterns(depth, n_players), n_players);
  }

  void release(int position, int64_t player) {
    scratch.sums.release(position, scratch.values + player * scratch.n_rows,
                         scratch.tables.players.count * scratch.n_rows);
  }

  int64_t last_leaf(int64_t node) const {
    while (!tree.is_leaf(node)) node = tree.left_child(node) + 1;
    return node;
  }

  Patterns<Mask> next_patterns(int depth, int n_players) {
    if (!kept)
      return scratch.grouper.count(scratch.background.template failed<Mask>(depth),
                                   scratch.background.size(depth), n_players,
                                   static_cast<Mask*>(static_cast<void*>(scratch.counted)));
    const Patterns<Mask> patterns{kept};
    kept += patterns.n_words();
    return patterns;
  }
};

template <class Key>
struct ShapBackground {
  using Scratch = BackgroundScratch<Key>;

  static void scratch(Arena& arena, const Block& block) { Scratch(arena, block); }

  template <class Mask>
  FF_NOINLINE static void add_terms(const Tree<Key>& tree, int64_t index, Scratch& scratch) {
    const BackgroundTables& tables = scratch.tables;
    const int64_t* room = tables.kept_starts + index;
    const void* kept = room[0] < room[1] ? tables.kept + room[0] : nullptr;
    scratch.rows.start();
    if (!kept) scratch.background.start();
    TermAdder<Key, Mask> adder{tree, scratch, static_cast<const Mask*>(kept)};
    visit_terms(tree, tables.players, scratch.positions, adder);
  }

  static void add_pairs(const Tree<Key>& tree, Scratch& scratch) {
    const int64_t n_rows = scratch.n_rows, n_others = scratch.tables.n_rows;
    const Key* others = static_cast<const Key*>(scratch.tables.keys);
    scratch.pairs.start();
    for (int output = 0; output < scratch.n_outputs; ++output) {
      double* values = scratch.values + output * scratch.tables.players.count * n_rows;
      for (int64_t row = 0; row < n_rows; ++row)
        for (int64_t other = 0; other < n_others; ++other)
          scratch.pairs.add(tree, output, 1.0 / n_others, {scratch.keys + row, n_rows},
                            {others + other, n_others}, {values + row, n_rows});
    }
  }

  static void run(const Block& block) {
    const Model& model = *block.model;
    Arena arena{block.scratch};
    Scratch scratch(arena, block);
    const int64_t n_players = scratch.tables.players.count, row_step = model.n_outputs * n_players;
    load_keys<Key>(
        model, *block.table,
        {block.first_row, block.n_rows, 0, model.n_columns, scratch.keys, 1, block.n_rows});
    memset(scratch.positions, -1, n_players * sizeof(int32_t));
    scratch.sums.start();
    const AnswerTile tile{
        static_cast<double*>(block.out) + block.first_row * row_step + block.part * n_players,
        row_step, model.leaf_width * n_players, block.n_rows};
    tile.copy_to(scratch.values, block.n_rows);
    for (int64_t index = block.first_tree; index < block.stop_tree; ++index) {
      if (model.tree_outputs[index] != block.part || leaf_count(model, index) == 1) continue;
      const Tree<Key> tree(model, index);
      const int bits = scratch.tables.mask_bits[index];
      if (bits == 32) add_terms<uint32_t>(tree, index, scratch);
      if (bits == 64) add_terms<uint64_t>(tree, index, scratch);
      if (bits == 0) add_pairs(tree, scratch);
    }
    tile.copy_from(scratch.values, block.n_rows);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_background, BackgroundTables, ShapBackground)
