#include "tensord/platform/file_cancellation.h"

#include <chrono>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Stopped {
  absl::Status status() const { return absl::CancelledError("stop"); }
};

TEST(FileCancellationTest, TheInnermostOfTheThreadCounts) {
  EXPECT_OK(FileCancellation::Check());
  const Stopped signal;
  const FileCancellation outer(signal);
  {
    const FileCancellation shield;
    EXPECT_OK(FileCancellation::Check());
  }
  EXPECT_ERROR(FileCancellation::Check(), kCancelled, "stop");
  std::thread([] { EXPECT_OK(FileCancellation::Check()); }).join();
}

TEST(FileCancellationTest, AGraceRunsFromTheFirstCheck) {
  const Stopped signal;
  const FileCancellation scope(signal);
  EXPECT_OK(FileCancellation::Check(std::chrono::hours(1)));
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_ERROR(FileCancellation::Check(std::chrono::milliseconds(1)), kCancelled, "stop");
}

}  // namespace
}  // namespace tensord
