#include "tensord/platform/sip_hash.h"

#include <string>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(SipHashTest, GivesTheReferenceVectors) {
  constexpr SipHashKey kKey = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
  EXPECT_EQ(SipHash(kKey, ""), 0x726fdb47dd0e0e31);
  std::string message;
  for (char byte = 0; byte < 15; ++byte) message += byte;
  EXPECT_EQ(SipHash(kKey, message), 0xa129ca6149be45e5);
}

}  // namespace
}  // namespace tensord
