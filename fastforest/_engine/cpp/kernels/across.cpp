// Across trees: a row at a time, with a tree in each byte lane.
//
// The row's ranks become planes: bytes that each hold a window of one column's rank. Every lane
// starts at leaf 0 and meets its tree's splits from left to right. Step j is the split that has
// leaves lo:j on its left:
//
//     leaf = j   where   leaf >= lo  and  (plane > threshold  or  the category goes right)
//
// A missing value is 0 in a plane. If the rows have one, a split that sends it right takes 1 from
// both sides, which wraps it round to 255.
//
// Each plane makes every step dearer, so a window that few splits read gets none. Those splits are
// tested one by one, and join the categorical ones in the row's bits.
//
// Large trees have steps only for their tops, whose exits lead to twigs of up to 16 leaves.
//
// Needs from the instruction set: Bytes, Flags, a table of planes, the operations on them, and
// kVectorsForPlanes, the registers that such tables may take.
#include "across_rows.hpp"
#include "across_twigs.hpp"
#include "shared/collect.hpp"
#include "shared/keys.hpp"

#if FF_HAS_BYTE_SHUFFLE
namespace fastforest {
namespace {

// Rows that share one reading of a group's steps and leaf values.
constexpr int kAcrossRows = 32;
// Trees whose leaves are found before any is added. Many rows take one group, whose values then
// stay in the level-1 cache.
constexpr int kAcrossTrees = 5 * kAcrossLanes;
// The rows' leaves in one tree are read together, so they must not share a bank of the cache.
constexpr int kLeafStep = kAcrossTrees + 8;

template <class Key>
struct AcrossScratch {
  Key* keys;
  uint8_t *planes, *leaves;
  uint64_t* bits;

  FF_INLINE AcrossScratch(Arena& arena, const Block& block) {
    const AcrossTables& tables = tables_of<AcrossTables>(block);
    const size_t rows = smaller(block.n_rows, kAcrossRows);
    keys = arena.take<Key>(rows * size_t(block.model->n_columns));
    planes = arena.take<uint8_t>(rows * kMostPlanes);
    leaves = arena.take<uint8_t>(rows * kLeafStep);
    bits = arena.take<uint64_t>(needs_bits(*block.model, tables) ? rows * tables.n_bit_words : 0);
  }
};

struct PreparedRows {
  int first, count;
  bool wraps;
  const uint8_t* planes;
  const uint64_t* bits;
  uint8_t* leaves;
};

// Loading a leaf's number spares the two registers that counting would take.
constexpr struct LeafNumbers {
  uint32_t words[256] = {};

  constexpr LeafNumbers() {
    for (uint32_t leaf = 0; leaf < 256; ++leaf) words[leaf] = (leaf ^ kPlaneBias) * 0x01010101;
  }
} kLeafNumbers;

// One vector of a row's bits, with the next step's at the top of each byte.
template <bool HasBits>
struct StepBits {
  const uint8_t* bytes;
  Bytes held = {};

  FF_INLINE void start(const uint64_t* bits, size_t index, size_t lane) {
    if (!HasBits) return;
    bytes = reinterpret_cast<const uint8_t*>(bits) + lane;
    if (index % 8) load(index & ~size_t(7));
    for (size_t i = index % 8; i; --i) held = sum_of(held, held);
  }

  // Before each step whose index is a multiple of eight.
  FF_INLINE void load(size_t index) { held = load_bytes(bytes + 8 * index); }

  FF_INLINE Flags join(Flags right) {
    if (HasBits) right = or_top_bits(right, held), held = sum_of(held, held);
    return right;
  }
};

// One vector of a step, from `lane` on.
template <bool Wraps>
struct Step {
  Bytes number, plane, lo, wrap, threshold;

  FF_INLINE Step(const AcrossTables& tables, size_t index, size_t leaf, size_t lane)
      : number(repeat_4_bytes(kLeafNumbers.words[leaf])) {
    const AcrossStep& step = tables.steps[index];
    const Bytes marked = load_bytes(step.plane + lane);
    plane = marked & plus(Bytes{}, 127), lo = load_bytes(step.lo + lane);
    wrap = Wraps ? ones_where_greater(Bytes{}, marked) : Bytes{};
    threshold = sum_of(load_bytes(step.threshold + lane), wrap);
  }

