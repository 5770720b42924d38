// Path-dependent SHAP values, a row at a time. shap/quadrature.hpp has the arithmetic.
//
// With one row, the lanes of a vector must hold different splits. A chain is a split, its left
// child, that one's left child and so on, and means and reaches flow along it in a register. A
// bundle has a chain in each lane, and a slot for each lane at each step. Only the heads of chains
// go through memory, to and from the slot of the split whose right child they are.
//
// A grove is a few trees with the same rule, whose chains fill bundles better than one tree's
// would. Its bundles come parents first. It is worked out when the first of its trees is reached,
// and each tree's gains are then added in the order of depth_first.hpp.
//
// A tree counts once for each value in its leaves, without the splits below which that is always 0.
// A part of a block is one output. The answer is [row][output][player], and is added to.
#include "shap/quadrature.hpp"
#include "shared/totals.hpp"

namespace fastforest {
namespace {

// A grove ends where the next one starts. Groves that are never needed together share their gains.
struct Grove {
  int64_t first_slot, first_bundle, first_repeat, first_gain;
};

struct Member {
  int64_t grove, earlier_tree;  // the one before it in the grove, or -1
  int64_t first_split, stop_split;
};

// A short chain goes on through splits whose right leaves equal its end, which change nothing.
struct Bundle {
  double end_leaves[kChainLanes];
  uint32_t parent_cells[kChainLanes];
  int64_t n_steps;
};

// A split below another of its player, which only the rows with that one's `turn` arrive at.
struct Repeat {
  uint32_t slot, earlier_slot;
  int32_t turn;
};

struct Split {
  uint32_t gain, player;
};

struct RowTables {
  Players players;
  Rules rules;
  const Member* members;  // [tree][leaf value]
  const Grove* groves;
  const Bundle* bundles;
  const Repeat* repeats;  // parents first
  const Split* splits;    // children first
  // For each slot:
  const void* thresholds;
  const uint32_t* key_places;
  const uint8_t* is_mirrored;
  const double *left_shares, *passed_shares;
  const double* right_leaves;  // infinite where a chain hangs
  ptrdiff_t most_slots, n_gains;
};

constexpr int kWidth = smaller(kDoubles, kChainLanes);
using Lanes = Values<double, kWidth>::Type;

// A slot has two cells for each point. The first holds the right child's mean, then the factor of
// the reach in the integral, and then the right child's reach. The second holds the chance of going
// left. Before the first step's cells lie those that stand for the parent of a root.
constexpr int kPointCells = 2 * kChainLanes, kStepCells = kChainPoints * kPointCells;
constexpr int32_t kNotArrived = 2;

template <class Key>
struct RowScratch {
  Key* keys;
  int32_t* turns;  // per slot: 1 for right in the model's own tree, 0 for left, or kNotArrived
  double *leans, *cells, *gains;

  RowScratch(Arena& arena, const Model& model, const RowTables& tables)
      : keys(arena.take<Key>(size_t(2) << model.column_bits)),
        turns(arena.take<int32_t>(tables.most_slots)),
        leans(arena.take<double>(tables.most_slots)),
        cells(arena.take<double>((tables.most_slots / kChainLanes + 1) * kStepCells)),
        gains(arena.take<double>(tables.n_gains)) {}
};

template <bool HasCategories, class Key>
FF_NOINLINE void find_leans(const Model& model, const RowTables& tables, const Grove* grove,
                            const Key* keys, int32_t* turns, double* __restrict leans) {
  const int64_t first = grove->first_slot, n_slots = grove[1].first_slot - first;
  const Key* thresholds = static_cast<const Key*>(tables.thresholds) + first;
  const uint32_t* places = tables.key_places + first;
  const RowTests<Key> tests(model, keys);
  for (int64_t step = 0; step < n_slots; step += kChainLanes) {
    FF_UNROLL
    for (int64_t slot = step; slot < step + kChainLanes; ++slot)
      *opaque(turns + slot) =
          tests.template goes_right<HasCategories>(places[slot], thresholds[slot]);
  }
  const Repeat* const stop = tables.repeats + grove[1].first_repeat;
  FF_UNROLL_BY(2)
  for (const Repeat* at = tables.repeats + grove->first_repeat; at != stop; ++at)
    turns[at->slot] |= opaque(int32_t(turns[at->earlier_slot] != at->turn)) * kNotArrived;
  const uint8_t* is_mirrored = tables.is_mirrored + first;
  const double* shares = tables.left_shares + first;
  for (int64_t slot = 0; slot < n_slots; ++slot) {
    const int32_t went_left = turns[slot] == is_mirrored[slot], arrived = turns[slot] < kNotArrived;
    leans[slot] = went_left - arrived * shares[slot];
  }
}

// One grove at `Count` points.
template <int Count>
struct GrovePass {
  const RowTables& tables;
  const Grove* const grove;
  double* const cells;
  const int64_t n_slots = grove[1].first_slot - grove->first_slot;
  const Bundle *const first_bundle = tables.bundles + grove->first_bundle,
                      *const stop_bundle = tables.bundles + grove[1].first_bundle;

