#include "tensord/runtime/abandoned_sessions.h"

#include <map>
#include <optional>

#include "gtest/gtest.h"
#include "tensord/platform/socket.h"

namespace tensord {
namespace {

using Handles = std::vector<std::string>;

CallOptions From(std::string caller) {
  CallOptions call;
  call.caller = std::move(caller);
  return call;
}

class AbandonedSessionsTest : public testing::Test {
 protected:
  void Add(const std::string& handle, const std::string& caller) {
    sessions_.try_emplace(handle, From(caller));
  }
  Handles Sweep() {
    const OpenConnections open = OpenConnections::List();
    AbandonedSessions abandoned(open, options_);
    overdue_.clear();
    for (auto& [handle, callers] : sessions_) {
      if (abandoned.Consider(handle, callers)) overdue_.push_back(handle);
    }
    return std::move(abandoned).Surplus();
  }

  const Socket port_ = Socket::Listen("127.0.0.1:0").value();
  const std::string address_ = absl::StrCat("127.0.0.1:", port_.port());
  std::optional<Socket> connection_ = Socket::Connect(address_, absl::InfiniteDuration()).value();
  const std::string open_ = "ipv4:" + address_;
  const std::string closed_ = "ipv4:127.0.0.1:1";
  FaultOptions options_{absl::InfiniteDuration(), /*max_abandoned_sessions=*/0};
  std::map<std::string, SessionCallers> sessions_;
  Handles overdue_;
};

TEST_F(AbandonedSessionsTest, ASessionStaysWhileAnyOfItsConnectionsIsOpen) {
  Add("shared", closed_);
  sessions_.at("shared").Note(From(open_));
  sessions_.at("shared").Note(From(closed_));
  Add("local", "");
  EXPECT_EQ(Sweep(), Handles());
  connection_.reset();
  EXPECT_EQ(Sweep(), Handles({"shared"}));
}

TEST_F(AbandonedSessionsTest, ReadsEachFormOfAddressAndSparesWhatItCannotRead) {
  Add("mapped", absl::StrCat("ipv6:%5B::ffff:127.0.0.1%5D:", port_.port()));
  Add("other host", absl::StrCat("ipv4:127.0.0.2:", port_.port()));
  Add("scoped", "ipv6:%5Bfe80::1%252%5D:1");
  Add("v6", "ipv6:%5B::1%5D:1");
  Add("unknown", "unix:/socket");
  EXPECT_EQ(Sweep(), Handles({"other host", "scoped", "v6"}));
}

TEST_F(AbandonedSessionsTest, ThoseCalledLongestAgoMakeRoom) {
  options_.max_abandoned_sessions = 2;
  for (const char* handle : {"a", "b", "c", "d"}) Add(handle, closed_);
  sessions_.at("a").Note(From(closed_));
  EXPECT_EQ(Sweep(), Handles({"b", "c"}));
}

TEST_F(AbandonedSessionsTest, StepsAreCancelledOnceAfterTheTimeout) {
  Add("gone", closed_);
  Add("idle", open_);
  Sweep();
  EXPECT_EQ(overdue_, Handles());
  options_.peer_timeout = absl::ZeroDuration();
  Sweep();
  EXPECT_EQ(overdue_, Handles({"gone"}));
  Sweep();
  EXPECT_EQ(overdue_, Handles());
}

}  // namespace
}  // namespace tensord