  template <class Planes, class Bits>
  FF_INLINE Bytes take(Bytes leaf, const Planes& planes, Bits& bits) const {
    const Flags right = bits.join(greater(sum_of(planes.lookup(plane), wrap), threshold));
    return move_where_at_least(right, leaf, lo, number);
  }
};

// One row's sum, a group behind the trees that are being crossed. Each add must wait for the one
// before it, and that wait is free between the steps.
template <class Sum>
struct TrailingSum {
  static constexpr size_t kTreesPerStep = 2;
  Sum sum;
  const Sum* values;  // of the next tree if all have one `size`, which spares a load; else of all
  ptrdiff_t size;
  const int64_t *starts, *stop;
  const uint8_t* leaves;

  FF_INLINE size_t n_steps() const { return size_t(stop - starts) / kTreesPerStep; }

  template <size_t Count>
  FF_INLINE void add() {
    if (size) {
      FF_UNROLL
      for (size_t i = 0; i < Count; ++i, values = opaque(values + size))
        sum = opaque_real(sum + values[opaque(size_t(leaves[i]))]);
    } else {
      FF_UNROLL
      for (size_t i = 0; i < Count; ++i)
        sum = opaque_real(sum + values[opaque(starts[i] + leaves[i])]);
    }
    starts += Count, leaves += Count;
  }

  FF_INLINE void step() { add<kTreesPerStep>(); }

