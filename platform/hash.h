// TensorFlow's 64-bit hashes. Their values cross the wire, so they must equal stock's.
#ifndef TENSORD_PLATFORM_HASH_H_
#define TENSORD_PLATFORM_HASH_H_

#include <cstdint>
#include <string_view>

namespace tensord {

// MurmurHash64A.
uint64_t Hash64(std::string_view bytes, uint64_t seed = 0xDECAFCAFFE);

constexpr uint64_t Hash64Combine(uint64_t a, uint64_t b) {
  return a ^ (b + 0x9e3779b97f4a7800 + (a << 10) + (a >> 4));
}

}  // namespace tensord

#endif  // TENSORD_PLATFORM_HASH_H_
