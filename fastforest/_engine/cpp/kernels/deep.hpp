// The tables of the deep kernels; deep.cpp has the method.
#pragma once

#include "conditions.hpp"
#include "swept_trees.hpp"

namespace fastforest {
namespace {

struct DeepTables {
  ConditionTables conditions;
  SweptSplits tops;            // whose leaves are the exits
  const int64_t* exit_starts;  // per tree
  const uint32_t* exit_nodes;
  ptrdiff_t usual_depth;  // below the exits
};

}  // namespace
}  // namespace fastforest
