// Across trees: one row at a time, with a tree in each byte lane.
//
// The row's ranks become planes: bytes that each hold a window of one column's rank. Every lane
// starts at leaf 0 and meets its tree's splits parents first:
//
//     leaf = mid   where   leaf == lo  and  (plane > threshold  or  the category goes right)
//
// Needs from the instruction set: Bytes, Flags, PlaneTable and the operations on them.
#pragma once

#include "collect.hpp"
#include "keys.hpp"
#include "ranks.hpp"

namespace fastforest {
namespace {

constexpr int kMostPlanes = 128;

template <class Key>
struct AcrossScratch {
  Key* keys;
  uint8_t *planes, *leaves;
  uint64_t* category_lanes;

  AcrossScratch(Arena& arena, const Model& model)
      : keys(arena.take<Key>(model.n_columns)),
        planes(arena.take<uint8_t>(kMostPlanes)),
        leaves(arena.take<uint8_t>(kAcrossLanes)),
        category_lanes(arena.take<uint64_t>(
            model.first_categorical < model.n_columns ? model.across.n_steps : 0)) {}
};

template <class Key>
void fill_planes(const AcrossTables tables, const Key* ranks, uint8_t* __restrict planes) {
  for (int i = 0; i < tables.n_planes; ++i) {
    const AcrossPlane plane = tables.planes[i];
    const int rank = int(ranks[plane.column]);
    const int in_window = smaller(larger(rank - plane.first_rank, 0), 255);
    planes[i] = uint8_t((in_window | (plane.when_missing & -(rank == 0))) - 128);
  }
}

template <class Key>
void fill_category_lanes(const Model& model, const Key* codes, uint64_t* __restrict lanes) {
  const int64_t n_steps = model.across.n_steps;
  for (int k = 0; k < model.n_columns - model.first_categorical; ++k) {
    const int64_t code = model.category_starts[k] + 2 * k + codes[model.first_categorical + k];
    const uint64_t* of_code = model.across.code_lanes + code * n_steps;
    for (int64_t step = 0; step < n_steps; ++step)
      lanes[step] = of_code[step] | (k ? lanes[step] : 0);
  }
}

template <int Chunks, bool Categorical>
FF_NOINLINE void cross_trees(const Block& block, int row, const uint8_t* plane_bytes,
                             const uint64_t* category_lanes, uint8_t* leaves) {
  constexpr int kParts = kAcrossLanes / kVectorBytes;
  const AcrossTables tables = block.model->across;
  for (int group = block.first_tree / kAcrossLanes; group * kAcrossLanes < block.stop_tree;
       ++group) {
    const PlaneTable<Chunks> planes(plane_bytes);
    Bytes leaf[kParts] = {};
    for (int64_t at = tables.step_starts[group]; at < tables.step_starts[group + 1]; ++at) {
      const AcrossStep& step = tables.steps[at];
      FF_UNROLL
      for (int part = 0; part < kParts; ++part) {
        const int lane = part * kVectorBytes;
        Flags right = greater(planes.lookup(load_bytes(step.plane + lane)),
                              load_bytes(step.threshold + lane));
        if (Categorical) right = or_bits(right, category_lanes[at] >> lane);
        leaf[part] = move_where_equal(right, leaf[part], load_bytes(step.lo + lane),
                                      load_bytes(step.mid + lane));
      }
    }
    FF_UNROLL
    for (int part = 0; part < kParts; ++part) write_as(leaves + part * kVectorBytes, leaf[part]);
    const int first = larger(block.first_tree, group * kAcrossLanes);
    const int stop = smaller(block.stop_tree, (group + 1) * kAcrossLanes);
    collect<uint8_t>(block, {first, stop - first, row, 1, leaves + first % kAcrossLanes, 1});
  }
}

// Picks the smallest table, in chunks of 16 planes, that holds the model's planes.
template <int Chunks, class Key>
void cross_with_table(const Block& block, int row, const AcrossScratch<Key>& scratch) {
  const Model& model = *block.model;
  if constexpr (16 * Chunks < kMostPlanes) {
    if (model.across.n_planes > 16 * Chunks)
      return cross_with_table<Chunks + 1>(block, row, scratch);
  }
  if (model.first_categorical < model.n_columns)
    cross_trees<Chunks, true>(block, row, scratch.planes, scratch.category_lanes, scratch.leaves);
  else
    cross_trees<Chunks, false>(block, row, scratch.planes, nullptr, scratch.leaves);
}

template <class Key>
void across(const Block& block) {
  const Model& model = *block.model;
  Arena arena{block.scratch};
  const AcrossScratch<Key> scratch(arena, model);
  memset(scratch.planes, 0, kMostPlanes);
  for (int row = 0; row < block.n_rows; ++row) {
    load_keys<Key>(model, *block.table,
                   {block.first_row + row, 1, 0, model.n_columns, scratch.keys, 0, 1});
    rank_row(model, scratch.keys);
    fill_planes(model.across, scratch.keys, scratch.planes);
    fill_category_lanes(model, scratch.keys, scratch.category_lanes);
    cross_with_table<1>(block, row, scratch);
  }
}

}  // namespace
}  // namespace fastforest
