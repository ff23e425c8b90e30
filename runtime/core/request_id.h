#ifndef TENSORD_RUNTIME_CORE_REQUEST_ID_H_
#define TENSORD_RUNTIME_CORE_REQUEST_ID_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

int64_t NewRequestId();

// gRPC may deliver a request twice when a connection is lost. A second RunStep would apply its
// updates again, and a second RecvTensor would wait for ever. Thread-safe.
class RecentRequestIds {
 public:
  explicit RecentRequestIds(size_t capacity) : capacity_(capacity) {}

  // ABORTED if `id` is among the last `capacity` seen. Zero, from older callers, always passes.
  absl::Status Track(int64_t id, std::string_view method);

 private:
  const size_t capacity_;
  Mutex mu_;
  absl::flat_hash_set<int64_t> seen_ ABSL_GUARDED_BY(mu_);
  std::deque<int64_t> order_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_REQUEST_ID_H_
