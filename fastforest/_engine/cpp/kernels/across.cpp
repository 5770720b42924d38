// Across trees: a row at a time, with a tree in each byte lane.
//
// The row's ranks become planes: bytes that each hold a window of one column's rank. Every lane
// starts at leaf 0 and meets its tree's splits from left to right. Step j is the split that has
// leaves lo:j on its left:
//
//     leaf = j   where   leaf >= lo  and  (plane > threshold  or  the category goes right)
//
// A missing value is 0 in a plane. A split that sends it right takes 1 from both sides, which wraps
// it round to 255.
//
// Needs from the instruction set: Bytes, Flags, a table of planes, the operations on them, and
// kVectorsForPlanes, the registers that such tables may take.
#include "shared/collect.hpp"
#include "shared/keys.hpp"
#include "shared/ranks.hpp"

#if FF_HAS_BYTE_SHUFFLE
namespace fastforest {
namespace {

// The top bit of a plane's index says that a missing value goes right. The rest is stored less
// kPlaneBias.
struct AcrossStep {
  uint8_t plane[kAcrossLanes], threshold[kAcrossLanes], lo[kAcrossLanes];
};

struct AcrossPlane {
  int32_t column, first_rank;
};

struct AcrossTables {
  RankTables ranks;
  const AcrossStep* steps;
  const int64_t* step_starts;  // per group of kAcrossLanes trees
  const AcrossPlane* planes;
  // [code of a categorical column][step / 8][lane], whose bit 7 - step % 8 says that it goes right.
  const uint64_t* code_lanes;
  ptrdiff_t n_planes, n_steps;  // the steps are padded to a multiple of 8
};

// Rows that share one reading of a group's steps and leaf values.
constexpr int kAcrossRows = 32;
constexpr int kRankStep = 64;
// Up to this many rows are ranked one by one.
constexpr int kFewRows = 4;
// Trees whose leaves are found before any is added.
constexpr int kAcrossTrees = 5 * kAcrossLanes;

template <class Key>
struct AcrossScratch {
  Key* keys;
  uint8_t *low_ranks, *high_ranks, *planes, *leaves;
  uint64_t* category_lanes;

