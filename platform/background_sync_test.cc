#include "tensord/platform/background_sync.h"

#include <cerrno>
#include <future>

#include "gtest/gtest.h"

namespace tensord {
namespace {

constexpr size_t kLeastBytes = BackgroundSync::kLeastBytes;

TEST(BackgroundSyncTest, SyncsOnceEnoughIsWritten) {
  int syncs = 0;
  BackgroundSync background([&] {
    ++syncs;
    return 0;
  });
  background.Wrote(kLeastBytes - 1);
  EXPECT_EQ(background.Wait(), 0);
  EXPECT_EQ(syncs, 0);
  background.Wrote(1);
  EXPECT_EQ(background.Wait(), 0);
  EXPECT_EQ(syncs, 1);
  background.Wrote(1);
  EXPECT_EQ(background.Wait(), 0);
  EXPECT_EQ(syncs, 1);
}

TEST(BackgroundSyncTest, WritingGoesOnDuringASync) {
  std::promise<void> disk;
  const std::future<void> disk_is_done = disk.get_future();
  int syncs = 0;
  BackgroundSync background([&] {
    disk_is_done.wait();
    ++syncs;
    return 0;
  });
  for (int i = 0; i < 3; ++i) background.Wrote(kLeastBytes);
  disk.set_value();
  EXPECT_EQ(background.Wait(), 0);
  EXPECT_EQ(syncs, 1);
  background.Wrote(1);
  EXPECT_EQ(background.Wait(), 0);
  EXPECT_EQ(syncs, 2);
}

TEST(BackgroundSyncTest, KeepsAnErrorThatTheSystemTellsOnce) {
  int error = EIO;
  BackgroundSync background([&] { return std::exchange(error, 0); });
  for (int i = 0; i < 3; ++i) {
    background.Wrote(kLeastBytes);
    EXPECT_EQ(background.Wait(), EIO);
  }
}

}  // namespace
}  // namespace tensord
