// Searches for a vector of keys at once, in the top of a tree that is held in registers.
//
// Needs from the instruction set: Words, load_words, odd_words, look_up_words, is_any and
// kVectorSearchLevels.
#pragma once

namespace fastforest {
namespace {

constexpr int kWordsPerVector = kVectorBytes / 4;
// Keys are stored less 2^31, because AVX2 only compares signed words.
constexpr int32_t kLowestWord = INT32_MIN;

// Vector `i` of an array of `count` keys, cut to their high 32 bits.
template <class Key>
FF_INLINE Words load_high_words(const Key* keys, int count, int i) {
  if constexpr (sizeof(Key) == 4) return Words(load_words(keys, count, i)) ^ kLowestWord;
  return Words(odd_words(load_words(keys, 2 * count, 2 * i),
                         load_words(keys, 2 * count, 2 * i + 1))) ^
         kLowestWord;
}

template <int Level, int Levels>
FF_INLINE void descend(const Bytes* tree, Words wanted, Words& at, Words& least_not_below) {
  constexpr int kFirst = (1 << Level) / kWordsPerVector;
  const Words key = Words(look_up_words<larger(kFirst, 1)>(tree + kFirst, Bytes(at)));
  least_not_below = key < wanted ? least_not_below : key;
  at = kVectorBytes == 64 ? (key < wanted ? at + at + 1 : at + at) : at + at - (key < wanted);
  if constexpr (Level + 1 < Levels) descend<Level + 1, Levels>(tree, wanted, at, least_not_below);
}

// Takes searches `levels` down; see ranks.hpp. Only the high 32 bits of keys are compared. Bit i of
// the result says that this was too few for run i of kRowPadding keys.
template <class Key, int Levels = kVectorSearchLevels>
uint32_t search_with_vectors(const Key* tree_keys, int levels, const Key* keys, int count,
                             uint32_t* positions) {
  if constexpr (Levels > 1) {
    if (levels < Levels)
      return search_with_vectors<Key, Levels - 1>(tree_keys, levels, keys, count, positions);
  }
  constexpr int kVectors = larger((1 << Levels) / kWordsPerVector, 1);
  Bytes tree[kVectors];
  FF_UNROLL_BY(32)
  for (int i = 0; i < kVectors; ++i) tree[i] = Bytes(load_high_words(tree_keys, 1 << Levels, i));
  uint32_t undecided = 0;
  for (int row = 0; row < count; row += kRowPadding) {
    constexpr int kParts = kRowPadding / kWordsPerVector;
    FF_UNROLL
    for (int part = 0; part < kParts; ++part) {
      const Words wanted = load_high_words(keys + row, kRowPadding, part);
      Words at = Words{} + 1, least_not_below = Words{} + kLowestWord;
      descend<0, Levels>(tree, wanted, at, least_not_below);
      write_as(positions + row + part * kWordsPerVector, at);
      // Only a missing value has the lowest high word, and then its low word is 0.
      if (sizeof(Key) == 8 && is_any((least_not_below == wanted) & (wanted != kLowestWord)))
        undecided |= 1u << row / kRowPadding;
    }
  }
  return undecided;
}

}  // namespace
}  // namespace fastforest
