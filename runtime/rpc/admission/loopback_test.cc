#include "tensord/runtime/rpc/admission/loopback.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(LoopbackTest, KnowsEverySpelling) {
  for (const char* host : {"localhost", "LocalHost", "localhost.", "ps.localhost", "localhost4",
                           "localhost.localdomain", "127.0.0.1", "127.1", "2130706433", "0x7f.1",
                           "[::ffff:127.0.0.1]", "[::FFFF:7f00:1]"}) {
    EXPECT_EQ(LoopbackInterface(host), "127.0.0.1") << host;
  }
  for (const char* host :
       {"[::1]", "[0:0:0:0:0:0:0:1]", "[::0001]", "ip6-localhost", "ip6-loopback", "localhost6"}) {
    EXPECT_EQ(LoopbackInterface(host), "[::1]") << host;
  }
  EXPECT_EQ(LoopbackInterface("127.8.9.10"), "127.8.9.10");
}

TEST(LoopbackTest, AMistypedLoopbackAddressDoesNotMeanEveryInterface) {
  EXPECT_EQ(LoopbackInterface("127.0.0.256"), "127.0.0.256");
}

TEST(LoopbackTest, LookalikesAreNotLoopback) {
  for (const char* host : {"0.0.0.0", "[::]", "[::11]", "[1::1]", "128.0.0.1", "notlocalhost",
                           "localhost.example", "127.0.0.1.example", "[::ffff:192.0.2.1]"}) {
    EXPECT_EQ(LoopbackInterface(host), std::nullopt) << host;
  }
}

}  // namespace
}  // namespace tensord
