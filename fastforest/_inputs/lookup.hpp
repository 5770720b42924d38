// A hash table from a category, which is text or a number, to the double that it is read as.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <string>
#include <vector>

namespace fastforest {

// For each size up to 16, the bits of two words that so many bytes fill.
constexpr struct Masks {
  uint64_t of_size[17][2] = {};
  constexpr Masks() {
    for (int size = 0; size <= 16; ++size)
      for (int at = 0; at < size; ++at) of_size[size][at / 8] |= uint64_t(255) << at % 8 * 8;
  }
} kMasks;

class Lookup {
 public:
  // Must come first. A seed that differs by process keeps a file from choosing its collisions.
  void reserve(size_t n_keys, uint64_t seed) {
    // A collision costs a mispredicted branch, so tables that stay in the cache are kept sparse.
    const size_t wanted = n_keys <= 128 ? 16 * n_keys : n_keys <= 1024 ? 2048 : 2 * n_keys;
    size_t size = 2;
    for (shift_ = 63; size < wanted; size *= 2) --shift_;
    slots_.assign(size, Slot{});
    last_ = size - 1;
    seed_ = seed;
  }

  // The first value of a key stays.
  void add_text(const char* text, size_t size, double value) {
    if (add(text_key(text, size), text, value) && size > kShort) long_texts_.append(text, size);
  }
  void add_integer(int64_t number, double value) { add(integer_key(number), nullptr, value); }
  void add_real(double number, double value) { add(real_key(number), nullptr, value); }

  bool find_text(const char* text, size_t size, double* out) const {
    return find(text_key(text, size), text, out);
  }
  // The same, but faster, where `room` bytes can be read: at least 9, and `size`.
  bool find_padded_text(const char* text, size_t size, size_t room, double* out) const {
    if (size > kShort) return find_text(text, size, out);
    const uint64_t* masks = kMasks.of_size[size];
    const uint64_t second = word<uint64_t>(text + room - 8) >> 8 * (kShort - room);
    return find({word<uint64_t>(text) & masks[0], second & masks[1], int64_t(size)}, nullptr, out);
  }
  bool find_integer(int64_t number, double* out) const {
    return find(integer_key(number), nullptr, out);
  }
  bool find_real(double number, double* out) const { return find(real_key(number), nullptr, out); }

 private:
  static constexpr size_t kShort = 16;
  static constexpr int64_t kEmpty = -1, kInteger = -2, kReal = -3;

  // The words hold a short text, padded with zeros. Of a long one, `first` is a hash.
  struct Key {
    uint64_t first, second;
    int64_t size;
  };
  // For a long text, `key.second` is its place in `long_texts_`.
  struct Slot {
    Key key = {0, 0, kEmpty};
    double value = 0;
  };

  template <class Word>
  static uint64_t word(const char* bytes) {
    Word value;
    memcpy(&value, bytes, sizeof value);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return __builtin_bswap64(value) >> 8 * (8 - sizeof value);
#else
    return value;
#endif
  }

  static uint64_t mix(uint64_t state, uint64_t more) {
    state *= 0x9e3779b97f4a7c15;
    return (state ^ state >> 32) + more;
  }

  static const char* or_zeros(bool is_there, const char* text, size_t offset) {
    static constexpr char kZeros[8] = {};
    const uintptr_t zeros = uintptr_t(kZeros), mask = 0 - uintptr_t(is_there);
    return reinterpret_cast<const char*>(zeros ^ ((zeros ^ (uintptr_t(text) + offset)) & mask));
  }

  Key text_key(const char* text, size_t size) const {
    const int64_t n = int64_t(size);
    if (size - 1 < kShort) {
      // Loads that overlap as needed, since a branch on the size is often mispredicted. Those
      // that the text is too short for read zeros instead.
      const size_t step = size < 8 ? (size - 4) & 3 : 4;
      const char *first = or_zeros(size >= 4, text, 0), *last = or_zeros(size > 8, text, size - 8);
      const uint64_t bytes = word<uint8_t>(text) | word<uint8_t>(text + size / 2) << (4 * size & 8) |
                             word<uint8_t>(text + size - 1) << (8 * (size - 1) & 24);
      return {word<uint32_t>(first) | word<uint32_t>(first + step) << 8 * step |
                  (bytes & (0 - uint64_t(size < 4))),
              word<uint64_t>(last) >> (8 * (kShort - size) & 63), n};
    }
    if (size == 0) return {0, 0, 0};
    uint64_t state = seed_;
    for (size_t at = 0; at + 8 < size; at += 8) state = mix(state, word<uint64_t>(text + at));
    return {mix(state, word<uint64_t>(text + size - 8)), 0, n};
  }

  static Key integer_key(int64_t number) { return {uint64_t(number), 0, kInteger}; }

  // Equal numbers have equal keys, whatever their types.
  static Key real_key(double number) {
    if (number >= -0x1p63 && number < 0x1p63 && double(int64_t(number)) == number)
      return integer_key(int64_t(number));
    return {word<uint64_t>(reinterpret_cast<const char*>(&number)), 0, kReal};
  }

  // The slot that holds the key, or else the empty one where it belongs.
  size_t place_of(const Key& key, const char* text) const {
    const uint64_t hash = (key.first ^ seed_) * 0x9e3779b97f4a7c15 +
                          ((key.second + key.size) ^ seed_) * 0xd6e8feb86659fd93;
    for (size_t at = hash >> shift_;; at = (at + 1) & last_) {
      const Key& held = slots_.data()[at].key;
      if (held.first == key.first && held.size == key.size &&
          (!text || key.size <= int64_t(kShort)
               ? held.second == key.second
               : !memcmp(&long_texts_[held.second], text, key.size)))
        return at;
      if (held.size == kEmpty) return at;
    }
  }

  bool add(Key key, const char* text, double value) {
    Slot& slot = slots_[place_of(key, text)];
    if (slot.key.size != kEmpty) return false;
    if (key.size > int64_t(kShort)) key.second = long_texts_.size();
    slot = {key, value};
    return true;
  }

  bool find(const Key& key, const char* text, double* out) const {
    const Slot& slot = slots_.data()[place_of(key, text)];
    *out = slot.value;
    return slot.key.size != kEmpty;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(2);
  std::string long_texts_;
  uint64_t seed_ = 0;
  size_t last_ = 1;
  int shift_ = 63;
};

}  // namespace fastforest
