// Keeps table look-ups in plain instructions. Left alone, compilers gather them into vectors one
// lane at a time, which is several times slower, and miss the add-with-carry.
#pragma once

#include "compiler.hpp"

namespace fastforest {
namespace {

// The same floating-point value, with its origin hidden from the optimiser.
template <class T>
FF_INLINE T opaque_real(T value) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(FF_EMULATED)
  // Clang gives no vector register to a vector of 8 bytes.
  if constexpr (FF_CLANG && sizeof(T) == 8) {
    double bits;
    __builtin_memcpy(&bits, &value, 8);
    asm("" : "+x"(bits));
    __builtin_memcpy(&value, &bits, 8);
  } else {
    asm("" : "+x"(value));
  }
#elif defined(__GNUC__) && defined(__aarch64__)
  asm("" : "+w"(value));
#endif
  return value;
}

// The same for an integer or a pointer.
template <class T>
FF_INLINE T opaque(T value) {
#if defined(__GNUC__)
  asm("" : "+r"(value));
#endif
  return value;
}

template <class T>
FF_INLINE void write_scalar(T* target, T value) {
  *target = opaque(value);
}

// sum + more + (a < b)
template <class Key>
FF_INLINE size_t add_both_less(size_t sum, size_t more, const Key& a, Key b) {
#if defined(__GNUC__) && defined(__x86_64__)
  asm("cmp %2, %1\n\tadc %3, %0" : "+r"(sum) : FF_REGISTER_OR_MEMORY(a), "r"(b), "re"(more) : "cc");
  return sum;
#else
  return opaque(sum + more + (a < b));
#endif
}

// 2 * sum + (a < b)
template <class Key>
FF_INLINE size_t double_and_add_less(size_t sum, const Key& a, Key b) {
#if defined(__GNUC__) && defined(__x86_64__)
  asm("cmp %2, %1\n\tadc %0, %0" : "+r"(sum) : FF_REGISTER_OR_MEMORY(a), "r"(b) : "cc");
  return sum;
#else
  return opaque(sum + sum + (a < b));
#endif
}

}  // namespace
}  // namespace fastforest
