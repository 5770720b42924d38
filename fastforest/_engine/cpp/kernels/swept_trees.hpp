// The second half of a sweep: from the masks of the tests to the leaves' numbers.
//
// Number a tree's leaves from the left, and give each split the number of the first leaf on its
// right. Let lo be the first leaf below split j, and passed[0] all the rows. Then
//
//     passed[j] = passed[lo] & test
//
// is the rows that go right at j, and at each split above that has j on its right. A row's leaf is
// the highest j that it has passed.
#pragma once

#include "leaf_queue.hpp"
#include "shared/masks.hpp"
#include "shared/prefetch.hpp"

namespace fastforest {
namespace {

// A split is one word, because loads are what limit the sweep. Its fields are places of masks: of
// passed[lo], and of the one or two that make its test.
struct SweptSplit {
  uint64_t word;

  FF_INLINE size_t lo() const { return field(0, kSweepLeafBits); }
  FF_INLINE size_t second() const { return field(kSweepLeafBits, kSweepMaskBits); }
  FF_INLINE size_t first() const { return opaque(word >> opaque(kSweepLeafBits + kSweepMaskBits)); }

  FF_INLINE size_t field(int first_bit, int n_bits) const {
    // On x86, a rotation or a shift by a register keeps its operand. A shift by a constant does
    // not.
    const uint64_t turned = first_bit ? opaque(word >> first_bit | word << (64 - first_bit)) : word;
    return opaque(size_t(turned & ((uint64_t(1) << n_bits) - 1)));
  }
};

// Leaves go in fours. Tables hold each tree's splits from number 1, and fill its last four with
// splits that no row passes.
struct SweptSplits {
  const uint64_t* words;
  const int64_t* starts;  // per tree
  ptrdiff_t most_leaves;
};

struct SweptTree {
  const uint64_t* splits;
  ptrdiff_t n_fours;
};

// A sweep leaves a tally of each tree: the two low bits of each row's leaf, and then, for every
// four but the first, the rows that passed one of its splits.
constexpr int kLowBits = 2;

constexpr int tally_size(ptrdiff_t n_fours) { return int(n_fours) + kLowBits - 1; }

// A split waits for one above it, so small trees are swept two at a time, where the registers
// allow. The second's masks start this far before the first's.
constexpr int kMostPairedLeaves = 128, kSecondTree = kMostPairedLeaves + 32;

template <int Size, int Origin>
struct FourSplits {
  Mask<Size> low, high;

  // Takes the four that starts with leaf `j`. Later splits overrule earlier ones.
  template <bool IsFirst, class Test>
  FF_INLINE void take(const uint64_t* splits, ptrdiff_t j, const MaskArray<Size>& passed,
                      Mask<Size>* own, Mask<Size>* tally, Test test) {
    const auto pass = [&](int i) {
      const SweptSplit split = {opaque(splits[j + i - 1])};
      Mask<Size> rows;
      rows.set(test(split));
      if (!IsFirst || i > 1) rows.set(rows & passed.at(split.lo(), Origin));
      own[Origin + i].set(rows);
      return rows;
    };
    const auto take_two = [&](int i) {
      const Mask<Size> even = pass(i), odd = pass(i + 1);
      low.set((low.without(even) | odd).settled());
      return (even | odd).settled();
    };
    if constexpr (IsFirst) {
      low.set(pass(1));
      high.set(take_two(2));
    } else {
      const Mask<Size> front = take_two(0), back = take_two(2);
      high.set((high.without(front) | back).settled());
      tally[Origin].set(front | back);
    }
  }

