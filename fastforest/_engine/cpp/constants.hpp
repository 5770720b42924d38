// The numbers that both a kernel and the builder of its tables need. Python has them as
// `driver.CONSTANTS`.
#pragma once

#define FF_CONSTANTS(X)                                                   \
  X(kByteLevels, 8) /* of a search, whose positions a byte can hold */    \
  X(kSweepRows, 512)                                                      \
  X(kSweepLeafBits, 20) /* of the place of a leaf's mask */               \
  X(kSweepMaskBits, 22) /* of the place of a test's mask */               \
  X(kShortLeafBits, 14) /* of a leaf's, in a split of 32 bits */          \
  X(kMaskPlace, 8)      /* a mask's place is this many times its index */ \
  X(kSetsAtOnce, 256)                                                     \
  X(kTopDepth, 8) /* the levels whose exits a byte can number */          \
  X(kKeyTileRows, 16)                                                     \
  X(kAcrossLanes, 64)                                                     \
  X(kTwigLeaves, 16)                                                      \
  X(kMostPlanes, 128)                                                     \
  X(kPlaneRun, 16)    /* the bounds that one search step compares */      \
  X(kPlaneBias, 128)  /* AVX2 only compares signed bytes */               \
  X(kSliceOutputs, 4) /* of a leaf, which are added as one */             \
  X(kStateBits, 64)                                                       \
  X(kMostShapRows, 32)                                                    \
  X(kScanPatterns, 32)                                                    \
  X(kFewShapRows, 8)                                                      \
  X(kChainLanes, 4)                                                       \
  X(kChainPoints, 6)    /* as many as registers hold */                   \
  X(kPointsPerPass, 16) /* bounds the memory for a level of a path */     \
  X(kPointPadding, 8)   /* of quadrature rules, so that loops need no tail */

namespace fastforest {
#define FF_DEFINE_CONSTANT(name, value) constexpr int name = value;
FF_CONSTANTS(FF_DEFINE_CONSTANT)
}  // namespace fastforest
