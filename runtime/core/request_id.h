#ifndef TENSORD_RUNTIME_CORE_REQUEST_ID_H_
#define TENSORD_RUNTIME_CORE_REQUEST_ID_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tensord/platform/mutex.h"
#include "tensord/platform/recent_ids.h"
#include "tensord/platform/shards_by_id.h"
#include "tensord/platform/status.h"

namespace tensord {

int64_t NewRequestId();

// gRPC may deliver a request twice when a connection is lost. A second RunStep would apply its
// updates again, and a second RecvTensor would wait for ever. Thread-safe.
class RecentRequestIds {
 public:
  explicit RecentRequestIds(size_t capacity);

  // ABORTED if `id` is among about the last `capacity` seen. Zero, from older callers, always
  // passes.
  absl::Status Track(int64_t id, std::string_view method);

 private:
  struct Shard {
    Mutex mu;
    RecentIds seen ABSL_GUARDED_BY(mu);
  };

  ShardsById<Shard> shards_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_REQUEST_ID_H_
