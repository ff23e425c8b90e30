#include "tensord/platform/timer.h"

#include <atomic>
#include <future>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(Timer, RunsAlarmsInOrderButNotWithdrawnOnes) {
  Timer timer;
  std::vector<int> order;
  std::promise<void> last;
  const Timer::Alarm never = timer.After(absl::InfiniteDuration(), [&] { order.push_back(0); });
  Timer::Alarm replaced = timer.After(absl::Hours(1), [&] { order.push_back(1); });
  replaced = timer.After(absl::Milliseconds(1), [&] { order.push_back(2); });
  const Timer::Alarm later = timer.After(absl::Milliseconds(2), [&] { last.set_value(); });
  last.get_future().wait();
  EXPECT_EQ(order, std::vector<int>{2});
}

TEST(Timer, RepeatsUntilStoppedAndItsAlarmMayOutliveIt) {
  std::atomic<int> runs = 0;
  std::promise<void> thrice;
  Timer::Alarm alarm;
  Timer timer;
  alarm = timer.Every(absl::Microseconds(100), [&] {
    if (++runs == 3) thrice.set_value();
  });
  thrice.get_future().wait();
  timer.Stop();
  EXPECT_GE(runs, 3);
}

}  // namespace
}  // namespace tensord