  AcrossScratch(Arena& arena, const Block& block) {
    const Model& model = *block.model;
    const size_t rows = smaller(block.n_rows, kAcrossRows);
    keys = arena.take<Key>(rows * size_t(model.n_columns));
    const size_t n_ranks = rows > kFewRows ? kRankStep * model.first_categorical : 0;
    low_ranks = arena.take<uint8_t>(n_ranks), high_ranks = arena.take<uint8_t>(n_ranks);
    planes = arena.take<uint8_t>(rows * kMostPlanes);
    leaves = arena.take<uint8_t>(rows * kAcrossTrees);
    category_lanes = arena.take<uint64_t>(
        has_categories(model) ? rows * tables_of<AcrossTables>(block).n_steps : 0);
  }
};

FF_INLINE uint8_t plane_value(const AcrossPlane& plane, int rank) {
  const int in_window = smaller(larger(rank - plane.first_rank, 1), 255);
  return uint8_t((in_window & -(rank != 0)) - kPlaneBias);
}

template <class Key>
void fill_category_lanes(const Model& model, const AcrossTables& tables, const Key* codes,
                         int code_step, uint64_t* __restrict lanes) {
  const int64_t n_steps = tables.n_steps;
  const int last = model.n_columns - model.first_categorical - 1;
  const auto lanes_of = [&](int k) {
    const Key code = codes[(model.first_categorical + k) * code_step];
    return tables.code_lanes + (model.category_starts[k] + 2 * k + code) * n_steps;
  };
  // Three columns at a time, since stores are the limit.
  for (int k = 0; k <= last; k += 3) {
    const uint64_t *a = lanes_of(k), *b = lanes_of(smaller(k + 1, last)),
                   *c = lanes_of(smaller(k + 2, last));
    for (int64_t step = 0; step < n_steps; ++step)
      lanes[step] = a[step] | b[step] | c[step] | (k ? lanes[step] : 0);
  }
}

template <class Key>
FF_NOINLINE void prepare_row(const Block& block, int row, int slot,
                             const AcrossScratch<Key>& scratch) {
  const Model& model = *block.model;
  const AcrossTables tables = tables_of<AcrossTables>(block);
  load_keys<Key>(model, *block.table,
                 {block.first_row + row, 1, 0, model.n_columns, scratch.keys, 0, 1});
  uint32_t ranks[kMostPlanes];
  rank_row(tables.ranks, model.first_categorical, scratch.keys, ranks);
  uint8_t* planes = scratch.planes + slot * kMostPlanes;
  for (int i = 0; i < tables.n_planes; ++i)
    write_scalar(planes + i, plane_value(tables.planes[i], ranks[tables.planes[i].column]));
  fill_category_lanes(model, tables, scratch.keys, 1,
                      scratch.category_lanes + slot * tables.n_steps);
}

// The same for several rows, which can be searched for side by side.
template <class Key>
FF_NOINLINE void prepare_rows(const Block& block, int first, int n_rows,
                              const AcrossScratch<Key> scratch) {
  const Model& model = *block.model;
  const AcrossTables tables = tables_of<AcrossTables>(block);
  const int n_numeric = model.first_categorical;
  rank_rows(block, tables.ranks,
            {block.first_row + first, n_rows, 0, n_numeric, scratch.low_ranks, scratch.high_ranks,
             kRankStep});
  if (has_categories(model))
    load_keys<Key>(model, *block.table,
                   {block.first_row + first, n_rows, n_numeric, model.n_columns - n_numeric,
                    scratch.keys + n_numeric * n_rows, 1, n_rows});
  for (int i = 0; i < tables.n_planes; ++i) {
    const AcrossPlane plane = tables.planes[i];
    const uint8_t* low = scratch.low_ranks + plane.column * kRankStep;
    const uint8_t* high = scratch.high_ranks + plane.column * kRankStep;
    const int high_unit = tables.ranks.levels[plane.column] > 8 ? 256 : 0;
    uint8_t values[kAcrossRows];
    FF_UNROLL_BY(1)
    for (int row = 0; row < kAcrossRows; ++row)
      values[row] = plane_value(plane, uint16_t(low[row] + high_unit * high[row]));
    FF_UNROLL_BY(4)
    for (int row = 0; row < n_rows; ++row) scratch.planes[row * kMostPlanes + i] = values[row];
  }
  for (int row = 0; row < n_rows; ++row)
    fill_category_lanes(model, tables, scratch.keys + row, n_rows,
                        scratch.category_lanes + row * tables.n_steps);
}

struct PreparedRows {
  int first, count;
  const uint8_t* planes;
  const uint64_t* category_lanes;
  uint8_t* leaves;
};

// Takes `Rows` rows, from `row` on, through `Parts` vectors of a group's trees, from `first_lane`
// on.
template <int Rows, int Parts, class Planes, bool Categorical>
FF_INLINE void cross_group(const AcrossTables& tables, int group, int first_lane,
                           const PreparedRows& rows, int row, uint8_t* leaves) {
  Planes planes[Rows];
  Bytes leaf[Rows][Parts], number = plus(Bytes{}, -kPlaneBias);
  FF_UNROLL
  for (int i = 0; i < Rows; ++i) {
    planes[i].load(rows.planes + (row + i) * kMostPlanes);
    FF_UNROLL
    for (Bytes& at : leaf[i]) at = number;
  }
  const AcrossStep* step = tables.steps + tables.step_starts[group];
  const uint64_t* category_lanes = rows.category_lanes + (Categorical ? row * tables.n_steps : 0);
  size_t n_steps_before = tables.step_starts[group];
  FF_UNROLL_BY(2)
  for (const AcrossStep* stop = tables.steps + tables.step_starts[group + 1]; step < stop; ++step) {
    number = plus(number, 1);
    FF_UNROLL
    for (int part = 0; part < Parts; ++part) {
      const int lane = first_lane + part * kVectorBytes;
      const Bytes marked = load_bytes(step->plane + lane), plane = Planes::index_in(marked);
      const Flags missing_goes_right = is_negative(marked);
      const Bytes threshold = load_bytes(step->threshold + lane);
      const Bytes lo = load_bytes(step->lo + lane);
      FF_UNROLL
      for (int i = 0; i < Rows; ++i) {
        Flags right =
            greater(less_one_where(missing_goes_right, planes[i].lookup(plane)), threshold);
        if (Categorical) {
          const uint64_t* eight =
              category_lanes + i * tables.n_steps + (n_steps_before & ~size_t(7));
          right = or_bit(right, load_bytes(reinterpret_cast<const uint8_t*>(eight) + lane),
                         n_steps_before % 8);
        }
        leaf[i][part] = move_where_at_least(right, leaf[i][part], lo, number);
      }
    }
    ++n_steps_before;
  }
  FF_UNROLL
  for (int i = 0; i < Rows; ++i) {
    FF_UNROLL
    for (int part = 0; part < Parts; ++part)
      write_as(leaves + (row + i) * kAcrossTrees + first_lane + part * kVectorBytes,
               plus(leaf[i][part], -kPlaneBias));
  }
}

template <class Planes, bool Categorical>
FF_NOINLINE void cross_trees(const Block& block, const PreparedRows rows) {
  // Several rows share the reading and decoding of a step, if the registers can hold their planes.
  constexpr int kRows = 2 * sizeof(Planes) > kVectorsForPlanes * kVectorBytes   ? 1
                        : 4 * sizeof(Planes) > kVectorsForPlanes * kVectorBytes ? 2
                                                                                : 4;
  constexpr int kParts = kAcrossLanes / kVectorBytes;
  const AcrossTables tables = tables_of<AcrossTables>(block);
  for (int first = block.first_tree; first < block.stop_tree;) {
    const int first_group = first / kAcrossLanes;
    const int stop = smaller(block.stop_tree, first_group * kAcrossLanes + kAcrossTrees);
    for (int group = first_group; group * kAcrossLanes < stop; ++group) {
      uint8_t* leaves = rows.leaves + (group - first_group) * kAcrossLanes;
      const int n_lanes = smaller(stop - group * kAcrossLanes, kAcrossLanes);
      int row = 0;
      for (; kRows > 1 && row + kRows <= rows.count; row += kRows) {
        for (int lane = 0; lane < n_lanes; lane += kVectorBytes)
          cross_group<kRows, 1, Planes, Categorical>(tables, group, lane, rows, row, leaves);
      }
      for (; row < rows.count; ++row) {
        if (kParts > 1 && n_lanes <= kAcrossLanes / 2)
          cross_group<1, (kParts + 1) / 2, Planes, Categorical>(tables, group, 0, rows, row,
                                                                leaves);
        else
          cross_group<1, kParts, Planes, Categorical>(tables, group, 0, rows, row, leaves);
      }
    }
    collect<uint8_t>(block, {first, stop - first, rows.first, rows.count,
                             rows.leaves + first % kAcrossLanes, 1, kAcrossTrees});
    first = stop;
  }
}

// Picks the smallest table, in chunks of 16 planes, that holds the model's planes.
template <template <int> class Planes, int Chunks = 1>
void cross_with_table(const Block& block, const PreparedRows& rows) {
  if constexpr (16 * Chunks < kMostPlanes) {
    if (tables_of<AcrossTables>(block).n_planes > 16 * Chunks)
      return cross_with_table<Planes, Chunks + 1>(block, rows);
  }
  has_categories(*block.model) ? cross_trees<Planes<Chunks>, true>(block, rows)
                               : cross_trees<Planes<Chunks>, false>(block, rows);
}

template <class Key, template <int> class Planes>
void across(const Block& block) {
  Arena arena{block.scratch};
  const AcrossScratch<Key> scratch(arena, block);
  memset(scratch.planes, 0, smaller(block.n_rows, kAcrossRows) * kMostPlanes);
  for (int first = 0; first < block.n_rows; first += kAcrossRows) {
    const int count = smaller(kAcrossRows, block.n_rows - first);
    if (count > kFewRows)
      prepare_rows(block, first, count, scratch);
    else
      for (int row = 0; row < count; ++row) prepare_row(block, first + row, row, scratch);
    cross_with_table<Planes>(
        block, {first, count, scratch.planes, scratch.category_lanes, scratch.leaves});
  }
}

template <class Key>
struct Across {
  static void scratch(Arena& arena, const Block& block) { AcrossScratch<Key>(arena, block); }

  static void run(const Block& block) {
#if FF_HAS_VBMI_TABLE
    if (block.may_use_vbmi && __builtin_cpu_supports("avx512vbmi"))
      return across<Key, VbmiTable>(block);
#endif
    across<Key, PlaneTable>(block);
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(across, AcrossTables, Across)
#else
FF_NO_KERNEL(across)
#endif
