// Sweeps the top levels of a tree as a complete tree: below a leaf, every row goes left.
//
// A split sends the rows that reach it and pass its test to the right, and those rows have a 1 in
// its level's bit of their exit. The shape is known, so the three lowest levels, which hold seven
// eighths of the splits, stay in registers.
#pragma once

#include "conditions.hpp"

namespace fastforest {
namespace {

struct TopTables {
  ConditionTables conditions;
  // For each tree: the upper levels, then the seven splits of each treelet, all breadth first.
  const DigitPair* tests;
  const int64_t* tree_places;  // among the trees that have tables
  ptrdiff_t depth;
};

// Writes each row's exit, numbered from the left.
template <int Size>
FF_NOINLINE void sweep_top(const TopTables& tables, int tree, Mask<Size>* masks, uint8_t* exits) {
  const int depth = int(tables.depth), n_treelets = 1 << (depth - 3);
  const DigitPair* test = tables.tests + tables.tree_places[tree] * ((1 << depth) - 1);
  Mask<Size> reach[2 << (kTopDepth - 3)], bits[8];
  FF_UNROLL
  for (Mask<Size>& bit : bits) bit.set(Mask<Size>::filled(0));
  reach[1].set(Mask<Size>::filled(~uint64_t(0)));
  const auto split = [&](const Mask<Size>& rows, const DigitPair& pair, Mask<Size>& bit) {
    const Mask<Size> right = rows & join_digits(masks, pair);
    (bit = bit | right).keep_whole();
    return right;
  };
  for (int node = 1, k = depth - 1; k >= 3; --k) {
    Mask<Size> bit = Mask<Size>::filled(0);
    for (const int stop = 2 * node; node < stop; ++node) {
      const Mask<Size> right = split(reach[node], *test++, bit);
      reach[2 * node].set(reach[node] ^ right), reach[2 * node + 1].set(right);
    }
    bits[k].set(bit);
  }
  Mask<Size> high = Mask<Size>::filled(0), middle = high, low = high;
  for (const Mask<Size>*rows = reach + n_treelets, *stop = rows + n_treelets; rows < stop;
       ++rows, test += 7) {
    const auto split_twice = [&](const Mask<Size>& half, int side) {
      const Mask<Size> right = split(half, test[1 + side], middle);
      split(half ^ right, test[3 + 2 * side], low), split(right, test[4 + 2 * side], low);
    };
    const Mask<Size> right = split(*rows, test[0], high);
    split_twice(right, 1), split_twice(*rows ^ right, 0);
  }
  bits[2].set(high), bits[1].set(middle), bits[0].set(low);
  bytes_from_masks(bits, exits);
}

}  // namespace
}  // namespace fastforest
