#include "tensord/platform/hash.h"

#include <cstring>

namespace tensord {

uint64_t Hash64(std::string_view bytes, uint64_t seed) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t value) { return value ^ (value >> 47); };
  uint64_t hash = seed ^ (bytes.size() * kMultiplier);
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    hash = (hash ^ (fold(word * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (!bytes.empty()) {
    uint64_t tail = 0;
    std::memcpy(&tail, bytes.data(), bytes.size());
    hash = (hash ^ tail) * kMultiplier;
  }
  return fold(fold(hash) * kMultiplier);
}

}  // namespace tensord