  FF_INLINE void catch_up() {
    while (starts < stop) add<1>();
  }
};

struct NoSum {
  FF_INLINE size_t n_steps() const { return 0; }
  FF_INLINE void step() {}
};

// Takes `Rows` rows, from `row` on, through `Parts` vectors of a group's trees, from `first_lane`
// on.
template <int Rows, int Parts, bool HasBits, bool Wraps, class Planes, class Trailing>
FF_INLINE void take_steps(const AcrossTables& tables, int group, int first_lane,
                          const Planes* planes, const uint64_t* bits, uint8_t* leaves,
                          Trailing& trailing) {
  const size_t first = tables.step_starts[group], stop = tables.step_starts[group + 1];
  Bytes leaf[Rows][Parts];
  StepBits<HasBits> step_bits[Rows * Parts];
  FF_UNROLL
  for (int k = 0; k < Rows * Parts; ++k) {
    leaf[k / Parts][k % Parts] = plus(Bytes{}, -kPlaneBias);
    step_bits[k].start(bits + k / Parts * tables.n_bit_words, first,
                       first_lane + k % Parts * kVectorBytes);
  }
  const auto take = [&](size_t index) {
    if (HasBits && index % 8 == 0) {
      FF_UNROLL
      for (auto& own : step_bits) own.load(index);
    }
    FF_UNROLL
    for (int part = 0; part < Parts; ++part) {
      const Step<Wraps> step(tables, index, index - first + 1, first_lane + part * kVectorBytes);
      FF_UNROLL
      for (int i = 0; i < Rows; ++i)
        leaf[i][part] = step.take(leaf[i][part], planes[i], step_bits[i * Parts + part]);
    }
  };
  size_t index = first;
  FF_UNROLL_BY(1)
  for (const size_t end = smaller(stop, first + trailing.n_steps()); index < end; ++index)
    trailing.step(), take(index);
  FF_UNROLL_BY(2)
  for (; index < stop; ++index) take(index);
  FF_UNROLL
  for (int i = 0; i < Rows; ++i) {
    FF_UNROLL
    for (int part = 0; part < Parts; ++part)
      write_as(leaves + i * kLeafStep + first_lane + part * kVectorBytes,
               plus(leaf[i][part], -kPlaneBias));
  }
}

template <int Rows, int Parts, class Planes, bool HasBits, bool Wraps>
FF_NOINLINE FF_FLATTEN void cross_group(const AcrossTables& tables, int group, int first_lane,
                                        const PreparedRows& rows, int row, uint8_t* leaves) {
  Planes planes[Rows];
  FF_UNROLL
  for (int i = 0; i < Rows; ++i) planes[i].load(rows.planes + (row + i) * kMostPlanes);
  NoSum none;
  take_steps<Rows, Parts, HasBits, Wraps>(tables, group, first_lane, planes,
                                          rows.bits + (HasBits ? row * tables.n_bit_words : 0),
                                          leaves + row * kLeafStep, none);
}

FF_INLINE bool has_one_sum(const Block& block) {
  return block.model->n_outputs == 1 && adds_constants(*block.model) && !block.leaves &&
         !block.std_step;
}

// Takes one row through all the block's trees, whose leaves go to a single sum.
template <class Sum, class Planes, bool HasBits, bool Wraps>
FF_NOINLINE FF_FLATTEN void cross_and_add(const Block& block, const PreparedRows& rows) {
  constexpr int kParts = kAcrossLanes / kVectorBytes;
  const AcrossTables& tables = tables_of<AcrossTables>(block);
  const Model& model = *block.model;
  Planes planes;
  planes.load(rows.planes);
  Sum* sum = static_cast<Sum*>(block.sums) + rows.first;
  const int64_t* starts = model.leaf_starts + block.first_tree;
  const ptrdiff_t size = model.leaves_per_tree;
  const Sum* values = static_cast<const Sum*>(model.leaf_values) + block.first_tree * size;
  TrailingSum<Sum> trailing = {*sum, values, size, starts, starts, {}};
  for (size_t first = block.first_tree, stop = block.stop_tree; first < stop;) {
    const size_t group = first / kAcrossLanes, lane = first % kAcrossLanes;
    const size_t n_lanes = smaller<size_t>(stop - (first - lane), kAcrossLanes);
    uint8_t* leaves = rows.leaves + group % 2 * kAcrossLanes;
    if (n_lanes <= kAcrossLanes / 2)
      take_steps<1, kParts / 2, HasBits, Wraps>(tables, group, 0, &planes, rows.bits, leaves,
                                                trailing);
    else
      take_steps<1, kParts, HasBits, Wraps>(tables, group, 0, &planes, rows.bits, leaves, trailing);
    trailing.catch_up();
    if (tables.n_twigs)
      cross_twigs<Planes, HasBits>(tables, group, n_lanes, rows.planes, rows.bits, leaves);
    first += n_lanes - lane;
    trailing.leaves = leaves + lane, trailing.stop = model.leaf_starts + first;
  }
  trailing.catch_up();
  *sum = trailing.sum;
}

// Takes one row through `Groups` whole groups, where a group is one vector. Alone, each of its
// steps would wait for the one before.
template <int Groups, class Planes, bool HasBits, bool Wraps>
FF_NOINLINE void cross_groups(const AcrossTables& tables, int group, const PreparedRows& rows,
                              int row, uint8_t* leaves) {
  Planes planes;
  planes.load(rows.planes + row * kMostPlanes);
  const uint64_t* bits = rows.bits + (HasBits ? row * tables.n_bit_words : 0);
  const int64_t* starts = tables.step_starts + group;
  Bytes leaf[Groups];
  StepBits<HasBits> step_bits[Groups];
  size_t n_shared = starts[1] - starts[0];
  FF_UNROLL
  for (int k = 0; k < Groups; ++k) {
    leaf[k] = plus(Bytes{}, -kPlaneBias);
    step_bits[k].start(bits, starts[k], 0);
    n_shared = smaller<size_t>(n_shared, starts[k + 1] - starts[k]);
  }
  const auto step = [&](int k, size_t n_before) {
    const size_t index = starts[k] + n_before;
    if (HasBits && index % 8 == 0) step_bits[k].load(index);
    leaf[k] = Step<Wraps>(tables, index, n_before + 1, 0).take(leaf[k], planes, step_bits[k]);
  };
  for (size_t i = 0; i < n_shared; ++i) {
    FF_UNROLL
    for (int k = 0; k < Groups; ++k) step(k, i);
  }
  FF_UNROLL
  for (int k = 0; k < Groups; ++k) {
    for (size_t i = n_shared, stop = starts[k + 1] - starts[k]; i < stop; ++i) step(k, i);
    write_as(leaves + row * kLeafStep + k * kAcrossLanes, plus(leaf[k], -kPlaneBias));
  }
}

template <class Planes, bool HasBits, bool Wraps>
FF_NOINLINE void cross_trees(const Block& block, const PreparedRows& rows) {
  // Several rows share the reading of a step, if the registers can hold their planes.
  constexpr int kRows = 2 * sizeof(Planes) > kVectorsForPlanes * kVectorBytes   ? 1
                        : 4 * sizeof(Planes) > kVectorsForPlanes * kVectorBytes ? 2
                                                                                : 4;
  constexpr int kParts = kAcrossLanes / kVectorBytes;
  const AcrossTables& tables = tables_of<AcrossTables>(block);
  // Where a group is one vector, its steps wait for each other too, and `cross_groups` is faster.
  if constexpr (kParts > 1) {
    if (rows.count == 1 && has_one_sum(block))
      return (block.model->float32_sums
                  ? cross_and_add<float, Planes, HasBits, Wraps>
                  : cross_and_add<double, Planes, HasBits, Wraps>)(block, rows);
  }
  const int trees_at_once = rows.count > 8 ? kAcrossLanes : kAcrossTrees;
  for (int first = block.first_tree; first < block.stop_tree;) {
    const int first_group = first / kAcrossLanes;
    const int stop = smaller(block.stop_tree, first_group * kAcrossLanes + trees_at_once);
    for (int group = first_group; group * kAcrossLanes < stop; ++group) {
      uint8_t* leaves = rows.leaves + (group - first_group) * kAcrossLanes;
      const int n_lanes = smaller(stop - group * kAcrossLanes, kAcrossLanes);
      if constexpr (kParts == 1 && sizeof(Planes) <= 2 * kVectorBytes) {
        const int n_left = (stop - 1) / kAcrossLanes + 1 - group;
        if (rows.count < kRows && n_left > 1) {
          const bool is_pair = n_left == 2 || n_left == 4;
          for (int row = 0; row < rows.count; ++row)
            (is_pair ? cross_groups<2, Planes, HasBits, Wraps>
                     : cross_groups<3, Planes, HasBits, Wraps>)(tables, group, rows, row, leaves);
          group += is_pair ? 1 : 2;
          continue;
        }
      }
      int row = 0;
      for (; kRows > 1 && row + kRows <= rows.count; row += kRows) {
        for (int lane = 0; lane < n_lanes; lane += kVectorBytes)
          cross_group<kRows, 1, Planes, HasBits, Wraps>(tables, group, lane, rows, row, leaves);
      }
      for (; row < rows.count; ++row) {
        if (kParts > 1 && n_lanes <= kAcrossLanes / 2)
          cross_group<1, (kParts + 1) / 2, Planes, HasBits, Wraps>(tables, group, 0, rows, row,
                                                                   leaves);
        else
          cross_group<1, kParts, Planes, HasBits, Wraps>(tables, group, 0, rows, row, leaves);
      }
    }
    for (int at = first_group * kAcrossLanes; tables.n_twigs && at < stop; at += kAcrossLanes) {
      for (int row = 0; row < rows.count; ++row)
        cross_twigs<Planes, HasBits>(
            tables, at / kAcrossLanes, smaller(stop - at, kAcrossLanes),
            rows.planes + row * kMostPlanes, rows.bits + (HasBits ? row * tables.n_bit_words : 0),
            rows.leaves + row * kLeafStep + (at - first_group * kAcrossLanes));
    }
    collect<uint8_t>(block, {first, stop - first, rows.first, rows.count,
                             rows.leaves + first % kAcrossLanes, 1, kLeafStep});
    first = stop;
  }
}

// Picks the smallest table, in chunks of 16 planes, that holds the model's planes.
template <template <int> class Planes, int Chunks = 1>
FF_INLINE void cross_with_table(const Block& block, const PreparedRows& rows) {
  const AcrossTables& tables = tables_of<AcrossTables>(block);
  if constexpr (16 * Chunks < kMostPlanes) {
    if (tables.n_planes > 16 * Chunks)
      return cross_with_table<Planes, Chunks + (Chunks < 4 ? 1 : 2)>(block, rows);
  }
  using Table = Planes<Chunks>;
  if (needs_bits(*block.model, tables))
    (rows.wraps ? cross_trees<Table, true, true> : cross_trees<Table, true, false>)(block, rows);
  else
    (rows.wraps ? cross_trees<Table, false, true> : cross_trees<Table, false, false>)(block, rows);
}

template <class Key, template <int> class Planes>
void across(const Block& block) {
  const Model& model = *block.model;
  const AcrossTables& tables = tables_of<AcrossTables>(block);
  Arena arena{block.scratch};
  const AcrossScratch<Key> scratch(arena, block);
  for (int first = 0; first < block.n_rows; first += kAcrossRows) {
    const int count = smaller(kAcrossRows, block.n_rows - first);
    const ptrdiff_t width = model.n_columns;
    load_keys<Key>(model, *block.table,
                   {block.first_row + first, count, 0, model.n_columns, scratch.keys, width, 1});
    bool has_missing = false;
    for (int row = 0; row < count; ++row) {
      const Key* keys = scratch.keys + row * width;
      has_missing |= fill_planes(tables, keys, scratch.planes + row * kMostPlanes);
      if (needs_bits(model, tables))
        fill_bits(model, tables, keys, scratch.bits + row * tables.n_bit_words);
    }
    cross_with_table<Planes>(
        block, {first, count, has_missing, scratch.planes, scratch.bits, scratch.leaves});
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
