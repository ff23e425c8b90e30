#include "tensord/platform/sip_hash.h"

#include <cstddef>
#include <cstring>

#include "absl/numeric/bits.h"

namespace tensord {

uint64_t SipHash(const SipHashKey& key, std::string_view bytes) {
  uint64_t v0 = key[0] ^ 0x736f6d6570736575;
  uint64_t v1 = key[1] ^ 0x646f72616e646f6d;
  uint64_t v2 = key[0] ^ 0x6c7967656e657261;
  uint64_t v3 = key[1] ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      v0 += v1;
      v2 += v3;
      v1 = absl::rotl(v1, 13) ^ v0;
      v3 = absl::rotl(v3, 16) ^ v2;
      v0 = absl::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = absl::rotl(v1, 17) ^ v2;
      v3 = absl::rotl(v3, 21) ^ v0;
      v2 = absl::rotl(v2, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    v3 ^= word;
    mix(2);
    v0 ^= word;
  };

  uint64_t last = uint64_t{bytes.size()} << 56;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    absorb(word);
  }
  for (size_t i = 0; i < bytes.size(); ++i)
    last |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  absorb(last);
  v2 ^= 0xFF;
  mix(4);
  return v0 ^ v1 ^ v2 ^ v3;
}

}  // namespace tensord
