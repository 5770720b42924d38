// Pools the training samples in the leaves that a row reaches, and takes quantiles of them.
//
// The targets ascend, so counting samples by position sorts them. Only the bands in which a
// quantile lies are counted: the samples of any other band stand together at the highest one's
// position.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <type_traits>
#include <vector>

#include "leaf_samples.hpp"

namespace fastforest {

// Times eight bytes of 0 or 1, it gives them as the bits of the top byte, the first one lowest.
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
constexpr uint64_t kGathersFlags = 0x8040201008040201;
#else
constexpr uint64_t kGathersFlags = 0x0102040810204080;
#endif

#if defined(__GNUC__)
inline void prefetch(const void* address) { __builtin_prefetch(address); }
inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
#else
inline void prefetch(const void*) {}
inline int lowest_bit(uint64_t bits) { return std::ilogb(double(bits & (0 - bits))); }
#endif

template <class Word>
class Pool {
 public:
  Pool(const LeafSamples<Word>& samples, const double* targets, size_t n_targets)
      : samples(samples), targets(targets), summary(2 * samples.n_bands) {
    while (size_t(2) << 2 * shift < n_targets) ++shift;
    group_counts.resize((n_targets >> shift) + 1);
    counts.resize(group_counts.size() << shift);
  }

  // Writes a result for each row of leaf numbers and each level. Without levels, that is the mean.
  // If `counted`, a sample that is held several times is weighted, and otherwise it is repeated.
  void run(const double* leaves, size_t n_rows, size_t n_trees, const double* levels,
           size_t n_levels, bool counted, double* out) {
    const std::unique_ptr<Word[]> gathered(new Word[samples.largest_leaf * n_trees + kCopied]);
    held = gathered.get();
    spans.assign(1, {0, uint32_t(samples.n_bands)});
    for (const double* stop = leaves + n_rows * n_trees; leaves < stop; leaves += n_trees) {
      if (samples.n_bands > 1 && n_levels) choose_bands(leaves, n_trees, levels, n_levels);
      n_held = gather(leaves, n_trees, gathered.get()) - held;
      count_held();
      for (const double* level = levels; level < levels + n_levels; ++level)
        *out++ = !size ? NAN : counted ? counted_quantile(*level) : pooled_quantile(*level);
      if (!n_levels) *out++ = !size ? NAN : (counted ? counted_sum() : pooled_sum()) / size;
      clear();
    }
  }

 private:
  static constexpr int kCopied = kCopiedBytes / sizeof(Word);
  static constexpr int kLeastShift = 6;
  // Adding up and clearing this many bytes of counts takes as long as doing that for one entry.
  static constexpr int kBytesPerEntry = 64;

  // Of consecutive bands, or entries.
  struct Span {
    uint32_t first, stop;
  };

  // The samples of a band that is not counted.
  struct Lump {
    Word position, count;
  };

  const LeafSamples<Word>& samples;
  const double* const targets;
  std::vector<Word> summary;
  std::vector<uint8_t> is_wanted;
  std::vector<Span> spans, pieces;  // the bands that are counted, and their entries
  std::vector<Lump> lumps;
  int shift = kLeastShift;
  // How often the row's leaves hold each target, and each group of 2^shift targets.
  std::vector<Word> counts, group_counts;
  const Word* held = nullptr;
  size_t n_held = 0;
  int64_t size = 0;

  // Reading four entries ahead of the writes spares waiting for those.
  static void tally(Word* totals, const Word* entry, size_t count, int shift) {
    const auto add = [=](size_t item) {
      totals[item >> (kRepeatBits + shift)] += Word(item & kRepeatMask);
    };
    for (; count >= 4; count -= 4, entry += 4) {
      const size_t a = entry[0], b = entry[1], c = entry[2], d = entry[3];
      add(a), add(b), add(c), add(d);
    }
    while (count--) add(*entry++);
  }

  bool is_dense() const { return counts.size() * sizeof(Word) <= kBytesPerEntry * n_held; }

  // Lists the spans and the lumps of a row.
  void choose_bands(const double* leaves, size_t n_trees, const double* levels, size_t n_levels) {
    constexpr size_t kAtOnce = LeafSamples<Word>::kBandsAtOnce;
    const size_t n_bands = samples.n_bands;
    Word *sizes = summary.data(), *highest = sizes + n_bands;
    std::fill(summary.begin(), summary.end(), 0);
    for (size_t tree = 0; tree < n_trees; ++tree) {
      const Word* own = &samples.summaries[2 * n_bands * int64_t(leaves[tree])];
      for (size_t band = 0; band < n_bands; band += kAtOnce)
        join_bands<kAtOnce>(own + band, own + n_bands + band, sizes + band, highest + band);
    }
    std::partial_sum(sizes, sizes + n_bands, sizes);
    const int64_t last = int64_t(sizes[n_bands - 1]) - 1;
    is_wanted.assign(n_bands, false);
    for (const double* level = levels; last >= 0 && level < levels + n_levels; ++level) {
      // Both ways to interpolate read only this rank and the one before it.
      const int64_t rank = int64_t(*level * double(last) + 1);
      for (const int64_t near : {rank - 1, std::min(rank, last)})
        is_wanted[std::upper_bound(sizes, sizes + n_bands, near) - sizes] = true;
    }
    spans.clear(), lumps.clear();
    for (uint32_t band = 0; band < n_bands; ++band) {
      const Word count = Word(sizes[band] - (band ? sizes[band - 1] : 0));
      if (!is_wanted[band])
        lumps.push_back({highest[band], count});
      else if (band && is_wanted[band - 1])
        ++spans.back().stop;
      else
        spans.push_back({band, band + 1});
    }
  }

