#include "tensord/platform/ip_address.h"

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"

namespace tensord {
namespace {

IpAddress Ip(std::string_view text) { return IpAddress::Parse(text).value(); }

TEST(IpAddressTest, HasOneSpelling) {
  EXPECT_EQ(Ip("10.1.2.3").ToString(), "10.1.2.3");
  EXPECT_EQ(Ip("[::FFFF:a01:203]").ToString(), "10.1.2.3");
  EXPECT_EQ(Ip("FD00:0::01").ToString(), "fd00::1");
  EXPECT_EQ(Ip("[fe80::1%eth0]").ToString(), "fe80::1");
  for (const char* text : {"", "host", "10.1.2", "10.1.2.256", "010.1.2.3", "[::1", "[10.1.2.3]"}) {
    EXPECT_FALSE(IpAddress::Parse(text)) << text;
  }
}

TEST(IpAddressTest, ComparesPrefixesToTheBit) {
  EXPECT_TRUE(Ip("10.1.127.255").SharesPrefix(Ip("10.1.0.0"), 17));
  EXPECT_FALSE(Ip("10.1.128.0").SharesPrefix(Ip("10.1.0.0"), 17));
  EXPECT_FALSE(Ip("10.1.0.1").SharesPrefix(Ip("10.1.0.0"), 32));
  EXPECT_TRUE(Ip("fd00::1").SharesPrefix(Ip("fd00::"), 127));
  EXPECT_FALSE(Ip("fd00::1").SharesPrefix(Ip("fd00::"), 128));
  EXPECT_TRUE(Ip("200.0.0.1").SharesPrefix(Ip("0.0.0.0"), 0));
  EXPECT_FALSE(Ip("200.0.0.1").SharesPrefix(Ip("::"), 0));
}

TEST(IpAddressTest, KnowsThisHostsAddresses) {
  for (const char* text : {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"}) {
    EXPECT_EQ(IsOwnAddress(Ip(text)), true) << text;
  }
  EXPECT_EQ(IsOwnAddress(Ip("2001:db8::77")), false);
}

TEST(IpAddressTest, TheEndsOfAConnectionMirrorEachOther) {
  const SocketPair pair = SocketPair::Connect();
  const SocketEnd far = SocketEnd::Far(pair.far).value();
  EXPECT_EQ(far.address.ToString(), "127.0.0.1");
  EXPECT_EQ(far.port, pair.near.port());
  EXPECT_EQ(SocketEnd::Near(pair.far).value().port, SocketEnd::Far(pair.near).value().port);
}

}  // namespace
}  // namespace tensord
