#include "tensord/runtime/core/request_id.h"

#include "tensord/platform/random.h"

namespace tensord {

int64_t NewRequestId() { return static_cast<int64_t>(RandomId()); }

RecentRequestIds::RecentRequestIds(size_t capacity) : shards_(capacity) {}

absl::Status RecentRequestIds::Track(int64_t id, std::string_view method) {
  if (id == 0) return absl::OkStatus();
  Shard& shard = shards_.Of(id);
  MutexLock lock(shard.mu);
  if (!shard.seen.insert(id).second) {
    return Aborted("The same ", method, " request was received twice.");
  }
  shard.order.push_back(id);
  if (shard.order.size() > shards_.capacity_of_each()) {
    shard.seen.erase(shard.order.front());
    shard.order.pop_front();
  }
  return absl::OkStatus();
}

}  // namespace tensord
