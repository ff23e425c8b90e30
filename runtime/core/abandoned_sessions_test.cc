#include "tensord/runtime/core/abandoned_sessions.h"

#include <map>
#include <memory>

#include "gtest/gtest.h"

namespace tensord {
namespace {

using Handles = std::vector<std::string>;

CallOptions From(std::shared_ptr<CallerConnection> caller) {
  CallOptions call;
  call.caller = std::move(caller);
  return call;
}

class AbandonedSessionsTest : public testing::Test {
 protected:
  AbandonedSessionsTest() { closed_->is_open = false; }

  void Add(const std::string& handle, const std::shared_ptr<CallerConnection>& caller) {
    sessions_.try_emplace(handle, From(caller));
  }
  Handles Sweep() {
    AbandonedSessions abandoned(options_);
    overdue_.clear();
    for (auto& [handle, callers] : sessions_) {
      const bool owns_state = handle.find("state") != std::string::npos;
      if (abandoned.Consider(handle, callers, owns_state)) overdue_.push_back(handle);
    }
    return std::move(abandoned).Surplus();
  }

  const std::shared_ptr<CallerConnection> open_ = std::make_shared<CallerConnection>();
  const std::shared_ptr<CallerConnection> closed_ = std::make_shared<CallerConnection>();
  FaultOptions options_{absl::InfiniteDuration(), /*max_abandoned_sessions=*/0};
  std::map<std::string, SessionCallers> sessions_;
  Handles overdue_;
};

TEST_F(AbandonedSessionsTest, ASessionStaysWhileAnyOfItsConnectionsIsOpen) {
  Add("shared", closed_);
  sessions_.at("shared").RecordCall(From(open_));
  sessions_.at("shared").RecordCall(From(closed_));
  Add("local", nullptr);
  EXPECT_EQ(Sweep(), Handles());
  open_->is_open = false;
  EXPECT_EQ(Sweep(), Handles({"shared"}));
}

TEST_F(AbandonedSessionsTest, ThoseCalledLongestAgoMakeRoom) {
  options_.max_abandoned_sessions = 2;
  for (const char* handle : {"a", "b", "c", "d"}) Add(handle, closed_);
  sessions_.at("a").RecordCall(From(closed_));
  EXPECT_EQ(Sweep(), Handles({"b", "c"}));
}

TEST_F(AbandonedSessionsTest, OneWithStateGoesByItsAgeAndNotByTheCount) {
  options_.max_abandoned_sessions = 1;
  for (const char* handle : {"state", "a", "b"}) Add(handle, closed_);
  Add("live state", open_);
  EXPECT_EQ(Sweep(), Handles({"a"}));
  options_.abandoned_session_time = absl::ZeroDuration();
  EXPECT_EQ(Sweep(), Handles({"state", "a"}));
}

TEST_F(AbandonedSessionsTest, ACallTakesASessionBack) {
  Add("state", closed_);
  SessionCallers& callers = sessions_.at("state");
  Sweep();
  callers.RecordClientHasGone();
  EXPECT_TRUE(callers.is_abandoned());
  EXPECT_TRUE(callers.has_client_gone());
  callers.RecordCall(From(open_));
  EXPECT_FALSE(callers.is_abandoned());
  EXPECT_FALSE(callers.has_client_gone());
}

TEST(IdleTime, APauseCountsAsOnePeriod) {
  const absl::Duration period = absl::Seconds(10);
  const auto at = [](int seconds) {
    return IdleTime::Clock::time_point(std::chrono::seconds(seconds));
  };
  IdleTime idle;
  idle.Reset(at(0));
  EXPECT_EQ(idle.Check(period, at(4)), absl::Seconds(4));
  EXPECT_EQ(idle.Check(period, at(14)), absl::Seconds(14));
  EXPECT_EQ(idle.Check(period, at(9000)), absl::Seconds(24));
  idle.Reset(at(9001));
  EXPECT_EQ(idle.Check(period, at(9003)), absl::Seconds(2));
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
