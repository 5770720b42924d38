// Tables of 32-bit words that AVX-512 looks up in registers: leaf values, and search trees.
#pragma once

namespace fastforest {
namespace {

using Words = Values<uint32_t, 16>::Type;

FF_INLINE bool has_zero(Words words) {
  return _mm512_test_epi32_mask(__m512i(words), __m512i(words)) != 0xffff;
}

// Looks up 16 words in a table of `Vectors` vectors. Only the low bits of an index count.
template <int Vectors>
FF_INLINE __m512i look_up_words(const __m512i* table, __m512i index) {
  if constexpr (Vectors == 1) {
    return _mm512_permutexvar_epi32(index, table[0]);
  } else if constexpr (Vectors == 2) {
    return _mm512_permutex2var_epi32(table[0], index, table[1]);
  } else {
    constexpr int kLow = Vectors > 8 ? 8 : Vectors > 4 ? 4 : 2;
    return _mm512_mask_mov_epi32(look_up_words<kLow>(table, index),
                                 _mm512_test_epi32_mask(index, _mm512_set1_epi32(16 * kLow)),
                                 look_up_words<Vectors - kLow>(table + kLow, index));
  }
}

// Looks up the words at the positions of a search tree's `Level`, which are 2^Level and up.
template <int Level>
FF_INLINE Words look_up_positions(const void* tree, Words at) {
  constexpr int kFirst = (1 << Level) / 16, kVectors = larger(kFirst, 1);
  __m512i table[kVectors];
  FF_UNROLL
  for (int i = 0; i < kVectors; ++i)
    table[i] = read_as<__m512i>(static_cast<const __m512i*>(tree) + kFirst + i);
  return Words(look_up_words<kVectors>(table, __m512i(at)));
}

// GCC would load the vector again for each use.
FF_INLINE __m512i load_once(const void* source) {
  __m512i vector = read_as<__m512i>(source);
#ifndef FF_EMULATED
  asm("" : "+v"(vector));
#endif
  return vector;
}

// The values of up to 16 * `Vectors` leaves. `find` gives those of 16 rows.
template <class Sum, int Vectors>
struct LeafTable {
  __m512i words[Vectors];

  FF_INLINE explicit LeafTable(const float* values) {
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i) words[i] = load_once(values + 16 * i);
  }

  FF_INLINE void find(const uint8_t* leaves, __m512i (&found)[1]) const {
    found[0] = look_up_words<Vectors>(words, _mm512_cvtepu8_epi32(read_as<__m128i>(leaves)));
  }
};

// Low and high halves are looked up apart: a permute then serves 16 rows, not 8.
template <int Vectors>
struct LeafTable<double, Vectors> {
  __m512i lows[Vectors], highs[Vectors];

  FF_INLINE explicit LeafTable(const double* values) {
    const Words even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    FF_UNROLL
    for (int i = 0; i < Vectors; ++i, values += 16) {
      const __m512i a = load_once(values), b = load_once(values + 8);
      lows[i] = _mm512_permutex2var_epi32(a, __m512i(even), b);
      highs[i] = _mm512_permutex2var_epi32(a, __m512i(even + 1), b);
    }
  }

  FF_INLINE void find(const uint8_t* leaves, __m512i (&found)[2]) const {
    // The order of rows that interleaving the halves turns back into 0 to 15.
    const Words rows = {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15};
    const __m512i index = shuffle(repeat_16_bytes(leaves), __m512i(rows));
    const __m512i low = look_up_words<Vectors>(lows, index),
                  high = look_up_words<Vectors>(highs, index);
    found[0] = _mm512_unpacklo_epi32(low, high), found[1] = _mm512_unpackhi_epi32(low, high);
  }
};

template <>
struct LeafTable<double, 1> {
  __m512i first, second;

  FF_INLINE explicit LeafTable(const double* values)
      : first(load_once(values)), second(load_once(values + 8)) {}

  FF_INLINE void find(const uint8_t* leaves, __m512i (&found)[2]) const {
    const __m512i shifts = _mm512_setr_epi64(0, 8, 16, 24, 32, 40, 48, 56);
    FF_UNROLL
    for (int i = 0; i < 2; ++i) {
      const __m512i eight = _mm512_set1_epi64(read_as<int64_t>(leaves + 8 * i));
      found[i] = _mm512_permutex2var_epi64(first, _mm512_srlv_epi64(eight, shifts), second);
    }
  }
};

// Adds the trees to runs of `Rows` rows, whose sums stay in registers. Returns the next row.
template <int Vectors, int Rows, class Sum, class Totals>
FF_NOINLINE int add_looked_up(const Addends<Sum>& given, int row, int n_rows, Sum* sums,
                              Totals totals) {
  constexpr int kRun = kVectorBytes / sizeof(Sum), kRuns = 16 / kRun;
  using Run = typename Values<Sum, kRun>::Type;
  const Addends<Sum> trees = given;
  for (; row + Rows <= n_rows; row += Rows) {
    typename Totals::template Total<Run> running[Rows / kRun];
    FF_UNROLL
    for (int i = 0; i < Rows / kRun; ++i)
      running[i] = totals.template load<Run>(sums + row + i * kRun);
    const int64_t* start = trees.starts;
    const uint8_t* leaves = trees.leaves + row;
    do {
      const LeafTable<Sum, Vectors> table(trees.values + *start);
      FF_UNROLL
      for (int i = 0; i < Rows / 16; ++i) {
        __m512i found[kRuns];
        table.find(leaves + 16 * i, found);
        FF_UNROLL
        for (int k = 0; k < kRuns; ++k) running[i * kRuns + k].add(Run(found[k]));
      }
      leaves += trees.leaf_step;
    } while ((start += trees.step) < trees.stop);
    FF_UNROLL
    for (int i = 0; i < Rows / kRun; ++i) totals.store(sums + row + i * kRun, running[i]);
  }
  return row;
}

constexpr int kMostBytesInRegisters = 1024;
constexpr int kMostFloatsInRegisters = kMostBytesInRegisters / 4,
              kMostDoublesInRegisters = kMostBytesInRegisters / 8;
constexpr int kRowsPerLookup = 16;
constexpr bool kLooksUpForStd = true;

template <class Value>
constexpr bool is_worth_looking_up(int n_rows) {
  return n_rows >= 12;
}

template <int Vectors = 1, class Sum, class Totals>
FF_INLINE void add_from_registers(const Addends<Sum>& trees, int most_leaves, int n_rows, Sum* sums,
                                  Totals totals) {
  if constexpr (16 * Vectors * sizeof(Sum) < kMostBytesInRegisters) {
    constexpr int kNext = Vectors < 6 ? Vectors + 1 : Vectors == 6 ? 8 : 16;
    if (most_leaves > 16 * Vectors)
      return add_from_registers<kNext>(trees, most_leaves, n_rows, sums, totals);
  }
  int row = 0;
  if constexpr (!Totals::kPairsRows)
    if (n_rows >= 128) row = add_looked_up<Vectors, 128>(trees, row, n_rows, sums, totals);
  if (row + 32 <= n_rows) row = add_looked_up<Vectors, 32>(trees, row, n_rows, sums, totals);
  if (row < n_rows) add_looked_up<Vectors, 16>(trees, row, n_rows, sums, totals);
}

}  // namespace
}  // namespace fastforest

#define FF_HAS_WORD_TABLES 1
