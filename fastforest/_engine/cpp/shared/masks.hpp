// Masks with one bit per row. In a mask of `Size` bytes, row r is bit r / Size of byte r % Size:
// transposing eight masks then gives one byte per row, in the rows' own order.
//
// Needs from the instruction set: kVectorBytes, and kHasBitSelect if one instruction takes each bit
// from either of two vectors.
#pragma once

#include "isa.hpp"

namespace fastforest {
namespace {

template <int Size>
struct WordOf {
#if defined(__GNUC__)
  typedef uint64_t Type __attribute__((vector_size(Size), may_alias));
#endif
};

template <>
struct WordOf<8> {
  using Type = uint64_t;
};

template <class Word>
FF_INLINE Word opaque_word(Word word) {
  if constexpr (sizeof(Word) == 8)
    return opaque(word);
  else
    return opaque_real(word);
}

template <int Size>
struct Mask {
  static constexpr int kWordBytes = smaller(Size, kVectorBytes);
  static constexpr int kWords = Size / kWordBytes;
  using Word = typename WordOf<kWordBytes>::Type;
  Word words[kWords];

  template <class Operation>
  static FF_INLINE Mask each(Operation operation) {
    Mask result;
    FF_UNROLL
    for (int i = 0; i < kWords; ++i) result.words[i] = operation(i);
    return result;
  }

  static FF_INLINE Mask filled(uint64_t bits) {
    return each([=](int) { return Word{} | bits; });
  }

  FF_INLINE Mask operator|(const Mask& other) const {
    return each([&](int i) { return words[i] | other.words[i]; });
  }

  FF_INLINE Mask operator&(const Mask& other) const {
    return each([&](int i) { return words[i] & other.words[i]; });
  }

  FF_INLINE Mask operator^(const Mask& other) const {
    return each([&](int i) { return words[i] ^ other.words[i]; });
  }

  FF_INLINE Mask without(const Mask& other) const {
    return each([&](int i) { return words[i] & ~other.words[i]; });
  }

  // Stops the compiler from putting off the work, which would take more registers.
  FF_INLINE Mask settled() const {
    return each([&](int i) { return opaque_word(words[i]); });
  }

  // Word by word: compilers copy a whole struct through narrower registers.
  FF_INLINE void set(const Mask& other) {
    FF_UNROLL
    for (int i = 0; i < kWords; ++i) words[i] = other.words[i];
  }

  // Stops the compiler from vectorising a loop over masks, as if they were plain numbers.
  FF_INLINE void keep_whole() {
    if constexpr (kWordBytes == 8) {
      FF_UNROLL
      for (int i = 0; i < kWords; ++i) words[i] = opaque(words[i]);
    }
  }
};

// Only the first `Count` words are read. The others count as 0.
template <int Distance, int Count, class Word>
FF_INLINE void swap_bit_blocks(Word (&words)[8], uint64_t low_bits) {
  // Compilers would make a new constant for every use.
  const Word low = opaque_word(Word{} | low_bits);
  FF_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i & Distance) continue;
    Word &a = words[i], &b = words[i + Distance];
    if (i + Distance >= Count) {
      b = (a >> Distance) & low, a &= low;
    } else if constexpr (kHasBitSelect) {
      const Word shifted = b << Distance;
      b = ((a >> Distance) & low) | (b & ~low), a = (a & low) | (shifted & ~low);
    } else {
      const Word difference = ((a >> Distance) ^ b) & low;
      b ^= difference, a ^= difference << Distance;
    }
  }
}

// In every byte position, swaps bit j of word k with bit k of word j.
template <int Count = 8, class Word>
FF_INLINE void transpose_bits(Word (&words)[8]) {
  swap_bit_blocks<1, Count>(words, 0x5555555555555555);
  swap_bit_blocks<2, round_up(Count, 2)>(words, 0x3333333333333333);
  swap_bit_blocks<4, round_up(Count, 4)>(words, 0x0f0f0f0f0f0f0f0f);
}

// Takes the same word of `Count` masks of `Size` bytes, and gives each of its rows a byte whose bit
// k is from words[k].
template <int Count, int Size, class Word>
FF_INLINE void bytes_from_words(const Word* of_masks, uint8_t* bytes) {
  Word words[8];
  FF_UNROLL
  for (int i = 0; i < Count; ++i) words[i] = of_masks[i];
  transpose_bits<Count>(words);
  FF_UNROLL
  for (int i = 0; i < 8; ++i) write_as(bytes + i * Size, words[i]);
}

// Gives each row a byte whose bit k is its bit in masks[k].
template <int Size>
FF_INLINE void bytes_from_masks(const Mask<Size>* masks, uint8_t* bytes) {
  using Word = typename Mask<Size>::Word;
  FF_UNROLL
  for (int part = 0; part < Mask<Size>::kWords; ++part) {
    Word words[8];
    FF_UNROLL
    for (int i = 0; i < 8; ++i) words[i] = masks[i].words[part];
    bytes_from_words<8, Size>(words, bytes + part * sizeof(Word));
  }
}

template <int Size>
FF_INLINE void masks_from_bytes(const uint8_t* bytes, Mask<Size>* masks) {
  using Word = typename Mask<Size>::Word;
  for (int part = 0; part < Mask<Size>::kWords; ++part) {
    Word words[8];
    FF_UNROLL
    for (int i = 0; i < 8; ++i) words[i] = read_as<Word>(bytes + i * Size + part * sizeof(Word));
    transpose_bits(words);
    FF_UNROLL
    for (int i = 0; i < 8; ++i) masks[i].words[part] = words[i];
  }
}

// `place` is kMaskPlace times the mask's index.
template <int Size>
FF_INLINE Mask<Size>& mask_at(Mask<Size>* masks, size_t place) {
  return *reinterpret_cast<Mask<Size>*>(reinterpret_cast<char*>(masks) +
                                        place * (Size / kMaskPlace));
}

// Masks that are found by a place, and a constant number of masks further on.
template <int Size>
struct MaskArray {
  using Word = typename Mask<Size>::Word;
  static constexpr int kWords = Mask<Size>::kWords;
  char* starts[kWords];

  FF_INLINE explicit MaskArray(Mask<Size>* masks) {
    FF_UNROLL
    for (int i = 0; i < kWords; ++i) {
      starts[i] = reinterpret_cast<char*>(masks->words + i);
      // Compilers would spend an instruction on the address that the two words share.
      if (kWords == 2) starts[i] = opaque(starts[i]);
    }
  }

  FF_INLINE Mask<Size> at(size_t place, ptrdiff_t further) const {
    return Mask<Size>::each([&](int i) {
      return reinterpret_cast<Word*>(starts[i] +
                                     opaque(place) * (Size / kMaskPlace))[further * kWords];
    });
  }
};

// Calls `action` with the narrowest mask that holds the rows: narrow masks stay in cache.
template <class Action>
void with_mask_for(int n_rows, Action action) {
  if (n_rows <= 64) return action(Mask<8>{});
  if (n_rows <= 128) return action(Mask<16>{});
  if (n_rows <= 256) return action(Mask<32>{});
  action(Mask<64>{});
}

}  // namespace
}  // namespace fastforest