  static FF_INLINE int64_t cell_of(int64_t step_slot) {
    return kStepCells + step_slot * (kStepCells / kChainLanes);
  }

  FF_NOINLINE void pass_up(const double* all_odds, const double* leans) const {
    const double *shares = tables.left_shares + grove->first_slot,
                 *passed_shares = tables.passed_shares + grove->first_slot,
                 *right_leaves = tables.right_leaves + grove->first_slot;
    double* const all_cells = cells;
    Lanes odds[Count];
    for (int point = 0; point < Count; ++point) odds[point] = all_odds[point] - Lanes{};
    int64_t stop = n_slots;
    for (const Bundle *bundle = stop_bundle, *last = first_bundle; bundle-- != last;) {
      const int64_t head = stop - bundle->n_steps * kChainLanes;
      for (int lane = 0; lane < kChainLanes; lane += kWidth) {
        Lanes means[Count];
        FF_UNROLL
        for (Lanes& mean : means) mean = load<Lanes>(bundle->end_leaves, lane);
        for (int64_t slot = stop - kChainLanes; slot >= head; slot -= kChainLanes) {
          const Lanes share = load<Lanes>(shares, slot + lane);
          const Lanes passed_share = load<Lanes>(passed_shares, slot + lane);
          const Lanes lean = load<Lanes>(leans, slot + lane);
          const Lanes leaf = load<Lanes>(right_leaves, slot + lane);
          const auto has_chain = leaf == HUGE_VAL;
          FF_UNROLL
          for (int point = 0; point < Count; ++point) {
            double* cell = all_cells + cell_of(slot) + point * kPointCells + lane;
            const Lanes known = chance_known(odds[point], passed_share);
            const Lanes left = chance_of_left(share, lean, known);
            const Lanes right_mean = has_chain ? read_as<Lanes>(cell) : leaf;
            const Lanes gap = means[point] - right_mean;
            means[point] = right_mean + left * gap;
            write_as(cell, known * known * gap);
            write_as(cell + kChainLanes, left);
          }
        }
        double* parents[kWidth];
        FF_UNROLL
        for (int i = 0; i < kWidth; ++i) parents[i] = all_cells + bundle->parent_cells[lane + i];
        FF_UNROLL
        for (int point = 0; point < Count; ++point) scatter(means[point], parents, point);
      }
      stop = head;
    }
  }

  FF_NOINLINE void pass_down(const double* weights, double* integrals) const {
    double* const all_cells = cells;
    for (int point = 0; point < Count; ++point) all_cells[point * kPointCells] = weights[point];
    int64_t head = 0;
    for (const Bundle *bundle = first_bundle, *last = stop_bundle; bundle != last; ++bundle) {
      const int64_t stop = head + bundle->n_steps * kChainLanes;
      for (int lane = 0; lane < kChainLanes; lane += kWidth) {
        const double* parents[kWidth];
        FF_UNROLL
        for (int i = 0; i < kWidth; ++i) parents[i] = all_cells + bundle->parent_cells[lane + i];
        Lanes reach[Count];
        FF_UNROLL
        for (int point = 0; point < Count; ++point) reach[point] = gather(parents, point);
        for (int64_t slot = head; slot < stop; slot += kChainLanes) {
          Lanes integral = load<Lanes>(integrals, slot + lane);
          FF_UNROLL
          for (int point = 0; point < Count; ++point) {
            double* cell = all_cells + cell_of(slot) + point * kPointCells + lane;
            const Lanes left_reach = reach[point] * load<Lanes>(cell, kChainLanes);
            integral += reach[point] * read_as<Lanes>(cell);
            write_as(cell, reach[point] - left_reach);
            reach[point] = left_reach;
          }
          write_as(integrals + slot + lane, integral);
        }
      }
      head = stop;
    }
  }

