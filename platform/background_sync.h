#ifndef TENSORD_PLATFORM_BACKGROUND_SYNC_H_
#define TENSORD_PLATFORM_BACKGROUND_SYNC_H_

#include <cstddef>
#include <functional>
#include <future>
#include <utility>

namespace tensord {

// Syncs a large file while it is being written, which leaves the last sync little to wait for.
// Merely starting the writeback would not do: the flush of a virtual disk's cache takes as long
// again. For one thread at a time.
class BackgroundSync {
 public:
  static constexpr size_t kLeastBytes = size_t{8} << 20;

  // `sync` returns 0 or an errno. It is called on another thread, one call at a time.
  explicit BackgroundSync(std::function<int()> sync) : sync_(std::move(sync)) {}

  // Starts a sync if enough was written since the last one began, and that one is over.
  void Wrote(size_t bytes);

  // Waits for the sync in progress, and returns 0 or the first errno that any gave. The system
  // tells of a lost write only once, so a later sync of the caller's own would not.
  int Wait();

 private:
  const std::function<int()> sync_;
  std::future<int> running_;
  size_t unsynced_bytes_ = 0;
  int first_error_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_BACKGROUND_SYNC_H_