  FF_INLINE void write(Mask<Size>* tally) const {
    tally[Origin].set(low), tally[Origin + 1].set(high);
  }
};

template <class Test, int Size>
FF_NOINLINE FF_FLATTEN void sweep_splits(const SweptTree first, const SweptTree second,
                                         Mask<Size>* all_masks, Mask<Size>* all_passed,
                                         Mask<Size>* tally) {
  const MaskArray<Size> masks(all_masks), passed(all_passed);
  const auto test = [&](SweptSplit split) { return Test::rows(masks, split); };
  FourSplits<Size, 0> a;
  FourSplits<Size, -kSecondTree> b;
  // Takes the fours from `four` to `stop` in one tree or both.
  const auto take = [&](ptrdiff_t four, ptrdiff_t stop, auto... takers) {
    FF_UNROLL_BY(1)
    for (; four < stop; ++four) (takers(four), ...);
  };
  const auto taker = [&](auto& fours, const uint64_t* splits) {
    fours.template take<true>(splits, 0, passed, all_passed, tally, test);
    return [&, splits](ptrdiff_t four) {
      fours.template take<false>(splits, 4 * four, passed, all_passed + 4 * four,
                                 tally + kLowBits - 1 + four, test);
    };
  };
  const auto take_a = taker(a, first.splits);
  ptrdiff_t n_done = 1;
  if (Mask<Size>::kWords <= 2 && second.n_fours) {
    const auto take_b = taker(b, second.splits);
    n_done = smaller(first.n_fours, second.n_fours);
    take(1, n_done, take_a, take_b);
    take(n_done, second.n_fours, take_b);
    b.write(tally);
  }
  take(n_done, first.n_fours, take_a);
  a.write(tally);
}

// Writes byte 0 of every row's leaf number, then byte 1 if there is one. Bit k of a row's four is
// the parity of `from`, the rows in a four or past it, over the fours that are multiples of 2^k.
// The tally is empty from the last four to the end of its run.
constexpr int kRunBits = 4;

template <int Bits, int Size>
FF_NOINLINE FF_FLATTEN void number_leaves(const Mask<Size>* tally, int n_fours,
                                          uint8_t* leaf_bytes) {
  using Word = typename Mask<Size>::Word;
  constexpr int kFourBits = Bits - kLowBits, kInRun = smaller(kFourBits, kRunBits),
                kRun = 1 << kInRun;
  FF_UNROLL_BY(1)
  for (int part = 0; part < Mask<Size>::kWords; ++part) {
    Word bits[Bits] = {tally[0].words[part], tally[1].words[part]}, from = {};
    Word* const of_four = bits + kLowBits;
    for (int start = kFourBits > kInRun ? (n_fours - 1) & -kRun : 0;; start -= kRun) {
      const Mask<Size>* run = tally + kLowBits - 1 + start;
      // Within a run, each four goes to one bit only, its lowest: this is the Gray code.
      FF_UNROLL
      for (int j = kRun - 1; j; --j) {
        Word& bit = of_four[log2_of(j & -j)];
        bit = opaque_word(bit ^ (from |= run[j].words[part]));
      }
      if (!start) break;
      from |= run->words[part];
      FF_UNROLL
      for (int k = kInRun; k < kFourBits; ++k)
        if (start % (1 << k) == 0) of_four[k] ^= from;
    }
    FF_UNROLL
    for (int k = smaller(kInRun, kFourBits - 1) - 1; k >= 0; --k) of_four[k] ^= of_four[k + 1];
    uint8_t* own = leaf_bytes + part * sizeof(Word);
    bytes_from_words<smaller(Bits, 8), Size>(bits, own);
    if constexpr (Bits > 8) bytes_from_words<Bits - 8, Size>(bits + 8, own + 8 * Size);
  }
}

template <int Size>
FF_NOINLINE void collect_large(const Mask<Size>* tally, int tree, int n_fours, LeafQueue& queue,
                               uint32_t* leaves) {
  queue.flush(tree, tree + 1);
  const uint8_t* bytes = queue.bytes;
  number_leaves<16>(tally, n_fours, queue.bytes);
  for (int row = 0; row < 8 * Size; ++row) leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
  collect<uint32_t>(queue.block, {tree, 1, 0, queue.block.n_rows, leaves, 0, 1});
}

template <int Size>
FF_INLINE void collect_swept(const Mask<Size>* tally, int tree, int n_fours, LeafQueue& queue,
                             uint32_t* leaves) {
  if (n_fours > 64) return collect_large(tally, tree, n_fours, queue, leaves);
  uint8_t* bytes = queue.place_for(tree);
  if (n_fours <= 4)
    number_leaves<4>(tally, n_fours, bytes);
  else if (n_fours <= 8)
    number_leaves<5>(tally, n_fours, bytes);
  else if (n_fours <= 16)
    number_leaves<6>(tally, n_fours, bytes);
  else
    number_leaves<8>(tally, n_fours, bytes);
  queue.push(tree);
}

template <int Size>
struct SweptTrees {
  const SweptSplits& splits;
  int most_fours;
  Mask<Size>*passed, *tally;
  LeafQueue queue;
  uint32_t* leaves;

  SweptTrees(Arena& arena, const Block& block, const SweptSplits& splits)
      : splits(splits),
        most_fours(int(round_up(splits.most_leaves, 4 << kRunBits) / 4)),
        passed(take_pair(arena, 4 * most_fours)),
        tally(take_pair(arena, tally_size(most_fours))),
        queue(arena, block, 8 * Size, splits.most_leaves),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  static Mask<Size>* take_pair(Arena& arena, int count) {
    Mask<Size>* of_second = arena.take<Mask<Size>>(kSecondTree + count);
    return of_second ? of_second + kSecondTree : nullptr;
  }

  // Collects the block's trees. `Test::rows` makes a split's test from `masks`.
  template <class Test>
  FF_INLINE void run(Mask<Size>* masks, RowPrefetcher next_rows) {
    int n_dirty[] = {most_fours, kMostPairedLeaves / 4};
    const auto fours_in = [&](int tree) {
      return int((splits.starts[tree + 1] - splits.starts[tree] + 1) >> 2);
    };
    const auto prepare = [&](int tree, int side) {
      const int n_fours = fours_in(tree);
      if (n_dirty[side] > n_fours)
        memset(tally - side * kSecondTree + tally_size(n_fours), 0,
               size_t(n_dirty[side] - n_fours) * Size);
      n_dirty[side] = n_fours;
      next_rows.step();
      return SweptTree{splits.words + splits.starts[tree], n_fours};
    };
    passed->set(Mask<Size>::filled(~uint64_t(0))), passed[-kSecondTree].set(*passed);
    const int stop = queue.block.stop_tree;
    for (int tree = queue.block.first_tree; tree < stop; ++tree) {
      const SweptTree first = prepare(tree, 0);
      const bool is_pair =
          Mask<Size>::kWords <= 2 && tree + 1 < stop && fours_in(tree + 1) <= kMostPairedLeaves / 4;
      sweep_splits<Test>(first, is_pair ? prepare(tree + 1, 1) : SweptTree{}, masks, passed, tally);
      collect_swept(tally, tree, n_dirty[0], queue, leaves);
      if (is_pair) collect_swept(tally - kSecondTree, ++tree, n_dirty[1], queue, leaves);
    }
  }
};

// The test of a split that has a mask of its own.
struct OneMask {
  template <int Size>
  static FF_INLINE Mask<Size> rows(const MaskArray<Size>& masks, SweptSplit split) {
    return masks.at(split.first(), 0);
  }
};

}  // namespace
}  // namespace fastforest
