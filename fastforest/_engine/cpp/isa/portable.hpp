// Whatever the compiler's baseline offers: SSE2 on x86-64.
#pragma once

#include "shared/common.hpp"

namespace fastforest {
namespace {

constexpr double kLaneStepTime = 0, kShuffleTime = 0, kLookupTime = 0;
#if defined(__GNUC__)
constexpr int kVectorBytes = 16;
#else
constexpr int kVectorBytes = 8;
#endif
constexpr bool kHasBitSelect = false;

constexpr int kMostFloatsInRegisters = 0, kMostDoublesInRegisters = 0;
constexpr int kRowsPerLookup = 1;
constexpr bool kLooksUpForStd = false;

template <class Value>
constexpr bool is_worth_looking_up(int) {
  return false;
}

}  // namespace
}  // namespace fastforest

#define FF_HAS_BYTE_SHUFFLE 0
