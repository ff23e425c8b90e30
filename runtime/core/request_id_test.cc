#include "tensord/runtime/core/request_id.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(RecentRequestIds, RefusesARepeatUntilItIsForgotten) {
  RecentRequestIds recent(2);
  EXPECT_OK(recent.Track(1, "RunStep"));
  EXPECT_OK(recent.Track(2, "RunStep"));
  EXPECT_ERROR(recent.Track(1, "RunStep"), kAborted,
               "The same RunStep request was received twice.");
  EXPECT_OK(recent.Track(3, "RunStep"));
  EXPECT_OK(recent.Track(1, "RunStep"));
}

TEST(RecentRequestIds, ExemptsZeroWhichIsNeverGivenOut) {
  RecentRequestIds recent(2);
  EXPECT_OK(recent.Track(0, "RunStep"));
  EXPECT_OK(recent.Track(0, "RunStep"));
  EXPECT_NE(NewRequestId(), NewRequestId());
}

}  // namespace
}  // namespace tensord
