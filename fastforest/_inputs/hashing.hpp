// The hash of a category: the low 32 bits of version 1.0.2 of the CityHash64 algorithm.
// Later versions of the algorithm give other values.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

namespace fastforest {
namespace city {

constexpr uint64_t k0 = 0xc3a5c85c97cb3127, k1 = 0xb492b66fbe98f273;
constexpr uint64_t k2 = 0x9ae16a3b2f90404f, k3 = 0xc949d7c7509e6557;

template <class Word = uint64_t>
inline uint64_t word(const char* bytes) {
  Word value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

inline uint64_t rotate(uint64_t x, size_t by) { return x >> by | x << (64 - by); }
inline uint64_t fold(uint64_t x) { return x ^ x >> 47; }

inline uint64_t join(uint64_t low, uint64_t high) {
  constexpr uint64_t kFactor = 0x9ddfea08eb382d69;
  return fold((high ^ fold((low ^ high) * kFactor)) * kFactor) * kFactor;
}

struct Pair {
  uint64_t first, second;
};

inline uint64_t up_to_16(const char* text, size_t size) {
  if (size > 8) {
    const uint64_t last = word(text + size - 8);
    return join(word(text), rotate(last + size, size)) ^ last;
  }
  if (size >= 4) return join(size + 8 * word<uint32_t>(text), word<uint32_t>(text + size - 4));
  if (size == 0) return k2;
  const uint64_t front = word<uint8_t>(text) + 256 * word<uint8_t>(text + size / 2);
  return fold(front * k2 ^ (size + 4 * word<uint8_t>(text + size - 1)) * k3) * k2;
}

inline uint64_t up_to_32(const char* text, size_t size) {
  const uint64_t a = word(text) * k1, b = word(text + 8);
  const uint64_t c = word(text + size - 8) * k2, d = word(text + size - 16) * k0;
  return join(rotate(a - b, 43) + rotate(c, 30) + d, a + rotate(b ^ k3, 20) - c + size);
}

// Mixes the last three words of 32 bytes into `start`.
inline Pair mix_half(const char* text, uint64_t start) {
  const uint64_t one = start + word(text + 8), two = one + word(text + 16), last = word(text + 24);
  return {two + last,
          rotate(start + last, 52) + rotate(start, 37) + rotate(one, 7) + rotate(two, 31)};
}

inline uint64_t up_to_64(const char* text, size_t size) {
  const char* end = text + size;
  const Pair front = mix_half(text, word(text) + (size + word(end - 16)) * k0);
  const Pair back = mix_half(end - 32, word(text + 16) + word(end - 32));
  const uint64_t both = fold((front.first + back.second) * k2 + (back.first + front.second) * k0);
  return fold(both * k0 + front.second) * k2;
}

inline Pair mix_32_bytes(const char* text, uint64_t a, uint64_t b) {
  const uint64_t one = a + word(text), three = one + word(text + 8) + word(text + 16);
  const uint64_t last = word(text + 24);
  return {three + last, rotate(b + one + last, 21) + rotate(three, 44) + one};
}

inline uint64_t past_64(const char* text, size_t size) {
  const char* end = text + size;
  uint64_t y = word(end - 16) ^ k1;
  Pair v = mix_32_bytes(end - 64, size, y), w = mix_32_bytes(end - 32, size * k1, k0);
  uint64_t z = (word(end - 56) ^ k0) + fold(v.second) * k1;
  uint64_t x = rotate(z + word(text), 39) * k1;
  y = rotate(y, 33) * k1;
  for (; end - text > 64; text += 64) {
    const uint64_t next_z = rotate(x + y + v.first + word(text + 16), 37) * k1 ^ w.second;
    y = rotate(y + v.second + word(text + 48), 42) * k1 ^ v.first;
    x = rotate(z ^ w.first, 33);
    z = next_z;
    v = mix_32_bytes(text, v.second * k1, z + w.first);
    w = mix_32_bytes(text + 32, x + w.second, y);
  }
  return join(join(v.first, w.first) + fold(y) * k1 + z, join(v.second, w.second) + x);
}

}  // namespace city

inline int32_t hash_short_text(const char* text, size_t size) {
  return int32_t(uint32_t(size <= 16 ? city::up_to_16(text, size) : city::up_to_32(text, size)));
}

inline int32_t hash_text(const char* text, size_t size) {
  if (size <= 32) return hash_short_text(text, size);
  return int32_t(uint32_t(size <= 64 ? city::up_to_64(text, size) : city::past_64(text, size)));
}

// An integer has the hash of its decimal text.
inline int32_t hash_unsigned(uint64_t magnitude, bool is_negative = false) {
  char digits[24];
  char *end = digits + sizeof digits, *first = end;
  do *--first = char('0' + magnitude % 10);
  while (magnitude /= 10);
  if (is_negative) *--first = '-';
  return hash_short_text(first, end - first);
}

inline int32_t hash_integer(int64_t value) {
  return hash_unsigned(value < 0 ? 0 - uint64_t(value) : uint64_t(value), value < 0);
}

}  // namespace fastforest
