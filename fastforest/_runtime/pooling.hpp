// Pools the training samples in the leaves that a row reaches, and takes quantiles of them.
//
// The targets ascend, so counting samples by position sorts them. Memory limits the speed: `Word`,
// the type of both entries and counts, is 16 bits wide wherever that is enough.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

namespace fastforest {

// An entry is a target's position, and below it how often the leaf holds that target.
constexpr int kRepeatBits = 2, kRepeatMask = (1 << kRepeatBits) - 1;
// Entries are copied this many bytes at a time, so as many must follow the last one.
constexpr int kCopiedBytes = 32;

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

// Writes the entries of leaves whose positions are `positions[bounds[i]:bounds[i + 1]]`, and where
// each leaf's entries start. Unless it `merges` repeats, the samples keep their order.
inline void pack_leaves(const int64_t* bounds, int64_t n_leaves, const int32_t* positions,
                        int64_t n_targets, bool merges, uint32_t* starts, uint32_t* entries) {
  std::vector<uint32_t> ends(n_targets);  // of each target's latest entry
  uint32_t size = starts[0] = 0;
  for (int64_t leaf = 0; leaf < n_leaves; starts[++leaf] = size) {
    for (int64_t i = bounds[leaf]; i < bounds[leaf + 1]; ++i) {
      uint32_t& end = ends[positions[i]];
      if (merges && end > starts[leaf] && (entries[end - 1] & kRepeatMask) != kRepeatMask)
        ++entries[end - 1];
      else
        entries[size] = uint32_t(positions[i]) << kRepeatBits | 1, end = ++size;
    }
  }
}

template <class Word>
class Pool {
 public:
  Pool(const uint32_t* starts, const Word* entries, size_t largest_leaf, const double* targets,
       size_t n_targets)
      : starts(starts), entries(entries), largest_leaf(largest_leaf), targets(targets) {
    while (size_t(2) << 2 * shift < n_targets) ++shift;
    group_counts.resize((n_targets >> shift) + 1);
    counts.resize(group_counts.size() << shift);
  }

  // Writes a result for each row of leaf numbers and each level. Without levels, that is the mean.
  // If `counted`, a sample that is held several times is weighted, and otherwise it is repeated.
  void run(const double* leaves, size_t n_rows, size_t n_trees, const double* levels,
           size_t n_levels, bool counted, double* out) {
    // An odd number of cache lines, so that the rows do not compete for the same sets.
    const size_t step = (((largest_leaf * n_trees + kCopied) / kPerLine + 1) | 1) * kPerLine;
    const size_t at_once =
        std::min(n_rows, std::clamp<size_t>(kGatheredBytes / sizeof(Word) / step, 1, kMostRows));
    const std::unique_ptr<Word[]> gathered(new Word[at_once * step]);
    Word* ends[kMostRows];
    for (size_t first = 0; first < n_rows; first += at_once) {
      const size_t count = std::min(at_once, n_rows - first);
      for (size_t row = 0; row < count; ++row) ends[row] = &gathered[row * step];
      gather(leaves + first * n_trees, count, n_trees, ends);
      for (size_t row = 0; row < count; ++row) {
        held = &gathered[row * step], n_held = ends[row] - held;
        count_held();
        for (const double* level = levels; level < levels + n_levels; ++level)
          *out++ = !size ? NAN : counted ? counted_quantile(*level) : pooled_quantile(*level);
        if (!n_levels) *out++ = !size ? NAN : (counted ? counted_sum() : pooled_sum()) / size;
        clear();
      }
    }
  }

 private:
  static constexpr size_t kMostRows = 128, kGatheredBytes = 1 << 20;
  static constexpr int kCopied = kCopiedBytes / sizeof(Word), kPerLine = 64 / sizeof(Word);
  static constexpr int kLeastShift = 6;
  // Adding up and clearing this many bytes of counts takes as long as doing that for one entry.
  static constexpr int kBytesPerEntry = 64;

  const uint32_t* const starts;
  const Word* const entries;
  const size_t largest_leaf;
  const double* const targets;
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

  // Appends the entries of each row's leaves at its end. A tree at a time, rows share cache lines.
  void gather(const double* leaves, size_t n_rows, size_t n_trees, Word** ends) const {
    const uint32_t* const all_bounds = starts;
    const Word* const all_entries = entries;
    for (size_t tree = 0; tree < n_trees; ++tree) {
      // In a pass of their own, the cache misses overlap.
      uint32_t bounds[kMostRows][2];
      for (size_t row = 0; row < n_rows; ++row) {
        std::memcpy(bounds[row], all_bounds + int64_t(leaves[row * n_trees + tree]), 8);
        prefetch(all_entries + bounds[row][0]);
      }
      for (size_t row = 0; row < n_rows; ++row) {
        const Word* first = all_entries + bounds[row][0];
        const size_t length = bounds[row][1] - bounds[row][0];
        Word* out = ends[row];
        ends[row] += length;
        // Copies of a fixed length spare mispredicted branches.
        size_t done = 0;
        do std::memcpy(out + done, first + done, kCopiedBytes);
        while ((done += kCopied) < length);
      }
    }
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
    Word total = 0;
    for (const Word group_count : group_counts) total += group_count;
    size = total;
  }

  void clear() {
    if (is_dense()) return std::fill(counts.begin(), counts.end(), 0);
    for (size_t i = 0; i < n_held; ++i) counts[held[i] >> kRepeatBits] = 0;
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
