// Hashes whose values never change, since they choose the rows of trained embeddings.
#ifndef TENSORD_PLATFORM_FINGERPRINT_H_
#define TENSORD_PLATFORM_FINGERPRINT_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace tensord {

// FarmHash's functions of these names. The second gives the low half first.
uint64_t Fingerprint64(std::string_view bytes);
std::array<uint64_t, 2> Fingerprint128(std::string_view bytes);

// The fingerprint of a pair of fingerprints, as TensorFlow defines it.
constexpr uint64_t FingerprintCat64(uint64_t first, uint64_t second) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t value) { return value ^ (value >> 47); };
  const uint64_t mixed = first ^ kMultiplier ^ (fold(second * kMultiplier) * kMultiplier);
  return fold(fold(mixed * kMultiplier) * kMultiplier);
}

}  // namespace tensord

#endif  // TENSORD_PLATFORM_FINGERPRINT_H_
