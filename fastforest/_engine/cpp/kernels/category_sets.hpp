// For each set of a categorical column, the mask of the rows whose code is in it.
#pragma once

#include "shared/keys.hpp"
#include "shared/masks.hpp"
#include "shared/totals.hpp"
#include "shared/transpose.hpp"

namespace fastforest {
namespace {

// A column's sets come either as lists of members or as bits.
struct SetTables {
  const int64_t* member_starts;  // per set
  const uint32_t* members;       // the buckets of the codes that go right, in fours
  const int64_t* bit_starts;     // per column
  const uint8_t* bits;
  ptrdiff_t most_buckets;
};

// Gives a code to each bit of a mask, whether or not the block has that row.
template <int Size, class Key>
FF_INLINE void load_codes(const Block& block, int column, Key* codes) {
  load_keys<Key>(*block.model, *block.table,
                 {block.first_row, block.n_rows, column, 1, codes, 1, 8 * Size});
  memset(codes + block.n_rows, 0, (8 * Size - block.n_rows) * sizeof(Key));
}

// Each row sets its bit in the bucket of its code. The last bucket stays empty, to pad lists with.
template <int Size, class Key>
FF_NOINLINE void fill_buckets(const Key* __restrict codes, int n_rows, int64_t n_codes,
                              Mask<Size>* buckets) {
  memset(buckets, 0, (n_codes + 1) * Size);
  uint8_t* __restrict bytes = reinterpret_cast<uint8_t*>(buckets);
  for (int row = 0, bit = 1; row < n_rows; row += Size, bit <<= 1) {
    const int count = smaller(Size, n_rows - row);
    FF_UNROLL_BY(4)
    for (int i = 0; i < count; ++i) bytes[size_t(codes[row + i]) * Size + i] |= bit;
  }
}

// For small or few sets: each is an OR of buckets.
template <int Size>
FF_NOINLINE void join_buckets(const int64_t* member_starts, const uint32_t* members, int64_t count,
                              Mask<Size>* buckets, Mask<Size>* conditions) {
  const uint32_t* member = members + member_starts[0];
  for (int64_t i = 0; i < count; ++i) {
    Mask<Size> in_set = Mask<Size>::filled(0);
    for (const uint32_t* stop = members + member_starts[i + 1]; member < stop; member += 4) {
      const auto [a, b] = read_two_words(member);
      const auto [c, d] = read_two_words(member + 2);
      in_set = in_set | mask_at(buckets, a) | mask_at(buckets, b);
      in_set = in_set | mask_at(buckets, c) | mask_at(buckets, d);
      in_set.keep_whole();
    }
    conditions[i].set(in_set);
  }
}

constexpr int kCodeBytes = kSetsAtOnce / 8, kSetBytes = smaller(kVectorBytes, kCodeBytes);
using SetBits = WordOf<kSetBytes>::Type;

// Writes byte j of each of `Count` words to out + j * out_step.
template <int Count>
FF_INLINE void transpose_bytes(const SetBits* words, uint8_t* out, int out_step) {
#if defined(__GNUC__)
  using Lanes = Values<uint8_t, kSetBytes>::Type;
  // Shuffles stay within 16 bytes. So of 32 words, two share a vector, and it is written whole.
  constexpr int kWidth = larger(Count, 16), kVectors = smaller(Count, 16);
  for (int first = 0; first < kWidth; first += 16) {
    Lanes rows[16] = {};
    FF_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      rows[i] = Lanes(words[i]);
#if FF_HAS_32_BYTES
      const uint8_t* half = reinterpret_cast<const uint8_t*>(words + i) + first;
      if (Count == 32) rows[i] = Lanes(join_halves(half, half + 16 * sizeof(SetBits)));
#endif
    }
    transpose_sixteens(rows);
    FF_UNROLL
    for (int j = 0; j < 16; ++j) {
      FF_UNROLL
      for (int half = 0; half < kSetBytes; half += kWidth)
        memcpy(out + (first + half + j) * out_step, reinterpret_cast<const char*>(rows + j) + half,
               Count);
    }
  }
#else
  for (int j = 0; j < kSetBytes; ++j)
    for (int i = 0; i < Count; ++i)
      out[j * out_step + i] = reinterpret_cast<const uint8_t*>(words + i)[j];
#endif
}

// For many large sets. A row's code gives a bit for every set, and those bits are transposed. They
// are [kSetsAtOnce sets][code][byte], where set k * kCodeBytes + j has bit k of byte j.
//
// Masks are written for a multiple of kSetsAtOnce sets. The extra ones land on later columns, which
// are filled afterwards, or on the spare masks at the end of the scratch.
template <int Size, class Key>
FF_NOINLINE void transpose_sets(const uint8_t* bits, const uint8_t* stop, int64_t n_codes,
                                const Key* codes, Mask<Size>* conditions) {
  constexpr int kRun = smaller(Size, larger(kSetBytes, 16));
  for (; bits < stop; bits += n_codes * kCodeBytes, conditions += kSetsAtOnce) {
    // Many rows will read most of a small table, in an order that the hardware cannot foresee.
    const int64_t n_ahead = Size >= 32 && n_codes <= 8 * Size ? n_codes * kCodeBytes : 0;
    for (int64_t at = 0; at < n_ahead; at += 64) FF_PREFETCH_NEAR(bits + at);
    for (int j = 0; j < kCodeBytes; j += kSetBytes) {
      for (int first_byte = 0; first_byte < Size; first_byte += kRun) {
        SetBits bytes[8][kRun + 2];  // not a power of two, for the cache
        FF_UNROLL_BY(1)
        for (int i = 0; i < kRun; ++i) {
          SetBits of_rows[8];
          FF_UNROLL
          for (int k = 0; k < 8; ++k) {
            const size_t code = opaque(size_t(codes[k * Size + first_byte + i]));
            of_rows[k] = read_as<SetBits>(bits + j + code * kCodeBytes);
          }
          transpose_bits(of_rows);
          FF_UNROLL
          for (int k = 0; k < 8; ++k) bytes[k][i] = of_rows[k];
        }
        FF_UNROLL_BY(1)
        for (int k = 0; k < 8; ++k)
          transpose_bytes<kRun>(
              bytes[k], reinterpret_cast<uint8_t*>(conditions + k * kCodeBytes + j) + first_byte,
              Size);
      }
    }
  }
}

}  // namespace
}  // namespace fastforest
