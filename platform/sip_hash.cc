#include "tensord/platform/sip_hash.h"

#include "sodium/crypto_shorthash_siphash24.h"

namespace tensord {

uint64_t SipHash(const SipHashKey& key, std::string_view bytes) {
  uint64_t hash = 0;
  crypto_shorthash_siphash24(reinterpret_cast<unsigned char*>(&hash),
                             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                             reinterpret_cast<const unsigned char*>(key.data()));
  return hash;
}

}  // namespace tensord
