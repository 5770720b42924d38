// The plain structs that Cython hands to the kernels. abi.pxd mirrors this file.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace fastforest {

enum Kernel : int32_t { kWalk, kSweep, kAcross };
enum Combine : int32_t { kAdd, kMin, kMax };
enum Rounding : int32_t { kNoRounding, kTrunc, kFloor };

constexpr int kSweepRows = 512;
constexpr int kAcrossLanes = 64;
// Sums are padded to a multiple of this many rows, so that vector loops need no tail.
constexpr int kRowPadding = 16;

// Each column's distinct thresholds, as a full binary search tree in breadth-first order.
// Its lowest entry is key 0, so that rank 0 means missing.
struct RankTables {
  const void* keys;
  const int64_t* starts;
  const int32_t* levels;
};

// The sweep's tables give the place of a mask as 8 times its index, which suits x86 addressing.
// A split's four places share two words, because loads are what limit the sweep.
struct SweepSplit {
  uint32_t lo_and_hi, mid_and_condition;
};
constexpr int kSweepMidBits = 14;

// A condition that joins two digit masks.
struct SweepThreshold {
  uint32_t high, low;
};

// The masks of a block are: an empty one, every numeric column's digits, then the conditions.
struct SweepTables {
  const SweepSplit* splits;           // tree by tree, parents first
  const SweepThreshold* split_tests;  // per split, in place of its condition; may be null
  const int64_t* digit_starts;        // per numeric column
  const int64_t* condition_starts;    // per column
  const SweepThreshold* thresholds;   // per numeric condition
  const int64_t* member_starts;       // per categorical condition
  const uint32_t* members;            // the buckets of the codes that go right, in fours
  // Of a deep forest only the tops are swept, and their leaves are exits to the walk.
  const int64_t* leaf_starts;
  const uint32_t* exit_nodes;  // null if whole trees are swept
  int64_t most_buckets, most_leaves;
};

// The top bit of a plane's index says that a missing value goes right. The rest is stored less 128,
// because AVX2 only compares signed bytes.
struct AcrossStep {
  uint8_t plane[kAcrossLanes], threshold[kAcrossLanes], lo[kAcrossLanes];
};

struct AcrossPlane {
  int32_t column, first_rank;
};

struct AcrossTables {
  const AcrossStep* steps;
  const int64_t* step_starts;  // per group of kAcrossLanes trees
  const AcrossPlane* planes;
  const uint64_t* code_lanes;  // [code of a categorical column][step]: the lanes that go right
  int64_t n_planes, n_steps;
};

// A Forest (see _forest/forest.py) with the tables derived from it.
struct Model {
  const void* nodes;
  const int64_t* node_starts;
  const int64_t* leaf_starts;
  const void* leaf_values;
  const int32_t* tree_outputs;
  const int64_t* category_starts;
  const double* category_values;
  const uint8_t* category_sets;
  const uint8_t* category_runs;    // whether a column's categories are consecutive integers
  const double* linear_constants;  // null without linear leaves
  const int64_t* linear_starts;
  const int32_t* linear_columns;
  const double* linear_coefficients;
  RankTables ranks;
  SweepTables sweep;
  AcrossTables across;
  double zero_band, missing_value;
  int32_t n_columns, first_zero_missing, first_categorical, column_bits;
  int32_t leaf_width, n_outputs;
  int32_t usual_depth;  // how far the walk goes before it first looks for lanes that are done
  Combine combine;
  Rounding category_rounding;
  bool outputs_take_turns;  // tree t adds to output t % n_outputs
  bool wide_keys, float32_inputs, float32_sums, refuse_nan, refuse_infinity;
};

// One column of the caller's data.
struct Strip {
  const char* data;
  ptrdiff_t stride;
  bool is_double;
};

// The caller's rows: separate strips, or else a matrix whose column 0 is `first`.
struct Table {
  const Strip* strips;
  Strip first;
  ptrdiff_t column_stride;
  int64_t width;
  const int32_t* positions;  // where each of the model's columns is found
};

// What one thread does at a time: some rows through some trees.
struct Block {
  const Model* model;
  const Table* table;
  int64_t first_row;
  int32_t n_rows, first_tree, stop_tree;
  int32_t trees_per_pass;  // for the walk
  // Leaves are added to sums[first output][padded row][leaf value]...
  void* sums;
  int64_t padded_rows;
  // ...unless this is set: then their numbers go to leaves[row * row_step + tree * tree_step].
  uint32_t* leaves;
  int64_t leaf_row_step, leaf_tree_step;
  // If not 0, two more arrays like the sums follow, this many bytes apart; see totals.hpp.
  ptrdiff_t spread_step;
  char* scratch;  // 64-byte aligned
};

// One instruction set's entry points.
struct Kernels {
  size_t (*scratch_bytes)(const Model*, Kernel, int32_t n_rows);
  bool (*has_refused_value)(const Block*);
  void (*run)(Kernel, const Block*);
  // Adds to the sums the leaves that earlier runs wrote, with a row step of 1.
  void (*add_found_leaves)(const Block*, const uint32_t* leaves, int64_t tree_step);
  bool has_across;
};

// Null when this build or this CPU lacks the instruction set. AVX-512 uses VBMI where it may and
// can.
const Kernels* find_kernels(const char* isa, bool may_use_vbmi = true);

}  // namespace fastforest
