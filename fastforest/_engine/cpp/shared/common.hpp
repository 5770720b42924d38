// Small things that every kernel uses.
//
// The C++ is compiled once per instruction set. So that the linker cannot hand an AVX-512 copy to
// baseline code, all of it has internal linkage or lies in the namespace FF_ISA, and it avoids
// standard templates.
#pragma once

#include <math.h>
#include <string.h>

#include "abi.hpp"
#include "constants.hpp"
#include "scalar.hpp"

namespace fastforest {
namespace {

template <class T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

constexpr int64_t round_up(int64_t n, int64_t step) { return (n + step - 1) / step * step; }

constexpr int log2_of(int power) { return power > 1 ? 1 + log2_of(power / 2) : 0; }

template <class T>
FF_INLINE T read_as(const void* source) {
  T value;
  memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
FF_INLINE void write_as(void* target, T value) {
  memcpy(target, &value, sizeof value);
}

struct TwoWords {
  size_t first, second;
};

// Reads two adjacent 32-bit words with one load, for loops that loads limit.
FF_INLINE TwoWords read_two_words(const void* source) {
  const uint64_t both = opaque(read_as<uint64_t>(source));
  const size_t low = uint32_t(both), high = opaque(size_t(both >> 32));
  return FF_LITTLE_ENDIAN ? TwoWords{low, high} : TwoWords{high, low};
}

// Hands out pieces of a block's scratch memory. Without memory it only adds up their sizes.
struct Arena {
  char* memory;
  size_t used = 0;

  template <class T>
  T* take(size_t count) {
    T* piece = memory ? reinterpret_cast<T*>(memory + used) : nullptr;
    used += round_up(count * sizeof(T), 64);
    return piece;
  }
};

template <class Tables>
FF_INLINE const Tables& tables_of(const Block& block) {
  return *static_cast<const Tables*>(block.tables);
}

FF_INLINE int64_t first_leaf(const Model& model, int64_t tree) { return model.leaf_starts[tree]; }

// A tree has one split fewer than leaves.
FF_INLINE int64_t first_split(const Model& model, int64_t tree) {
  return model.leaf_starts[tree] - tree;
}

FF_INLINE int leaf_count(const Model& model, int64_t tree) {
  return int(model.leaf_starts[tree + 1] - model.leaf_starts[tree]);
}

FF_INLINE bool has_categories(const Model& model) {
  return model.first_categorical < model.n_columns;
}

FF_INLINE bool lies_by_rows(const Table& table) {
  return !table.views && table.column_stride == (table.first.is_double ? 8 : 4);
}

FF_INLINE ColumnView view_at(const Table& table, int64_t position) {
  if (table.views) return table.views[position];
  ColumnView view = table.first;
  view.data += position * table.column_stride;
  return view;
}

FF_INLINE double value_at(const ColumnView& view, int64_t row) {
  const char* cell = view.data + row * view.stride;
  return view.is_double ? read_as<double>(cell) : read_as<float>(cell);
}

}  // namespace
}  // namespace fastforest
