// Hints, as each compiler spells them.
#pragma once

#include <stddef.h>

#if defined(__GNUC__)
#define FF_INLINE inline __attribute__((always_inline))
#define FF_NOINLINE __attribute__((noinline))
#define FF_FLATTEN __attribute__((flatten))
#define FF_PRAGMA(words) _Pragma(#words)
#define FF_UNROLL_BY(count) FF_PRAGMA(GCC unroll count)
#define FF_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define FF_PREFETCH_NEAR(address) __builtin_prefetch(address, 0, 3)
#else
#define FF_INLINE __forceinline
#define FF_NOINLINE __declspec(noinline)
#define FF_FLATTEN
#define FF_UNROLL_BY(count)
#define FF_PREFETCH(address) (void)(address)
#define FF_PREFETCH_NEAR FF_PREFETCH
#endif
#define FF_UNROLL FF_UNROLL_BY(16)

#if defined(__BYTE_ORDER__)
#define FF_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
#else
#define FF_LITTLE_ENDIAN 1
#endif

// Given the choice, Clang always goes through memory, even for a value that is in a register.
#if defined(__clang__)
#define FF_REGISTER_OR_MEMORY "r"
#define FF_CLANG 1
#else
#define FF_CLANG 0
#define FF_REGISTER_OR_MEMORY "rm"
#endif

// Picks four 32-bit items out of two vectors of four.
#if defined(__clang__)
#define FF_SHUFFLE_4 __builtin_shufflevector
#else
#define FF_SHUFFLE_4(a, b, ...) __builtin_shuffle(a, b, Values<int32_t, 4>::Type{__VA_ARGS__})
#endif
