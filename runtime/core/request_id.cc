#include "tensord/runtime/core/request_id.h"

#include "tensord/platform/random.h"

namespace tensord {

int64_t NewRequestId() { return static_cast<int64_t>(RandomId()); }

absl::Status RecentRequestIds::Track(int64_t id, std::string_view method) {
  if (id == 0) return absl::OkStatus();
  MutexLock lock(mu_);
  if (!seen_.insert(id).second) return Aborted("The same ", method, " request was received twice.");
  order_.push_back(id);
  if (order_.size() > capacity_) {
    seen_.erase(order_.front());
    order_.pop_front();
  }
  return absl::OkStatus();
}

}  // namespace tensord
