// The second half of a sweep: from the masks of the tests to the leaves' numbers.
//
// Number a tree's leaves from the left, and give each split the number of the first leaf on its
// right. Let lo be the first leaf below split j, and passed[0] all the rows. Then
//
//     passed[j] = passed[lo] & test
//
// is the rows that go right at j, and at each split above that has j on its right. A row's leaf is
// the highest j that it has passed.
//
// Half of the splits have lo = j - 1, and would wait for the store just before. For the others,
// passed[j - 1] is a part of passed[lo]. So every split ORs that in from a register, and the first
// kind load an empty mask, which is kept before passed[0].
#pragma once

#include "leaf_queue.hpp"
#include "shared/masks.hpp"

namespace fastforest {
namespace {

// A split is one word, because loads are what limit the sweep. Its fields are places of masks: of
// passed[lo], and of the one or two that make its test.
struct SweptSplit {
  uint64_t word;

  // Rotations and shifts by a register spare x86 a copy of the word.
  FF_INLINE size_t lo() const { return field(0, kSweepLeafBits); }
  FF_INLINE size_t second() const { return field(kSweepLeafBits, kSweepMaskBits); }
  FF_INLINE size_t first() const { return opaque(word >> opaque(kSweepLeafBits + kSweepMaskBits)); }

  FF_INLINE size_t field(int first_bit, int n_bits) const {
    const uint64_t turned = first_bit ? opaque(word >> first_bit | word << (64 - first_bit)) : word;
    return opaque(size_t(turned & ((uint64_t(1) << n_bits) - 1)));
  }
};

// The same in half the cache, where each test is one mask and there are at most 32,768 masks.
struct ShortSplit {
  uint32_t word;

  FF_INLINE size_t lo() const { return opaque(size_t(word & ((1u << kShortLeafBits) - 1))); }
  FF_INLINE size_t first() const { return opaque(size_t(word >> opaque(kShortLeafBits))); }
};

// Leaves go in fours. Tables hold each tree's splits from number 1, and fill its last four with
// splits that no row passes.
struct SweptSplits {
  const void* words;
  const int64_t* starts;  // per tree
  ptrdiff_t most_leaves;
};

constexpr int kLowBits = 3;  // number the leaves within an eight

// Takes a tree's splits in order, eight leaves at a time. Later splits overrule earlier ones.
template <class Test, int Size>
struct SweptTree {
  using Rows = Mask<Size>;
  using Split = typename Test::Split;
  const MaskArray<Size> masks, passed;
  const Split *splits, *stop;
  Rows *own, *entered;  // of the next eight: its passed[j], and their union
  Rows last;            // passed[j - 1]
  Rows low[kLowBits];   // of the number of each row's leaf so far

  FF_INLINE SweptTree(const SweptSplits& all, int tree, const MaskArray<Size>& masks,
                      const MaskArray<Size>& passed, Rows* entered)
      : masks(masks),
        passed(passed),
        splits(static_cast<const Split*>(all.words) + all.starts[tree]),
        stop(static_cast<const Split*>(all.words) + all.starts[tree + 1]),
        own(reinterpret_cast<Rows*>(passed.starts[0]) + 1),
        entered(entered) {
    low[0].set(pass<1, true>());
    low[1].set(take_two<2>());
    low[2].set(splits + 3 < stop ? take_four<4>() : Rows::filled(0));
    advance();
    FF_UNROLL_BY(1)
    while (splits <= stop) take_eight();
  }

  FF_INLINE void take_eight() {
    Rows any = take_four<0>();
    low[2].set(low[2].without(any).settled());
    if (splits + 3 < stop) {
      const Rows back = take_four<4>();
      low[2].set((low[2] | back).settled()), any.set(any | back);
    }
    entered->set(any);
    advance();
  }

  FF_INLINE void advance() { splits += 8, own += 8, ++entered; }

  template <int J, bool IsFirst = false>
  FF_INLINE Rows pass() {
    const Split split = {opaque(splits[J - 1].word)};
    Rows rows;
    rows.set(Test::rows(masks, split));
    if (!IsFirst) rows.set(rows & (last | passed.at(split.lo(), 0)));
    own[J].set(rows), last.set(rows);
    return rows;
  }

  template <int J>
  FF_INLINE Rows take_two() {
    const Rows even = pass<J>(), odd = pass<J + 1>();
    low[0].set((low[0].without(even) | odd).settled());
    return (even | odd).settled();
  }

  template <int J>
  FF_INLINE Rows take_four() {
    const Rows front = take_two<J>(), back = take_two<J + 2>();
    low[1].set((low[1].without(front) | back).settled());
    return (front | back).settled();
  }
};

// The Gray code of the last eight that each row has entered. Its bit k is the parity of `from`, the
// rows that entered an eight or a later one, over the eights whose lowest set bit is k.
template <int Bits, int Size>
struct GrayCode {
  using Word = typename Mask<Size>::Word;
  Word bits[Bits], from = {};