  template <size_t Count>
  static void join_bands(const Word* __restrict own_sizes, const Word* __restrict own_highest,
                         Word* __restrict sizes, Word* __restrict highest) {
    using Signed = std::make_signed_t<Word>;  // SSE2 has no unsigned maximum
    for (size_t i = 0; i < Count; ++i) {
      sizes[i] += own_sizes[i];
      highest[i] = std::max(Signed(highest[i]), Signed(own_highest[i]));
    }
  }

  // Writes the entries that a row's leaves have in the spans, and returns where they stop.
  Word* gather(const double* leaves, size_t n_trees, Word* out) {
    const uint32_t* const all_starts = samples.starts.data();
    const Word* const entries = samples.entries.data();
    const size_t n_bands = samples.n_bands;
    pieces.resize(n_trees * spans.size());
    // In a pass of their own, the cache misses overlap.
    Span* next = pieces.data();
    for (const Span span : spans) {
      for (size_t tree = 0; tree < n_trees; ++tree) {
        const uint32_t* starts = all_starts + n_bands * int64_t(leaves[tree]);
        *next++ = {starts[span.first], starts[span.stop]};
        prefetch(entries + starts[span.first]);
      }
    }
    for (const Span piece : pieces) {
      // Copies of a fixed length spare mispredicted branches.
      const size_t length = piece.stop - piece.first;
      size_t done = 0;
      do std::memcpy(out + done, entries + piece.first + done, kCopiedBytes);
      while ((done += kCopied) < length);
      out += length;
    }
    return out;
  }

  void count_held() {
    tally(counts.data(), held, n_held, 0);
    if (is_dense()) {
      const Word* own = counts.data();
      for (Word& group_count : group_counts) {
        Word total = 0;
        for (const Word* stop = own + (size_t(1) << shift); own < stop; own += 1 << kLeastShift)
          for (int i = 0; i < 1 << kLeastShift; ++i) total += own[i];
        group_count = total;
      }
    } else {
      std::fill(group_counts.begin(), group_counts.end(), 0);
      tally(group_counts.data(), held, n_held, shift);
    }
    for (const Lump lump : lumps)
      counts[lump.position] += lump.count, group_counts[lump.position >> shift] += lump.count;
    Word total = 0;
    for (const Word group_count : group_counts) total += group_count;
    size = total;
  }

  void clear() {
    if (is_dense()) return std::fill(counts.begin(), counts.end(), 0);
    for (size_t i = 0; i < n_held; ++i) counts[held[i] >> kRepeatBits] = 0;
    for (const Lump lump : lumps) counts[lump.position] = 0;
  }

  // Returns the position of the sample of that `rank`, and counts those at lower positions.
  size_t find(int64_t rank, int64_t& below) const {
    size_t place = 0;
    for (below = 0; below + group_counts[place] <= rank;) below += group_counts[place++];
    for (place <<= shift; below + counts[place] <= rank;) below += counts[place++];
    return place;
  }

  // Returns the highest position below `place` that the row holds. There must be one.
  size_t before(size_t place) const {
    while (!counts[--place])
      if (!group_counts[place >> shift]) place = place >> shift << shift;
    return place;
  }

  double value_at(int64_t rank) const {
    int64_t below;
    return targets[find(rank, below)];
  }

  // Interpolates between distinct samples. The lowest target counts, with a weight of zero.
  double counted_quantile(double level) const {
    const double span = double(size - 1);
    const int64_t rank = int64_t(level * span + 1);
    if (rank >= size) return value_at(size - 1);
    int64_t below;
    const size_t position = find(rank, below);
    const double a = targets[below ? before(position) : 0], b = targets[position];
    const double low = std::min(level, (below - 1) / span);
    const double top = std::max(level, (below + counts[position] - 1) / span);
    const double high = low + (top - low) / counts[position];
    if (a == b || level >= high) return b;
    const double share = (level - low) / (high - low);
    return share <= 0 ? a : share >= 1 ? b : a + share * (b - a);
  }

  // Interpolates between the samples, each repeated as often as it was counted.
  double pooled_quantile(double level) const {
    const double last = double(size - 1);
    const double place = std::min((level * last + 1) - 1, last), low = std::floor(place);
    const double a = value_at(int64_t(low));
    return place == low ? a : a + (place - low) * (value_at(int64_t(low) + 1) - a);
  }

  // Returns a bit for each of 64 counts, which is set unless the count is 0.
  static uint64_t nonzero_bits(const Word* own) {
    uint8_t flags[64];
    for (int i = 0; i < 64; ++i) flags[i] = own[i] != 0;
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
      uint64_t eight;
      std::memcpy(&eight, flags + i, 8);
      bits |= eight * kGathersFlags >> 56 << i;
    }
    return bits;
  }

  // In ascending order.
  double counted_sum() const {
    double total = 0;
    for (size_t first = 0; first < counts.size(); first += 64) {
      if (!group_counts[first >> shift]) continue;
      for (uint64_t bits = nonzero_bits(&counts[first]); bits; bits &= bits - 1) {
        const size_t place = first + lowest_bit(bits);
        total += targets[place] * counts[place];
      }
    }
    return total;
  }

  // In the order of the leaves, whose repeats must not have been merged.
  double pooled_sum() const {
    double total = 0;
    for (size_t i = 0; i < n_held; ++i) total += targets[held[i] >> kRepeatBits];
    return total;
  }
};

}  // namespace fastforest
