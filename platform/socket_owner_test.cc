#include "tensord/platform/socket_owner.h"

#include <unistd.h>

#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"

namespace tensord {
namespace {

constexpr uid_t kOtherUser = 4321;

// The address that listens, and the one that is dialled.
class SocketOwnerTest : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    absl::StatusOr<Socket> port = Socket::Listen(absl::StrCat(GetParam().first, ":0"));
    if (!port.ok()) GTEST_SKIP() << "This machine has no IPv6";
    // As root, the owner must differ from that of the accepted socket to show anything.
    const bool changes_user = geteuid() == 0 && seteuid(kOtherUser) == 0;
    owner_ = geteuid();
    client_ = ConnectTo(absl::StrCat(GetParam().second, ":", port->port()));
    ASSERT_TRUE(!changes_user || seteuid(0) == 0);
    AwaitReceivable(*port);
    accepted_ = port->Accept();
    far_ = SocketEnd::Far(accepted_.value()).value();
    near_ = SocketEnd::Near(accepted_.value()).value();
  }

  uid_t owner_ = 0;
  absl::StatusOr<Socket> client_;
  absl::StatusOr<Socket> accepted_;
  SocketEnd far_;
  SocketEnd near_;
};

TEST_P(SocketOwnerTest, NamesTheUserWhoDialled) {
  EXPECT_EQ(SocketOwner(far_, near_), owner_);
  EXPECT_EQ(SocketOwnerByProc(far_, near_), owner_);
  const bool has_netlink = SocketOwnerByNetlink(near_, far_).has_value();
  EXPECT_EQ(SocketOwnerByNetlink(far_, near_), has_netlink ? std::optional(owner_) : std::nullopt);
}

TEST_P(SocketOwnerTest, AClosedSocketIsNotRoots) {
  client_ = Unavailable();
  AwaitReceivable(*accepted_);
  EXPECT_EQ(SocketOwner(far_, near_), std::nullopt);
}

TEST_P(SocketOwnerTest, AListeningSocketIsNoEndOfAConnection) {
  const Socket port = Socket::Listen(absl::StrCat(GetParam().first, ":0")).value();
  far_.port = port.port();
  EXPECT_EQ(SocketOwner(far_, near_), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Families, SocketOwnerTest,
                         testing::Values(std::pair("127.0.0.1", "127.0.0.1"),
                                         std::pair("[::1]", "[::1]"),
                                         std::pair("[::ffff:127.0.0.1]", "127.0.0.1"),
                                         std::pair("[::ffff:127.0.0.1]", "[::ffff:127.0.0.1]")));

}  // namespace
}  // namespace tensord
