// The training samples that the leaves of a quantile forest hold, packed for pooling.hpp.
//
// A sample is a position among the ascending targets. Where leaves are large, the positions are cut
// into bands, and a leaf's part of each band can be read alone. Memory limits the speed: `Word` is
// 16 bits wide wherever that is enough.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace fastforest {

// An entry is a target's position, and below it how often the leaf holds that target.
constexpr int kRepeatBits = 2, kRepeatMask = (1 << kRepeatBits) - 1;
// Entries are copied this many bytes at a time, so as many must follow the last one.
constexpr int kCopiedBytes = 64;

template <class Word>
struct LeafSamples {
  static constexpr size_t kBandsAtOnce = 16 / sizeof(Word);

  size_t n_bands = 1, largest_leaf = 0;
  int band_shift = 31;
  // Where the entries of each band of each leaf start.
  std::vector<uint32_t> starts;
  std::vector<Word> entries;
  // With several bands: for each leaf, its samples in each band, then its highest position in each.
  std::vector<Word> summaries;

  // Leaf i holds `positions[bounds[i]:bounds[i + 1]]`. If it `keeps_order`, no repeats are merged.
  LeafSamples(const int64_t* bounds, size_t n_leaves, const int32_t* positions, size_t n_targets,
              bool keeps_order) {
    if (!keeps_order) choose_bands(double(bounds[n_leaves]) / n_leaves, n_targets);
    starts.reserve(n_leaves * n_bands + 1);
    entries.reserve(bounds[n_leaves] + kCopiedBytes);
    summaries.resize(n_bands > 1 ? 2 * n_bands * n_leaves : 0);
    std::vector<uint32_t> ends(n_targets);  // of each target's latest entry
    std::vector<int32_t> sorted;
    for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
      const int32_t *sample = positions + bounds[leaf], *stop = positions + bounds[leaf + 1];
      largest_leaf = std::max<size_t>(largest_leaf, stop - sample);
      if (n_bands > 1) {
        sorted.resize(stop - sample);
        sort_by_band(sample, sorted, &summaries[2 * n_bands * leaf]);
        sample = sorted.data(), stop = sample + sorted.size();
      }
      for (size_t band = 0; band < n_bands; ++band) {
        starts.push_back(uint32_t(entries.size()));
        for (; sample < stop && size_t(*sample >> band_shift) == band; ++sample) {
          uint32_t& end = ends[*sample];
          if (keeps_order || end <= starts.back() || !(~entries[end - 1] & kRepeatMask)) {
            entries.push_back(Word(uint32_t(*sample) << kRepeatBits));
            end = uint32_t(entries.size());
          }
          ++entries[end - 1];
        }
      }
    }
    starts.push_back(uint32_t(entries.size()));
    entries.resize(entries.size() + kCopiedBytes);
    entries.shrink_to_fit();
  }

 private:
  // More bands leave fewer entries to count, and take longer to add up.
  void choose_bands(double leaf_size, size_t n_targets) {
    const double most = std::min({leaf_size / 3, 3 * std::sqrt(leaf_size), double(n_targets)});
    if (most < 16) return;
    for (band_shift = 0; (n_targets >> band_shift) >= most;) ++band_shift;
    n_bands = ((n_targets >> band_shift) / kBandsAtOnce + 1) * kBandsAtOnce;
  }

  // Also writes the leaf's summary.
  void sort_by_band(const int32_t* samples, std::vector<int32_t>& sorted, Word* summary) const {
    Word *sizes = summary, *highest = summary + n_bands;
    for (size_t i = 0; i < sorted.size(); ++i) {
      const size_t band = samples[i] >> band_shift;
      ++sizes[band], highest[band] = std::max(highest[band], Word(samples[i]));
    }
    std::vector<size_t> places(n_bands);
    for (size_t band = 1; band < n_bands; ++band) places[band] = places[band - 1] + sizes[band - 1];
    for (size_t i = 0; i < sorted.size(); ++i)
      sorted[places[samples[i] >> band_shift]++] = samples[i];
  }
};

}  // namespace fastforest
