// The plain structs that Cython hands to the kernels. driver/abi.pxd mirrors this file.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace fastforest {

enum Combine : int32_t { kAdd, kMin, kMax };
enum Rounding : int32_t { kNoRounding, kTrunc, kFloor };

// Sums are padded to a multiple of this many rows, so that vector loops need no tail.
constexpr int kRowPadding = 16;

// A Forest; see _model/forest.py.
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
  const void* lookups;      // null without derived columns; see shared/lookups.hpp
  int64_t leaves_per_tree;  // 0 unless all have the same number
  double zero_band, missing_value;
  int32_t n_columns, first_zero_missing, first_categorical, column_bits;
  int32_t leaf_width, n_outputs;
  Combine combine;
  Rounding category_rounding;
  bool outputs_take_turns;  // tree t adds to output t % n_outputs
  bool wide_keys, float32_inputs, float32_sums, refuse_nan, refuse_infinity;
};

// One column of the caller's data.
struct ColumnView {
  const char* data;
  ptrdiff_t stride;
  bool is_double;
};

// The caller's rows: separate views, or else a matrix whose column 0 is `first`.
struct Table {
  const ColumnView* views;
  ColumnView first;
  ptrdiff_t column_stride;
  int64_t width;
  const int32_t* positions;  // where each of the model's columns is found, then each lookup input
  // Null unless this is a SparseTable, whose values are `first`; see _model/sparse_table.py.
  const int64_t* bounds;
  const int32_t* features;
  bool adds_duplicates;
};

// What one thread does at a time: some rows through some trees.
struct Block {
  const Model* model;
  const Table* table;
  const void* tables;  // the kernel's own
  int64_t first_row;
  int32_t n_rows, first_tree, stop_tree;
  int32_t trees_per_pass;  // for the walk
  bool may_use_vbmi;
  // The kernel has taken these rows through an earlier run of trees, and its scratch is untouched.
  bool is_prepared;
  // Leaves are added to sums[first output][padded row][leaf value]...
  void* sums;
  int64_t padded_rows;
  // ...unless this is set: then their numbers go to leaves[row * row_step + tree * tree_step].
  uint32_t* leaves;
  int64_t leaf_row_step, leaf_tree_step;
  // If not 0, two more arrays like the sums follow, this many bytes apart; see totals.hpp.
  ptrdiff_t std_step;
  int32_t origin_tree;
  // For a kernel that writes an answer of its own: all of it, and which part of the rows' work to
  // do.
  void* out;
  int32_t part;
  char* scratch;  // 64-byte aligned
};

struct Kernel {
  const char* name;
  size_t tables_bytes;
  // Needs only the block's model, table, tables and number of rows.
  size_t (*scratch_bytes)(const Block*);
  void (*run)(const Block*);  // null if the instruction set is too poor for this kernel
};

struct Isa {
  const Kernel* const* kernels;  // up to a null
  // Leaves at the start of its scratch a Table of the block's rows with their derived columns.
  const Kernel* derive;
  bool (*has_refused_value)(const Block*);
  // Adds to the sums the leaves that earlier runs wrote, with a row step of 1.
  void (*add_found_leaves)(const Block*, const uint32_t* leaves, int64_t tree_step);
  // For the cost rule: nanoseconds to take 64 byte lanes a step, and more for each 16 planes.
  double lane_step_time, shuffle_time;
  // The time to add a leaf from registers, and how many values they hold.
  double lookup_time;
  int lookup_floats, lookup_doubles;
};

struct IsaEntry {
  const char* name;
  const Isa* isa;  // null if this build or this CPU lacks it
};

struct Constant {
  const char* name;
  int64_t value;
};

// Both lists end with a null name. The fastest instruction set comes first.
const IsaEntry* list_isas();
const Constant* list_constants();

}  // namespace fastforest