  // Takes eights 2^K - 1 down to 1, of which only those below `count` exist.
  template <int K>
  FF_INLINE void take(const Mask<Size>* entered, int part, int count) {
    if constexpr (K > 0) {
      constexpr int kHalf = 1 << (K - 1);
      if (kHalf < count) {
        take<K - 1>(entered + kHalf, part, count - kHalf);
        from |= entered[kHalf].words[part];
        bits[K - 1] = opaque_word(bits[K - 1] ^ from);
      }
      take<K - 1>(entered, part, count);
    }
  }
};

// Writes each row's leaf number, in a tree of up to 2^Bits leaves.
template <int Bits, int Size>
FF_INLINE void number_leaves(const Mask<Size>* low, const Mask<Size>* entered, int n_eights,
                             uint8_t* bytes) {
  using Word = typename Mask<Size>::Word;
  FF_UNROLL
  for (int part = 0; part < Mask<Size>::kWords; ++part) {
    GrayCode<Bits - kLowBits, Size> code;
    FF_UNROLL
    for (Word& bit : code.bits) bit = Word{};
    code.template take<Bits - kLowBits>(entered, part, n_eights);
    Word bits[Bits], above = {};
    FF_UNROLL
    for (int k = Bits - 1; k >= 0; --k)
      bits[k] = k < kLowBits ? low[k].words[part] : above ^= code.bits[k - kLowBits];
    bytes_from_words<Bits, Size>(bits, bytes + part * sizeof(Word));
  }
}

// The masks that a tree's sweep writes.
template <int Size>
struct SweptMasks {
  Mask<Size>*passed, *entered;

  SweptMasks(Arena& arena, const SweptSplits& splits)
      : passed(arena.take<Mask<Size>>(round_up(splits.most_leaves, 8) + 1)),
        entered(arena.take<Mask<Size>>(splits.most_leaves / 8 + 1)) {}

  // Returns `passed`, with the masks that every tree starts from.
  FF_INLINE MaskArray<Size> start() const {
    passed[0].set(Mask<Size>::filled(0)), passed[1].set(Mask<Size>::filled(~uint64_t(0)));
    return MaskArray<Size>(passed);
  }
};

template <int Size>
struct SweptTrees : SweptMasks<Size> {
  using Rows = Mask<Size>;
  using SweptMasks<Size>::entered;
  const SweptSplits& splits;
  LeafQueue queue;
  uint32_t* leaves;

  SweptTrees(Arena& arena, const Block& block, const SweptSplits& splits)
      : SweptMasks<Size>(arena, splits),
        splits(splits),
        queue(arena, block, 8 * Size, splits.most_leaves),
        leaves(arena.take<uint32_t>(8 * Size)) {}

  // For leaves whose numbers take two bytes. `bits` has room for 16, and starts with the low ones.
  FF_NOINLINE void collect_large(Rows* bits, int n_eights, int tree) {
    for (int j = n_eights - 2; j > 0; --j) entered[j].set(entered[j] | entered[j + 1]);
    for (int k = kLowBits, step = 1; k < 16; ++k, step *= 2) {
      Rows parity = Rows::filled(0);
      for (int j = step; j < n_eights; j += step) (parity = parity ^ entered[j]).keep_whole();
      bits[k].set(parity);
    }
    queue.flush(tree, tree + 1);
    uint8_t* bytes = queue.bytes;
    bytes_from_masks(bits, bytes), bytes_from_masks(bits + 8, bytes + 8 * Size);
    for (int row = 0; row < 8 * Size; ++row) leaves[row] = bytes[row] | bytes[8 * Size + row] << 8;
    collect<uint32_t>(queue.block, {tree, 1, 0, queue.block.n_rows, leaves, 0, 1});
  }

  // Collects the block's trees. `Test::rows` makes a split's test from the masks, after
  // `prepare(tree)`.
  template <class Test, class Prepare>
  FF_NOINLINE FF_FLATTEN void run(Rows* all_masks, Prepare prepare) {
    // Copies, which the stores of masks cannot alias.
    const SweptSplits splits = this->splits;
    Rows* const entered = this->entered;
    const MaskArray<Size> masks(all_masks), passed = this->start();
    for (int tree = queue.block.first_tree, stop = queue.block.stop_tree; tree < stop; ++tree) {
      prepare(tree);
      const SweptTree<Test, Size> swept(splits, tree, masks, passed, entered);
      const int n_eights = int(swept.entered - entered);
      if (n_eights > 32) {
        Rows bits[16];
        FF_UNROLL
        for (int k = 0; k < kLowBits; ++k) bits[k].set(swept.low[k]);
        collect_large(bits, n_eights, tree);
        continue;
      }
      uint8_t* bytes = queue.place_for(tree);
      if (n_eights <= 2)
        number_leaves<4>(swept.low, entered, n_eights, bytes);
      else if (n_eights <= 4)
        number_leaves<5>(swept.low, entered, n_eights, bytes);
      else if (n_eights <= 8)
        number_leaves<6>(swept.low, entered, n_eights, bytes);
      else
        number_leaves<8>(swept.low, entered, n_eights, bytes);
      queue.push(tree);
    }
  }
};

// The test of a split that has a mask of its own.
template <class AnySplit>
struct OneMask {
  using Split = AnySplit;

  template <int Size>
  static FF_INLINE Mask<Size> rows(const MaskArray<Size>& masks, Split split) {
    return masks.at(split.first(), 0);
  }
};

// The test of a split that names a high digit and a low one; see conditions.hpp.
struct JoinedDigits {
  using Split = SweptSplit;

  template <int Size>
  static FF_INLINE Mask<Size> rows(const MaskArray<Size>& masks, Split split) {
    const size_t high = split.first();
    return masks.at(high, 1) | (masks.at(high, 0) & masks.at(split.second(), 0));
  }
};

}  // namespace
}  // namespace fastforest
