#include "tensord/runtime/core/request_id.h"

#include "tensord/platform/random.h"

namespace tensord {

int64_t NewRequestId() { return static_cast<int64_t>(RandomId()); }

RecentRequestIds::RecentRequestIds(size_t capacity) : shards_(capacity) {
  for (Shard& shard : shards_) shard.seen = RecentIds(shards_.capacity_of_each());
}

absl::Status RecentRequestIds::Track(int64_t id, std::string_view method) {
  if (id == 0) return absl::OkStatus();
  Shard& shard = shards_.Of(id);
  MutexLock lock(shard.mu);
  if (shard.seen.Insert(id)) return absl::OkStatus();
  return Aborted("The same ", method, " request was received twice.");
}

}  // namespace tensord
