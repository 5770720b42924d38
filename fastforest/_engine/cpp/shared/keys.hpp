// Reads the caller's rows and applies the source's input rules, giving the keys that splits
// compare. A missing value gets key 0; a categorical column gets codes.
#pragma once

#include "isa.hpp"

namespace fastforest {
namespace {

template <class Key>
struct KeyFormat;

template <>
struct KeyFormat<uint32_t> {
  using Real = float;
  using Signed = int32_t;
};

template <>
struct KeyFormat<uint64_t> {
  using Real = double;
  using Signed = int64_t;
};

template <class Key>
constexpr Key kZeroKey = Key(1) << (8 * sizeof(Key) - 1);

template <class Key>
FF_INLINE Key bits_of(typename KeyFormat<Key>::Real value) {
  return read_as<Key>(&value);
}

template <class Key>
FF_INLINE double value_of(Key key) {
  const Key bits = key >= kZeroKey<Key> ? key - kZeroKey<Key> : Key(0) - key;
  return read_as<typename KeyFormat<Key>::Real>(&bits);
}

// Integer operations only, so that flush-to-zero set by another library changes nothing.
template <class Key>
struct KeyMaker {
  using Real = typename KeyFormat<Key>::Real;
  using Signed = typename KeyFormat<Key>::Signed;
  Signed band, infinity = bits_of<Key>(Real(INFINITY));
  Signed missing = 0;

  explicit KeyMaker(const Model& model) : band(bits_of<Key>(Real(model.zero_band))) {
    const double value = model.float32_inputs ? float(model.missing_value) : model.missing_value;
    missing = (*this)(bits_of<Key>(Real(value)));
  }

  FF_INLINE Key operator()(Key bits) const { return of_signed(Signed(bits)); }

  // For one value or a vector of them.
  template <class Bits>
  FF_INLINE Bits of_signed(Bits bits) const {
    const Bits magnitude = bits & Signed(~kZeroKey<Key>);
    const Bits kept = magnitude > band ? magnitude : Bits{};
    const Bits key = (bits < 0 ? -kept : kept) ^ Signed(kZeroKey<Key>);
    return ((magnitude > infinity) | (key == missing)) ? Bits{} : key;
  }
};

}  // namespace

inline namespace FF_ISA {

// A rectangle of cells and where their keys go.
template <class Key>
struct KeyTile {
  int64_t first_row;
  int n_rows, first_column, n_columns;
  Key* keys;
  ptrdiff_t row_step, column_step;
};

// One of the tile's steps must be 1.
template <class Key>
void load_keys(const Model& model, const Table& table, const KeyTile<Key>& tile);

bool has_refused_value(const Block* block);

}  // namespace FF_ISA
}  // namespace fastforest