  static FF_INLINE void scatter(Lanes lanes, double* const* parents, int point) {
    double items[kWidth];
    write_as(items, lanes);
    FF_UNROLL
    for (int i = 0; i < kWidth; ++i) parents[i][point * kPointCells] = items[i];
  }

  static FF_INLINE Lanes gather(const double* const* parents, int point) {
    const auto item = [=](int i) { return parents[i][point * kPointCells]; };
    if constexpr (kWidth == 4) return first_lanes(item(0), item(1), item(2), item(3));
    if constexpr (kWidth == 2) return first_lanes(item(0), item(1));
    return first_lanes(item(0));
  }

  template <class... Items>
  static FF_INLINE Lanes first_lanes(Items... items) {
    return Lanes{items...};
  }
};

template <int Count = kChainPoints, class Key>
FF_INLINE void integrate(const RowTables& tables, const Grove* grove,
                         const RowScratch<Key>& scratch, Points points) {
  if constexpr (Count > 1)
    if (points.count < Count) return integrate<Count - 1>(tables, grove, scratch, points);
  const GrovePass<Count> pass{tables, grove, scratch.cells};
  pass.pass_up(points.odds, scratch.leans);
  pass.pass_down(points.weights, scratch.gains + grove->first_gain);
}

template <class Key>
void find_gains(const Model& model, const RowTables& tables, const Grove* grove,
                const RowScratch<Key>& scratch, Points points) {
  (has_categories(model)
       ? find_leans<true, Key>
       : find_leans<false, Key>)(model, tables, grove, scratch.keys, scratch.turns, scratch.leans);
  const int64_t n_slots = grove[1].first_slot - grove->first_slot;
  double* gains = scratch.gains + grove->first_gain;
  memset(gains, 0, n_slots * sizeof(double));
  for (int done = 0, runs = (points.count - 1) / kChainPoints + 1; runs; --runs) {
    const int count = (points.count - done) / runs;
    integrate(tables, grove, scratch, {nullptr, points.odds + done, points.weights + done, count});
    done += count;
  }
  const double* passed_shares = tables.passed_shares + grove->first_slot;
  for (int64_t slot = 0; slot < n_slots; ++slot)
    gains[slot] *= scratch.leans[slot] * passed_shares[slot];
}

FF_NOINLINE void add_gains(const Split* at, const Split* stop, const double* gains,
                           double* values) {
  FF_UNROLL_BY(2)
  for (; at != stop; ++at) values[at->player] += gains[at->gain];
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
    const int64_t width = model.leaf_width;
    for (int64_t row = block.first_row; row < block.first_row + block.n_rows; ++row) {
      RowTests<Key>::read(block, row, scratch.keys);
      double* values = static_cast<double*>(block.out) +
                       (row * model.n_outputs + block.part) * tables.players.count;
      for (int64_t tree = block.first_tree; tree < block.stop_tree; ++tree) {
        if (width == 1 && model.tree_outputs[tree] != block.part) continue;
        const Member& member = tables.members[width == 1 ? tree : tree * width + block.part];
        if (member.first_split == member.stop_split) continue;
        // A tree that takes several passes has a grove to itself.
        for_each_pass(tables.rules, tree, [&](Points points) {
          if (member.earlier_tree < block.first_tree)
            find_gains(model, tables, tables.groves + member.grove, scratch, points);
          add_gains(tables.splits + member.first_split, tables.splits + member.stop_split,
                    scratch.gains, values);
        });
      }
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_row, RowTables, ShapRow)
