// Pools the training samples in the leaves that a row reaches, and takes quantiles of them.
//
// The targets ascend, so counting samples by position sorts them. Memory limits the speed: `Word`,
// the type of both entries and counts, is 16 bits wide wherever that is enough.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace fastforest {

// An entry is a target's position, and below it how often the leaf holds that target, less one.
constexpr int kRepeatBits = 2, kRepeatMask = (1 << kRepeatBits) - 1;
// Entries are copied this many bytes at a time, so as many must follow the last one.
constexpr int kCopiedBytes = 32;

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
        entries[size] = uint32_t(positions[i]) << kRepeatBits, end = ++size;
    }
  }
}

template <class Word>
class Pool {
 public:
  Pool(const uint32_t* starts, const Word* entries, const double* targets, size_t n_targets)
      : starts(starts), entries(entries), targets(targets) {
    while (size_t(2) << 2 * shift < n_targets) ++shift;
    group_counts.resize((n_targets >> shift) + 1);
    counts.resize(group_counts.size() << shift);
  }

  // Writes a result for each row of leaf numbers and each level. Without levels, that is the mean.
  // If `counted`, a sample that is held several times is weighted, and otherwise it is repeated.
  void run(const double* leaves, size_t n_rows, size_t n_trees, const double* levels,
           size_t n_levels, bool counted, double* out) {
    const auto row_at = [=](size_t row) { return leaves + std::min(row, n_rows - 1) * n_trees; };
    for (size_t row = 0; row < n_rows; ++row) {
      gather(row_at(row), n_trees);
      count(row_at(row + 1), row_at(row + 2), n_trees);
      for (const double* level = levels; level < levels + n_levels; ++level)
        *out++ = !size ? NAN : counted ? counted_quantile(*level) : pooled_quantile(*level);
      if (!n_levels) *out++ = !size ? NAN : (counted ? counted_sum() : pooled_sum()) / size;
      clear();
    }
  }

 private:
  static constexpr int kCopied = kCopiedBytes / sizeof(Word), kPerLine = 64 / sizeof(Word);
  static constexpr int kLeastShift = 6;
  // Adding up and clearing this many bytes of counts takes as long as doing that for one entry.
  static constexpr int kBytesPerEntry = 64;

  const uint32_t* const starts;
  const Word* const entries;
  const double* const targets;
  int shift = kLeastShift;
  // How often the row's leaves hold each target, and each group of 2^shift targets.
  std::vector<Word> counts, group_counts;
  std::vector<Word> held;
  std::vector<uint32_t> distinct;
  size_t n_held = 0;
  int64_t size = 0;

  static void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
    __builtin_prefetch(address);
#endif
  }

  // Reading four entries ahead of the writes spares waiting for those.
  static void tally(Word* totals, const Word* entry, size_t count, int shift) {
    const auto add = [=](size_t item) {
      totals[item >> (kRepeatBits + shift)] += Word((item & kRepeatMask) + 1);
    };
    for (; count >= 4; count -= 4, entry += 4) {
      const size_t a = entry[0], b = entry[1], c = entry[2], d = entry[3];
      add(a), add(b), add(c), add(d);
    }
    while (count--) add(*entry++);
  }

  bool is_dense() const { return counts.size() * sizeof(Word) <= kBytesPerEntry * n_held; }

  void gather(const double* leaves, size_t n_trees) {
    Word *out = held.data(), *stop = out + held.size();
    for (size_t tree = 0; tree < n_trees; ++tree) {
      const uint32_t* bounds = starts + int64_t(leaves[tree]);
      const Word* first = entries + bounds[0];
      const ptrdiff_t length = bounds[1] - bounds[0];
      if (stop - out < length + kCopied) {
        const ptrdiff_t used = out - held.data();
        held.resize(2 * (used + length + kCopied));
        out = held.data() + used, stop = held.data() + held.size();
      }
      // Copies of a fixed length spare mispredicted branches.
      ptrdiff_t done = 0;
      do std::memcpy(out + done, first + done, kCopiedBytes);
      while ((done += kCopied) < length);
      out += length;
    }
    n_held = out - held.data();
  }

  // The leaves of the next two rows come into the cache meanwhile.
  void count(const double* soon, const double* later, size_t n_trees) {
    const size_t share = n_held / std::max<size_t>(4 * n_trees, 1) * 4;
    const Word* entry = held.data();
    for (size_t tree = 0; tree < n_trees; ++tree, entry += share) {
      prefetch(starts + int64_t(later[tree]));
      const uint32_t* bounds = starts + int64_t(soon[tree]);
      const size_t first = bounds[0], last = std::max<size_t>(bounds[1], first + kCopied - 1);
      prefetch(entries + first), prefetch(entries + last);
      for (size_t ahead = kPerLine; ahead < share; ahead += kPerLine)
        prefetch(entries + std::min(first + ahead, last));
      tally(counts.data(), entry, share, 0);
    }
    tally(counts.data(), entry, n_held - n_trees * share, 0);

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
      tally(group_counts.data(), held.data(), n_held, shift);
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

  // In ascending order. Listing the samples first keeps absent targets out of the chain of sums.
  double counted_sum() {
    distinct.resize(held.size());
    uint32_t* stop = distinct.data();
    for (size_t group = 0; group < group_counts.size(); ++group) {
      if (!group_counts[group]) continue;
      for (size_t first = group << shift; first < (group + 1) << shift; first += 8)
        for (size_t i = 0; i < 8; ++i) *stop = uint32_t(first + i), stop += counts[first + i] != 0;
    }
    double total = 0;
    for (const uint32_t* at = distinct.data(); at < stop; ++at) total += targets[*at] * counts[*at];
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
