#include "tensord/platform/background_sync.h"

#include <chrono>
#include <future>

namespace tensord {

void BackgroundSync::Wrote(size_t bytes) {
  unsynced_bytes_ += bytes;
  if (unsynced_bytes_ < kLeastBytes) return;
  if (running_.valid() && running_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return;
  }
  if (Wait() != 0) return;
  unsynced_bytes_ = 0;
  // It is deferred only if the system has no thread to give.
  running_ = std::async(std::launch::async | std::launch::deferred, sync_);
}

int BackgroundSync::Wait() {
  if (running_.valid()) first_error_ = running_.get();
  return first_error_;
}

}  // namespace tensord
