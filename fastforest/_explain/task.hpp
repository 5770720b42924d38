// The plain structs that Cython hands to the SHAP kernel. task.pxd mirrors this file.
#pragma once

#include "kernels/abi.hpp"

namespace fastforest {

// The kernel takes one of these numbers of rows at once, or a single row.
constexpr int kMostShapRows = 32;
constexpr int kFewShapRows = 8;
// Quadrature rules are padded to a multiple of this many points, so vector loops need no tail.
constexpr int kPointPadding = 8;

// What the kernel needs beyond the Model. tables.py derives it.
struct ShapTables {
  const double* left_shares;    // per split: the part of its training weight that went left
  const uint8_t* is_blank;      // [split][leaf value]: whether it is 0 in all the leaves below
  const int32_t* column_slots;  // per column: its feature's place among the used features
  const int32_t* rule_starts;   // per tree: where its quadrature rule is in `points` and `weights`
  const int32_t* rule_sizes;
  const double* points;
  const double* weights;
  int32_t n_slots, most_points, most_depth;
};

// What one thread does at a time: one output of a block's rows and trees.
struct ShapTask {
  Block block;
  const ShapTables* tables;
  int32_t output;
  double* values;  // [row of the table][output][slot], which the kernel adds to
};

// One instruction set's entry points.
struct ShapKernel {
  // Enough for any block of up to `n_rows`.
  size_t (*scratch_bytes)(const Model*, const ShapTables*, int32_t n_rows);
  bool (*has_refused_value)(const Block*);
  void (*run)(const ShapTask*);
};

// The caller has checked that the CPU has the instruction set.
const ShapKernel* find_shap_kernel(const char* isa);

}  // namespace fastforest
