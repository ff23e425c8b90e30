#ifndef TENSORD_PLATFORM_SIP_HASH_H_
#define TENSORD_PLATFORM_SIP_HASH_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace tensord {

using SipHashKey = std::array<uint64_t, 2>;

// SipHash-2-4, from libsodium. OpenSSL offers it only through an EVP_MAC context, which would have
// to be set up again for each of a batch's short strings.
uint64_t SipHash(const SipHashKey& key, std::string_view bytes);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SIP_HASH_H_
