// Running totals of leaf values, for one row or for a vector of them.
#pragma once

#include "common.hpp"

namespace fastforest {
namespace {

// `Width` values that move and add as one, where a vector register can hold exactly that.
template <class Sum, int Width>
struct Values {
#if defined(__GNUC__)
  typedef Sum Type __attribute__((vector_size(Width * sizeof(Sum))));
#else
  struct Type {
    Sum items[Width];

    template <class Operation>
    Type each(Type other, Operation operation) const {
      for (int k = 0; k < Width; ++k) other.items[k] = operation(items[k], other.items[k]);
      return other;
    }
    Type operator+(Type other) const {
      return each(other, [](Sum a, Sum b) { return a + b; });
    }
    Type operator-(Type other) const {
      return each(other, [](Sum a, Sum b) { return a - b; });
    }
    Type operator*(Type other) const {
      return each(other, [](Sum a, Sum b) { return a * b; });
    }
  };
#endif
};

template <class Sum>
struct Values<Sum, 1> {
  using Type = Sum;
};

// One or more trees to add in turn. Their values start at values[*starts], and `step` entries on.
template <class Value>
struct Addends {
  const Value* values;
  const int64_t *starts, *stop;
  ptrdiff_t step;
  const uint8_t* leaves;  // of adjacent rows
  ptrdiff_t leaf_step;
};

// Keeps the sums alone.
struct PlainTotals {
  static constexpr bool kPairsRows = false;

  template <class Value>
  struct Total {
    Value sum;
    FF_INLINE void add(Value value) { sum = sum + value; }
  };

  template <class Value>
  FF_INLINE Total<Value> load(const void* sum) const {
    return {opaque_real(read_as<Value>(sum))};
  }

  template <class Value>
  FF_INLINE void store(void* sum, const Total<Value>& total) const {
    write_as(sum, total.sum);
  }
};

// Also sums the squared distances from an origin, which is the first tree's value. Squares of the
// values themselves would lose a small std to rounding.
struct StdTotals {
  // Arithmetic limits these, not loads, so two rows share a vector.
  static constexpr bool kPairsRows = true;
  ptrdiff_t step;  // see Block::std_step

  template <class Value>
  struct Total {
    Value sum, origin, squares;
    FF_INLINE void add(Value value) {
      sum = sum + value;
      squares = squares + (value - origin) * (value - origin);
    }
  };

  template <class Value>
  FF_INLINE Total<Value> load(const void* sum) const {
    const char* at = static_cast<const char*>(sum);
    return {read_as<Value>(at), read_as<Value>(at + step), read_as<Value>(at + 2 * step)};
  }

  template <class Value>
  FF_INLINE void store(void* sum, const Total<Value>& total) const {
    write_as(sum, total.sum);
    write_as(static_cast<char*>(sum) + 2 * step, total.squares);
  }
};

template <class Totals, class Value>
FF_INLINE void add_to(Totals totals, void* sum, Value value) {
  auto total = totals.template load<Value>(sum);
  total.add(value);
  totals.store(sum, total);
}

// Calls `action(zero, totals)`, where `zero` has the type of the sums. Only doubles have a std.
template <class Action>
FF_INLINE void with_totals(const Block& block, Action action) {
  if (block.model->float32_sums) return action(0.0f, PlainTotals{});
  block.std_step ? action(0.0, StdTotals{block.std_step}) : action(0.0, PlainTotals{});
}

}  // namespace
}  // namespace fastforest
