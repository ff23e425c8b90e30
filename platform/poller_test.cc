#include "tensord/platform/poller.h"

#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct CallingWatcher final : Poller::Watcher {
  explicit CallingWatcher(std::function<void(bool)> on_ready) : on_ready(std::move(on_ready)) {}
  void OnReady(Poller::Events events) override { on_ready(events.has_ended); }

  const std::function<void(bool)> on_ready;
};

void AwaitTrue(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::yield();
}

class PollerTest : public testing::Test {
 protected:
  absl::Status Watch(std::function<void(bool)> on_ready) {
    return poller_.Watch(ends_.far, std::make_shared<CallingWatcher>(std::move(on_ready)));
  }

  const SocketPair ends_ = SocketPair::Connect();
  std::atomic<int> count_ = 0;
  Poller poller_;
};

TEST_F(PollerTest, ReportsBytesAndThenTheEnd) {
  ASSERT_OK(Watch([&](bool has_ended) {
    if (ends_.far.Peek().ok()) count_ |= has_ended ? 2 : 1;
  }));
  SendAll(ends_.near, "a");
  AwaitTrue([&] { return count_ != 0; });
  EXPECT_EQ(count_, 1);
  ends_.near.Break();
  AwaitTrue([&] { return count_ == 3; });
}

TEST_F(PollerTest, HandlersThatBlockLeaveAThreadForTheNextEvent) {
  std::promise<void> release;
  ASSERT_OK(Watch([&, released = release.get_future().share()](bool /*has_ended*/) {
    ++count_;
    released.wait();
  }));
  for (int blocked = 1; blocked <= 40; ++blocked) {
    AwaitTrue([&] { return count_ >= blocked; });
    poller_.WatchOnce(ends_.far, {});
  }
  release.set_value();
}

TEST_F(PollerTest, RunsAllThatManyThreadsPost) {
  ASSERT_OK(Watch([](bool /*has_ended*/) {}));
  std::vector<std::thread> posters(16);
  for (std::thread& poster : posters) {
    poster = std::thread([this] {
      for (int i = 0; i < 500; ++i) poller_.Post([this] { ++count_; });
    });
  }
  for (std::thread& poster : posters) poster.join();
  AwaitTrue([&] { return count_ == 16 * 500; });
}

TEST_F(PollerTest, LetsGoOfAForgottenWatcher) {
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> kept = owned;
  ASSERT_OK(Watch([owned = std::move(owned)](bool /*has_ended*/) {}));
  EXPECT_FALSE(kept.expired());
  poller_.Forget(ends_.far);
  poller_.Stop();
  EXPECT_TRUE(kept.expired());
  EXPECT_ERROR(Watch([](bool /*has_ended*/) {}), kUnavailable, "shutting down");
}

}  // namespace
}  // namespace tensord
