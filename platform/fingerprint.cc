#include "tensord/platform/fingerprint.h"

#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/numeric/bits.h"

namespace tensord {
namespace {

using absl::rotr;

constexpr uint64_t kPrime0 = 0xc3a5c85c97cb3127;
constexpr uint64_t kPrime1 = 0xb492b66fbe98f273;
constexpr uint64_t kPrime2 = 0x9ae16a3b2f90404f;

template <typename Word = uint64_t>
uint64_t Load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint64_t Fold(uint64_t value) { return value ^ (value >> 47); }

uint64_t Merge(uint64_t a, uint64_t b, uint64_t factor) {
  return Fold((b ^ Fold((a ^ b) * factor)) * factor) * factor;
}

uint64_t UpTo16(const char* bytes, size_t size) {
  const char* const end = bytes + size;
  const uint64_t factor = kPrime2 + 2 * size;
  if (size >= 8) {
    const uint64_t head = Load(bytes) + kPrime2;
    const uint64_t tail = Load(end - 8);
    return Merge(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) return Merge(size + (Load<uint32_t>(bytes) << 3), Load<uint32_t>(end - 4), factor);
  if (size == 0) return kPrime2;
  const uint64_t head = Load<uint8_t>(bytes) + (Load<uint8_t>(bytes + size / 2) << 8);
  const uint64_t tail = size + (Load<uint8_t>(end - 1) << 2);
  return Fold((head * kPrime2) ^ (tail * kPrime0)) * kPrime2;
}

uint64_t UpTo64(const char* bytes, size_t size) {
  const char* const end = bytes + size;
  const uint64_t factor = kPrime2 + 2 * size;
  const uint64_t a = Load(bytes) * (size <= 32 ? kPrime1 : kPrime2);
  const uint64_t b = Load(bytes + 8);
  const uint64_t c = Load(end - 8) * factor;
  const uint64_t sum = rotr(a + b, 43) + rotr(c, 30) + Load(end - 16) * kPrime2;
  const uint64_t outer = Merge(sum, a + rotr(b + kPrime2, 18) + c, factor);
  if (size <= 32) return outer;
  const uint64_t d = Load(bytes + 16) * factor;
  const uint64_t e = Load(bytes + 24);
  const uint64_t f = (sum + Load(end - 32)) * factor;
  const uint64_t g = (outer + Load(end - 24)) * factor;
  return Merge(rotr(d + e, 43) + rotr(f, 30) + g, d + rotr(e + a, 18) + f, factor);
}

struct Lane {
  uint64_t low = 0;
  uint64_t high = 0;
};

// Takes in 32 bytes.
Lane Absorb(const char* bytes, uint64_t low, uint64_t high) {
  const uint64_t head = low + Load(bytes);
  const uint64_t body = head + Load(bytes + 8) + Load(bytes + 16);
  const uint64_t tail = Load(bytes + 24);
  return {body + tail, rotr(high + head + tail, 21) + rotr(body, 44) + head};
}

// The state of the hashes of long inputs.
struct Mixer {
  // Takes in 64 bytes.
  void Take(const char* block, uint64_t factor, uint64_t weight) {
    x = (rotr(x + y + v.low + Load(block + 8), 37) * factor) ^ (w.high * weight);
    y = rotr(y + v.high + Load(block + 48), 42) * factor + v.low * weight + Load(block + 40);
    z = rotr(z + w.low, 33) * factor;
    v = Absorb(block, v.high * factor, x + w.low);
    w = Absorb(block + 32, z + w.high, y + Load(block + 16));
    std::swap(x, z);
  }

  uint64_t x = 0;
  uint64_t y = 0;
  uint64_t z = 0;
  Lane v;
  Lane w;
};

uint64_t Over64(const char* bytes, size_t size) {
  constexpr uint64_t kSeed = 81;
  Mixer mixer;
  auto& [x, y, z, v, w] = mixer;
  x = kSeed * kPrime2 + Load(bytes);
  y = kSeed * kPrime1 + 113;
  z = Fold(y * kPrime2 + 113) * kPrime2;
  for (size_t at = 0; at + 64 < size; at += 64) mixer.Take(bytes + at, kPrime1, 1);

  // The last block overlaps the one before it.
  const uint64_t factor = kPrime1 + ((z & 0xFF) << 1);
  w.low += (size - 1) % 64;
  v.low += w.low;
  w.low += v.low;
  mixer.Take(bytes + size - 64, factor, 9);
  return Merge(Merge(v.low, w.low, factor) + Fold(y) * kPrime0 + z,
               Merge(v.high, w.high, factor) + x, factor);
}

uint64_t Merge(uint64_t a, uint64_t b) { return Merge(a, b, 0x9ddfea08eb382d69); }

Lane WideUnder128(const char* bytes, size_t size, Lane seed) {
  const auto scramble = [](uint64_t word) { return Fold(word * kPrime1) * kPrime1; };
  auto [a, b] = seed;
  uint64_t c = 0;
  uint64_t d = 0;
  if (size <= 16) {
    a = scramble(a);
    c = b * kPrime1 + UpTo16(bytes, size);
    d = Fold(a + (size >= 8 ? Load(bytes) : c));
  } else {
    c = Merge(Load(bytes + size - 8) + kPrime1, a);
    d = Merge(b + size, c + Load(bytes + size - 16));
    a += d;
  }
  for (size_t at = 0; at + 16 < size; at += 16) {
    a = (a ^ scramble(Load(bytes + at))) * kPrime1;
    c = (c ^ scramble(Load(bytes + at + 8))) * kPrime1;
    b ^= a;
    d ^= c;
  }
  return {Merge(a, c) ^ Merge(d, b), Merge(Merge(d, b), Merge(a, c))};
}

Lane WideFrom128(const char* bytes, size_t size, Lane seed) {
  Mixer mixer = {seed.low, seed.high, size * kPrime1, {}, {}};
  auto& [x, y, z, v, w] = mixer;
  v.low = rotr(y ^ kPrime1, 49) * kPrime1 + Load(bytes);
  v.high = rotr(v.low, 42) * kPrime1 + Load(bytes + 8);
  w = {rotr(y + z, 35) * kPrime1 + x, rotr(x + Load(bytes + 88), 53) * kPrime1};
  const size_t whole = size / 128 * 128;
  for (size_t at = 0; at < whole; at += 64) mixer.Take(bytes + at, kPrime1, 1);
  x += rotr(v.low + z, 49) * kPrime0;
  y = y * kPrime0 + rotr(w.high, 37);
  z = z * kPrime0 + rotr(w.low, 27);
  w.low *= 9;
  v.low *= kPrime0;
  // The rest, from the end.
  for (size_t end = size; end > whole; end -= 32) {
    y = rotr(x + y, 42) * kPrime0 + v.high;
    w.low += Load(bytes + end - 16);
    x = x * kPrime0 + w.low;
    z += w.high + Load(bytes + end - 32);
    w.high += v.low;
    v = Absorb(bytes + end - 32, v.low + z, v.high);
    v.low *= kPrime0;
  }
  x = Merge(x, v.low);
  y = Merge(y + z, w.low);
  return {Merge(x + v.high, w.high) + y, Merge(x + w.high, y + v.high)};
}

}  // namespace

uint64_t Fingerprint64(std::string_view bytes) {
  if (bytes.size() <= 16) return UpTo16(bytes.data(), bytes.size());
  if (bytes.size() <= 64) return UpTo64(bytes.data(), bytes.size());
  return Over64(bytes.data(), bytes.size());
}

std::array<uint64_t, 2> Fingerprint128(std::string_view bytes) {
  Lane seed = {kPrime0, kPrime1};
  if (bytes.size() >= 16) {
    const char* const start = bytes.data();
    seed = {Load(start), Load(start + 8) + kPrime0};
    bytes.remove_prefix(16);
  }
  const Lane hash =
      (bytes.size() < 128 ? WideUnder128 : WideFrom128)(bytes.data(), bytes.size(), seed);
  return {hash.low, hash.high};
}

}  // namespace tensord
